// What `relax.dpl` is made of. Python knows a part of a pattern by its `identity`.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "ir_casters.h"
#include "support/containers.h"
#include "transform/user_rewrites.h"

namespace relaxc::python {
namespace {

using Patterns = std::vector<GraphPattern>;
using Pairs = std::vector<std::pair<Var, Expr>>;
/// For each part that matched: its identity, the value as it is written, and as it is defined.
using Matches = std::vector<std::tuple<uintptr_t, Expr, Expr>>;
using Uses = std::vector<std::tuple<size_t, size_t, std::optional<int64_t>, bool>>;

Matches matches_in(const Captures& captures) {
  return mapped(captures.all(), [&](const auto& entry) {
    return std::tuple(reinterpret_cast<uintptr_t>(entry.first), entry.second,
                      captures.graph().definition(entry.second));
  });
}

auto rule_of(const nb::callable& rule) {
  return [&rule](const Captures& captures) {
    return result_as<std::optional<Expr>>(rule(matches_in(captures)), "a Relax expression").value_or(Expr());
  };
}

PatternGraph graph_of(const Patterns& nodes, const Uses& uses) {
  return {nodes, mapped(uses, [](const auto& use) { return std::make_from_tuple<PatternGraph::Use>(use); })};
}

std::optional<Matches> match(const GraphPattern& pattern, const Expr& value, const Pairs& values) {
  std::optional<Matches> found;
  Captures::find(KnownValues(VarValues(values.begin(), values.end())), pattern, value, [&](const Captures& captures) {
    found = matches_in(captures);
    return value;
  });
  return found;
}

}  // namespace

void bind_patterns(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<GraphPattern>(module, "Pattern")
      .def_static("anything", GraphPattern::anything)
      .def_static("call_of", GraphPattern::call_of)
      .def_static("tuple", GraphPattern::tuple)
      .def_static("field", GraphPattern::field, "tuple"_a, "index"_a.none())
      .def_static("function", GraphPattern::function)
      .def_static("of_type", GraphPattern::of_type)
      .def_static("such_that",
                  [](const nb::callable& test) {
                    return GraphPattern::such_that(
                        [test](const Expr& value) { return static_cast<bool>(nb::bool_(test(value))); });
                  })
      .def_prop_ro("identity", [](const GraphPattern& self) { return reinterpret_cast<uintptr_t>(self.identity()); })
      .def("__or__", [](const GraphPattern& a, const GraphPattern& b) { return a | b; })
      .def("__and__", [](const GraphPattern& a, const GraphPattern& b) { return a & b; })
      .def("__invert__", [](const GraphPattern& a) { return ~a; })
      .def("match", match);
  module.def("rewrite_matches", [](const Function& function, const GraphPattern& pattern, const nb::callable& rule) {
    return rewrite_matches(function, pattern, rule_of(rule));
  });
  module.def("rewrite_joint_matches", [](const Function& function, const Patterns& patterns, const nb::callable& rule) {
    return rewrite_joint_matches(function, patterns, rule_of(rule));
  });
  module.def("match_block", [](const Patterns& nodes, const Uses& uses, const BindingBlock& block,
                               const nb::callable& accept) {
    match_block(graph_of(nodes, uses), block, [&](const Vars& chosen) { return nb::cast<bool>(accept(chosen)); });
  });
  module.def(
      "rewrite_block", [](const Patterns& nodes, const Uses& uses, const Function& function, const nb::callable& rule) {
        return rewrite_block(function, graph_of(nodes, uses), [&](const Vars& chosen, const BindingBlock& block) {
          const auto values = result_as<Pairs>(rule(chosen, block), "a dict from variables to their new values");
          return VarValues(values.begin(), values.end());
        });
      });
}

}  // namespace relaxc::python
