#pragma once

#include "schedule/emit/nest_builder.h"
#include "target/target.h"

// The loops for each kind of leaf of a plan.

namespace relaxc {

Body emit_nest(NestBuilder& builder, const MapNest& nest);
Body emit_nest(NestBuilder& builder, const TransposingNest& nest);
Body emit_nest(NestBuilder& builder, const ReductionNest& nest);
Body emit_nest(NestBuilder& builder, const ProductNest& nest);

/// `stmt`, with vector code for each loop that is marked `T.vectorized` and has only stores in it.
Body with_vectors(NestBuilder& builder, const Stmt& stmt, const Target& target);

}  // namespace relaxc
