#include "frontend/checks.h"

#include "frontend/codes.h"
#include "ops/common.h"

namespace relaxc::frontend {
namespace {

/// What must hold of an element, given the limits.
using Condition = FunctionRef<PrimExpr(const PrimExpr& value, const PrimExprs& limits)>;

/// `values` themselves if they are known to meet `condition`, and otherwise a copy that fails on one that does not.
/// `message` takes the value and then the limits.
Term checked_by(Condition condition, const Term& values, const PrimExprs& limits, Code code,
                const std::string& message) {
  GraphBuilder& graph = values.graph();
  const std::optional<PrimExprs> known = graph.elements_of(values);
  const auto holds = [&](const PrimExpr& value) { return graph.analyzer().can_prove(condition(value, limits)); };
  if (known && std::ranges::all_of(*known, holds)) return values;
  KernelBuilder k;
  const Array given = k.read("values", values);
  const Array passed = k.compute("check", given.shape(), [&](Indices i) {
    return checked(condition(given[i], limits), given[i], code, message, concatenated({given[i]}, limits));
  });
  return {graph, graph.run(k, "check", {passed.buffer()})[0]};
}

/// The kernel gives an extent, which is then compared, so that no pass takes it for dead.
void run_check(GraphBuilder& graph, KernelBuilder& k, const PrimExpr& condition, const std::string& message,
               const PrimExprs& details) {
  const Array passed = k.compute(
      "check", {1}, [&](Indices) { return checked(condition, 1, codes::kInvalidArgument, message, details); });
  graph.require_equal(graph.extents_in(graph.run(k, "check", {passed.buffer()})[0])[0], 1);
}

}  // namespace

Term checked_between(const Term& values, const PrimExpr& least, const PrimExpr& most, std::string_view name) {
  if (!values.dtype().is_integer())
    throw Error(codes::kDTypeMismatch, {}, "`{}` must hold integers, but holds {}", name, values.dtype());
  const auto is_between = [](const PrimExpr& value, const PrimExprs& limits) {
    return logical_and(value >= limits[0], value <= limits[1]);
  };
  return checked_by(is_between, values.astype(kInt64), {least, most}, codes::kIndexOutOfRange,
                    "`" + std::string(name) + "` has the value {}, but must be from {} to {}");
}

Term rows_at(const Term& table, const Term& positions, std::string_view name) {
  return table.take(checked_between(positions, 0, table.extent(0) - 1, name), 0);
}

Term checked_nonzero(const Term& values, std::string_view name) {
  return checked_by([](const PrimExpr& value, const PrimExprs&) { return ne(value, 0); }, values, {},
                    codes::kInvalidArgument, "`" + std::string(name) + "` cannot be {}");
}

Term checked_positive(const Term& values, std::string_view name) {
  return checked_by([](const PrimExpr& value, const PrimExprs&) { return value > 0; }, values, {},
                    codes::kInvalidArgument, "`" + std::string(name) + "` has the value {}, but must be positive");
}

void require(GraphBuilder& graph, const PrimExpr& condition, const std::string& message, const PrimExprs& details) {
  if (graph.analyzer().can_prove(condition)) return;
  KernelBuilder k;
  run_check(graph, k, condition, message, details);
  graph.assume(condition);
}

void require(const Term& condition, const std::string& message, const PrimExprs& details) {
  KernelBuilder k;
  run_check(condition.graph(), k, k.read("condition", condition)[{}], message, details);
}

}  // namespace relaxc::frontend
