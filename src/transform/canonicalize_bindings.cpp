#include "ir/lattice.h"
#include "ir/mutator.h"
#include "ops/common.h"
#include "transform/cleanup.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

class Canonicalizer : public Mutator {
 public:
  using Mutator::Mutator;

 private:
  void visit(const Binding& binding) override {
    if (binding.value->is<FunctionNode>()) return Mutator::visit(binding);
    const Expr value = project(mutate(binding.value));
    Binding simpler = binding;
    if (binding.cast && says_nothing_new(binding.cast, value->type)) simpler.cast = {};
    const bool keeps_type = is_base_of(mutate(binding.var->type), value->type);
    if (!simpler.cast && keeps_type && (value->is<VarNode>() || value->is<ConstantNode>()))
      return replace(binding.var, value);
    rebind(simpler, value);
  }

  Expr project(const Expr& value) {
    const auto* item = value->as<TupleItemNode>();
    if (!item) return value;
    const Expr tuple = item->tuple->is<TupleNode>() ? item->tuple : builder().value_of(item->tuple);
    return tuple && tuple->is<TupleNode>() && item->tuple->type->is<TupleType>()
               ? tuple->to<TupleNode>().fields[item->index]
               : value;
  }

  /// Also replaces each symbol that the cast would define with the extent that it is known to meet, if that is small.
  bool says_nothing_new(const Type& cast, const Type& known) {
    Substitution met;
    match_symbols(mutate(cast), known, met);
    for (const PrimVar& symbol : definable_symbols(cast)) {
      const PrimExpr* extent = find_in(met, symbol);
      if (extent && (*extent)->size <= kLargestUnnamedExtent && !builder().is_defined(symbol)) replace(symbol, *extent);
    }
    const Type wanted = mutate(cast);
    return is_base_of(wanted, known) && is_base_of(known, wanted);
  }
};

}  // namespace

Module canonicalize_bindings(const Module& module) {
  return map_functions(module, [](Builder& builder, const Function& function) {
    return settle_dataflow_scopes(Canonicalizer(builder).mutate(function));
  });
}

}  // namespace relaxc
