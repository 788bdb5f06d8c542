#pragma once

#include "schedule/plan/panels.h"

// The plan for each kind of flat stage.

namespace relaxc {

/// Whichever of those below suits `stage`.
Steps plan_stage(PlanBuilder& builder, const Stage& stage, Threads threads);

Steps plan_map(PlanBuilder& builder, const Stage& stage, Threads threads);
Steps plan_reduction(PlanBuilder& builder, const Stage& stage, Threads threads);
Steps plan_product(PlanBuilder& builder, const Product& product, Threads threads);
/// Of a contraction that `multiplies_bytes`.
Steps plan_byte_product(PlanBuilder& builder, const Stage& stage, const Contraction& roles, Threads threads);
/// Of one that `has_narrow_weights`. Missing unless they follow from codes that can be packed as they are.
std::optional<Steps> plan_coded_product(PlanBuilder& builder, const Stage& stage, const Contraction& roles,
                                        Threads threads);

/// `product` where it has been found to have one row.
Product with_one_row(PlanBuilder& builder, Product product);
bool multiplies_bytes(const Contraction& roles);
bool has_narrow_weights(const PlanBuilder& builder, const Contraction& roles);

/// Enough elements, or terms, that handing them to a thread costs little beside them.
inline constexpr int64_t kTaskPoints = 8192;
/// Enough conditions to take apart any ordinary concatenation, and few enough to keep the code small.
inline constexpr int kSplits = 12;

/// About how many instructions it takes to fill a vector with each operand of `expr` along `var`.
int loading_cost(PlanBuilder& builder, const PrimExpr& expr, const PrimVar& var, int lanes);
/// Whether every load in `expr` either ignores `var` or steps through consecutive elements with it.
bool is_contiguous(PlanBuilder& builder, const PrimExpr& expr, const PrimVar& var);

/// How many consecutive outputs along the last axis of a reduction read the same inputs, as the channels of a group
/// do. 0 if there are no such groups.
int64_t group_size(const Stage& stage);
/// Whether some of those groups make up exactly one vector.
bool has_narrow_groups(const Stage& stage, int lanes);

}  // namespace relaxc
