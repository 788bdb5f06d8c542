#include "ops/kernel.h"

#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "ops/registry.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Renames every variable that the code uses without defining it, and remembers which those were.
class Closer : public StmtMutator {
 public:
  Closer() { refreshes = true; }

  using StmtMutator::define;
  using StmtMutator::mutate;

  PrimExpr mutate(const PrimExpr& expr) override {
    if (expr.is_var() && !vars.contains(expr)) {
      free.push_back(expr);
      define(expr);
    }
    return StmtMutator::mutate(expr);
  }

  PrimExprs free;
};

}  // namespace

Kernel make_kernel(const std::vector<Buffer>& inputs, const std::vector<Buffer>& outputs, const Body& body) {
  Closer closer;
  PrimVarSet matched;
  const auto as_param = [&](const Buffer& buffer) {
    matched.insert(buffer->shape.begin(), buffer->shape.end());
    return buffer_param(closer.define(buffer, true));
  };
  std::vector<PrimParam> params = mapped(inputs, as_param);
  const std::vector<PrimParam> results = mapped(outputs, as_param);
  Body closed = closer.mutate(body);

  Kernel kernel;
  for (const PrimVar& symbol : closer.free) {
    if (matched.contains(symbol)) continue;
    kernel.scalars.push_back(symbol);
    params.push_back({closer.vars.at(symbol), {}});
  }
  append(params, results);
  kernel.func = make_prim_func(std::move(params), std::move(closed),
                               {{std::string(attr::kNoAlias), true}, {std::string(attr::kInBounds), true}});
  return kernel;
}

Body rooted(std::vector<Buffer> allocations, Body body) {
  BlockStmt root;
  root.name = "root";
  root.allocations = std::move(allocations);
  root.body = std::move(body);
  return {make(std::move(root))};
}

Expr call_kernel(Builder& builder, const std::string& hint, const Kernel& kernel, Exprs inputs, const Type& result) {
  for (const PrimExpr& scalar : kernel.scalars) inputs.push_back(make_prim_value(scalar));
  return call_op("call_tir", {builder.add_function(hint, kernel.func), make_tuple(std::move(inputs))}, {}, {result});
}

std::optional<KernelCall> as_kernel_call(const Expr& expr) {
  const CallNode* call = as_op_call(expr, "call_tir");
  if (!call) call = as_op_call(expr, "call_tir_inplace");
  if (!call) return std::nullopt;
  KernelCall parts{.callee = call->args[0],
                   .inputs = call->args[1]->to<TupleNode>().fields,
                   .trailing_scalars = call->args.size() > 2 ? call->args[2] : Expr(),
                   .returns_tuple = call->type_args[0]->is<TupleType>()};
  for (const Type& output : flatten_once(call->type_args[0])) parts.outputs.emplace_back(output->as<TensorType>());
  const AttrValue& in_place = call->attrs["inplace_indices"];
  parts.in_place = in_place.is_none() ? Ints(parts.outputs.size(), -1) : AttrTraits<Ints>::read(in_place);
  return parts;
}

}  // namespace relaxc
