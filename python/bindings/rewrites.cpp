// The passes that take options of their own, differentiation, and inlining.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "casters.h"
#include "interrupts.h"
#include "ir/lattice.h"
#include "ir/mutator.h"
#include "ir/op.h"
#include "ir_casters.h"
#include "transform/cleanup.h"
#include "transform/gradient.h"
#include "transform/inline_call.h"
#include "transform/optional_passes.h"
#include "transform/pass.h"
#include "transform/passes.h"
#include "transform/weights.h"

namespace relaxc::python {
namespace {

template <class... Options>
auto checked(Module (*pass)(const Module&, Options...)) {
  return [pass](const Module& module, Options... options) {
    const Unlocked released;
    require_well_formed(module);
    return pass(module, options...);
  };
}

/// A copy of `function` in which the symbols of some parameters are the extents that they meet in arguments.
Function with_symbols_of(const Function& function, const std::vector<std::pair<Var, Expr>>& args) {
  Substitution symbols;
  for (const auto& [param, arg] : args) match_symbols(param->type, arg->type, symbols);
  Builder builder;
  Mutator copier(builder);
  copier.refresh_definitions();
  for (const auto& [symbol, extent] : symbols) copier.replace(symbol, extent);
  return copier.mutate(function);
}

/// A function of a part of another, which shares nothing with that.
Function as_function_of(const Vars& params, const Expr& body) {
  Builder builder;
  Mutator copier(builder);
  Vars own;
  for (const Var& param : params) copier.replace(param, own.emplace_back(make_var(param->name, param->type)));
  return with_fresh_definitions(settle_dataflow_scopes(copier.mutate(make_function(own, body, {}))));
}

/// `custom` gives None, or a list in which None is no gradient.
Function differentiate_with(const SharedBuilder& builder, const Function& function, const Vars& sources,
                            int64_t target_index, const nb::callable& custom) {
  return differentiate(*builder, function, sources, target_index,
                       [&](const Var& result, const Call& call, const Expr& gradient) {
                         const nb::object given = custom(result, call, gradient);
                         return result_as<std::optional<Exprs>>(given, "a list with a gradient for each argument");
                       });
}

}  // namespace

void bind_rewrites(nb::module_& module) {
  nb::enum_<Search>(module, "Search")
      .value("DEPTH_FIRST", Search::kDepthFirst)
      .value("BREADTH_FIRST", Search::kBreadthFirst);
  nb::enum_<Direction>(module, "Direction")
      .value("FROM_INPUTS", Direction::kFromInputs)
      .value("FROM_OUTPUTS", Direction::kFromOutputs);
  module.def("bundle_model_params", checked(bundle_model_params));
  module.def("combine_chosen_matmuls", [](const Module& given, const nb::callable& is_wanted) {
    require_well_formed(given);
    return combine_chosen_matmuls(given, [&](const Expr& input, const Exprs& weights, const Exprs& biases) {
      return static_cast<bool>(nb::bool_(is_wanted(input, weights, biases)));
    });
  });
  module.def("normalize_global_vars", normalize_global_vars);
  module.def("update_param_types", [](const Module& given, const nb::callable& type_of) {
    require_well_formed(given);
    return update_param_types(given, [&](const Var& param) {
      return result_as<std::optional<Type>>(type_of(param), "struct info or None").value_or(Type());
    });
  });
  module.def("attach_global_symbols", checked(attach_global_symbols));
  module.def("convert_layout", checked(convert_layout));
  module.def("decompose_ops_for_inference", checked(decompose_ops_for_inference));
  module.def("decompose_ops_for_training", checked(decompose_ops_for_training));
  module.def("eliminate_common_subexprs", checked(eliminate_common_subexprs));
  module.def("lift_transform_params", checked(lift_transform_params));
  module.def("to_mixed_precision", checked(to_mixed_precision));
  module.def("topological_sort", checked(topological_sort));

  module.def("bind_params", [](const Function& function, const std::vector<std::pair<Var, Expr>>& values) {
    return bind_params(function, {values.begin(), values.end()});
  });
  module.def("bind_symbols", [](const Function& function, const std::vector<std::pair<Prim, Prim>>& values) {
    Substitution symbols;
    for (const auto& [symbol, value] : values) symbols[symbol.expr] = value.expr;
    return bind_symbols(function, symbols);
  });
  module.def("known_before_inputs", [](const Function& function) { return known_before_inputs(function, {}); });
  module.def("inline_functions", inline_functions);
  module.def("inline_call", [](const SharedBuilder& builder, const Function& callee, const Exprs& args) {
    return inline_call(*builder, *callee, args);
  });
  module.def("canonicalize_bindings",
             [](const Function& function) { return canonicalize_bindings({{{"f", function}}}).find("f"); });
  module.def("with_weights_as_params", with_weights_as_params);
  module.def("with_symbols_of", with_symbols_of);
  module.def("as_function_of", as_function_of);
  module.def("has_gradient", [](const Expr& op) { return op->is<OpNode>() && op->to<OpNode>().def->gradient; });
  module.def("settle_dataflow_scopes", settle_dataflow_scopes);
  module.def("with_fresh_definitions", with_fresh_definitions);
  module.def("gradients_of", [](const SharedBuilder& builder, const Var& result, const Call& call,
                                const Expr& gradient) { return gradients_of(*builder, result, call, gradient); });
  module.def("differentiate", differentiate_with);
}

}  // namespace relaxc::python
