#include "transform/graph_rewriter.h"

#include <numeric>

#include "analysis/uses.h"
#include "ir/mutator.h"
#include "ir/op.h"
#include "support/containers.h"
#include "transform/cleanup.h"

namespace relaxc {
namespace {

using Rule = FunctionRef<Expr(const Graph&, const Expr&)>;

class GraphRewriter : public Mutator {
 public:
  GraphRewriter(Builder& builder, const Function& function, Rule rule)
      : Mutator(builder), uses_(count_uses(function)), aliases_(function, builder.module()), rule_(rule) {}

  bool has_changed = false;

 private:
  Expr rewrite(const Binding& binding, const Expr& value) override {
    const bool may_change = value->is<CallNode>() && !aliases_.touches_written(binding);
    const Expr replacement = may_change ? rule_(Graph(builder(), uses_, aliases_, binding.var), value) : Expr();
    has_changed |= static_cast<bool>(replacement);
    return replacement ? replacement : value;
  }

  std::unordered_map<Var, int> uses_;
  Aliases aliases_;
  Rule rule_;
};

}  // namespace

Expr Graph::value(const Expr& expr) const {
  Expr found = expr;
  while (found && found->is<VarNode>()) found = builder_.value_of(found);
  return found;
}

Expr Graph::definition(const Expr& expr) const {
  const auto is_stable = [&](const Expr& arg) {
    return !arg->is<VarNode>() || !aliases_.may_be_written(arg->as<VarNode>());
  };
  Expr found = expr;
  while (found->is<VarNode>() && is_stable(found)) {
    const Expr next = builder_.value_of(found);
    if (!next || (next->is<CallNode>() && !std::ranges::all_of(next->to<CallNode>().args, is_stable))) break;
    found = next;
  }
  return found;
}

const CallNode* Graph::call(const Expr& expr, std::string_view name) const {
  return expr ? as_op_call(definition(expr), name) : nullptr;
}

const CallNode* Graph::sole_use(const Expr& expr, std::string_view name) const {
  return uses(expr) > 1 ? nullptr : call(expr, name);
}

int Graph::uses(const Expr& expr) const {
  const int* count = expr && expr->is<VarNode>() ? find_in(uses_, Var(expr->as<VarNode>())) : nullptr;
  return count ? *count : 1;
}

std::optional<double> as_scalar(const Expr& expr, int rank) {
  const auto* constant = expr->as<ConstantNode>();
  if (!constant || constant->value.size() != 1 || std::ssize(constant->value.shape) > rank) return std::nullopt;
  return constant->value.get(0).as_double();
}

std::optional<Ints> as_integers(const Expr& expr) {
  const auto* tuple = expr->as<TupleNode>();
  if (!tuple) return std::nullopt;
  Ints values;
  for (const Expr& field : tuple->fields) {
    const std::optional<int64_t> value =
        field->is<PrimValueNode>() ? field->to<PrimValueNode>().value.as_int() : std::nullopt;
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

Ints permutation_of(const CallNode& call) {
  const int rank = call.type->to<TensorType>().rank;
  Ints axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (!call.attrs["axes"].is_none()) axes = AttrTraits<Ints>::read(call.attrs["axes"]);
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  return axes;
}

const TensorType* as_known_tensor(const Expr& expr) {
  const auto* tensor = expr->type->as<TensorType>();
  return tensor && tensor->shape && !tensor->dtype.is_void() ? tensor : nullptr;
}

DType dtype_of(const Expr& expr) { return expr->type->is<TensorType>() ? expr->type->to<TensorType>().dtype : kVoid; }

PrimExprs known_extents(const Expr& expr) {
  return as_known_tensor(expr) ? extents_of(expr->type).value_or(PrimExprs()) : PrimExprs();
}

Function rewrite_graph(Builder& builder, const Function& function, Rule rule) {
  GraphRewriter rewriter(builder, function, rule);
  const Function result = rewriter.mutate(function);
  return rewriter.has_changed ? remove_dead_bindings(result) : function;
}

Module rewrite_graphs(const Module& module, Rule rule) {
  return map_functions(module, [&](Builder& builder, const Function& f) { return rewrite_graph(builder, f, rule); });
}

}  // namespace relaxc
