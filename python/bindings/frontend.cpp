// `src/frontend`, for importers that are written in Python. `_graph.pyi` describes it.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bridge.h"
#include "casters.h"
#include "frontend/checks.h"
#include "frontend/codes.h"
#include "frontend/fourier.h"
#include "frontend/random.h"
#include "frontend/repeat.h"
#include "frontend/suppression.h"
#include "ops/common.h"
#include "ops/ordering.h"

namespace relaxc::python {
namespace {

using namespace nb::literals;
using frontend::GraphBuilder;
using frontend::Term;
using Terms = std::vector<Term>;

struct Graph {
  explicit Graph(const Vars& params) : params(params.begin(), params.end()), builder(params, true) {}

  Exprs params;
  GraphBuilder builder;
};

Terms terms_of(GraphBuilder& graph, const Exprs& values) {
  return mapped(values, [&](const Expr& value) { return Term(graph, value); });
}

Exprs exprs_of(const Terms& terms) { return {terms.begin(), terms.end()}; }

/// A list is a tuple, and a tuple is a shape.
Expr to_argument(nb::handle value) {
  if (nb::isinstance<Term>(value)) return nb::cast<const Term&>(value);
  if (nb::isinstance<nb::tuple>(value)) return make_shape(nb::cast<PrimExprs>(value));
  if (nb::isinstance<nb::float_>(value)) return make_prim_value(prim_const(kFloat64, nb::cast<double>(value)));
  if (!nb::isinstance<nb::list>(value)) return make_prim_value(nb::cast<PrimExpr>(value));
  return make_tuple(mapped(nb::cast<std::vector<nb::object>>(value), to_argument));
}

Exprs to_arguments(const nb::args& args) { return mapped(nb::cast<std::vector<nb::object>>(args), to_argument); }

AttrValue to_attr(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bool_>(value)) return value.is(Py_True);
  if (nb::isinstance<nb::int_>(value)) return nb::cast<int64_t>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (nb::isinstance<Size>(value) || nb::isinstance<Term>(value))
    throw Error(codes::kUnsupported, {}, "it needs a constant in place of {}", nb::repr(value).c_str());
  return mapped(nb::cast<std::vector<nb::object>>(value), to_attr);
}

Attrs to_attrs(const nb::kwargs& given) {
  Attrs attrs;
  for (const auto [key, value] : given) {
    const auto name = nb::cast<std::string>(key);
    attrs.set(name, name.ends_with("dtype") ? AttrValue(nb::cast<DType>(value)) : to_attr(value));
  }
  return attrs;
}

Term scalar(GraphBuilder& graph, nb::handle value, DType dtype) {
  if (nb::isinstance<Term>(value)) return nb::cast<const Term&>(value).astype(dtype);
  if (nb::isinstance<Size>(value)) return Term::scalar(graph, cast(kInt64, nb::cast<PrimExpr>(value)), dtype);
  return {graph, make_constant(Tensor::scalar(to_value(value, {}).scalar().cast(dtype)))};
}

/// A number takes the dtype of the tensor beside it.
Term beside(const Term& x, nb::handle value) {
  return nb::isinstance<Term>(value) ? nb::cast<Term>(value) : scalar(x.graph(), value, x.dtype());
}

PrimExpr size_operand(const PrimExpr& value) { return value->dtype.is_bool() ? cast(kInt64, value) : value; }

void bind_size(nb::module_& module) {
  using enum PrimKind;
  nb::class_<Size> size(module, "Size");
  size.def("__init__", [](Size* self, const std::string& name) { new (self) Size{prim_var(name)}; })
      .def("__repr__", [](const Size& self) { return to_string(self.formula); })
      .def("__hash__", [](const Size& self) { return self.formula->size; })
      .def("__neg__", [](const PrimExpr& a) { return -a; })
      .def("__eq__", [](const PrimExpr& a, const PrimExpr& b) { return same_tree(a, b); }, nb::is_operator());
  for (const char* name : {"__bool__", "__index__", "__float__"}) {
    size.def(name, [](const Size& self) {
      throw Error(codes::kUnsupported, {}, "it needs a constant in place of {}", self.formula);
    });
  }
  const std::pair<const char*, PrimKind> methods[] = {
      {"add", kAdd},      {"sub", kSub}, {"mul", kMul}, {"floordiv", kFloorDiv},
      {"mod", kFloorMod}, {"and", kAnd}, {"or", kOr},   {"lt", kLt},
      {"le", kLe},        {"gt", kGt},   {"ge", kGe}};
  for (const auto& [name, kind] : methods) {
    const auto apply = [kind](const PrimExpr& a, const PrimExpr& b) {
      return kind == kAnd || kind == kOr ? binary(kind, a, b) : binary(kind, size_operand(a), size_operand(b));
    };
    size.def(strf("__{}__", name).c_str(), apply, nb::is_operator());
    size.def(
        strf("__r{}__", name).c_str(), [apply](const PrimExpr& a, const PrimExpr& b) { return apply(b, a); },
        nb::is_operator());
  }
  for (const auto& [name, kind] : {std::pair("eq", kEq), {"ne", kNe}, {"minimum", kMin}, {"maximum", kMax}})
    module.def(name, [kind](const PrimExpr& a, const PrimExpr& b) { return binary(kind, a, b); });
  module.def("select", [](const PrimExpr& test, const PrimExpr& a, const PrimExpr& b) { return select(test, a, b); });
}

Terms sorted(const Term& x, int axis, const PrimExpr& count, bool is_descending) {
  KernelBuilder k;
  const Buffer values = k.scratch("values", x.dtype(), replaced(x.shape(), axis, count));
  const Buffer positions = k.scratch("positions", kInt64, values->shape);
  write_sorted(k, k.read("x", x), axis, is_descending, values, positions);
  return terms_of(x.graph(), x.graph().run(k, "sort", {values, positions}));
}

void bind_term_arithmetic(nb::class_<Term>& term) {
  const std::pair<const char*, const char*> methods[] = {
      {"add", "add"},       {"sub", "subtract"},          {"mul", "multiply"},  {"truediv", "divide"},
      {"pow", "power"},     {"floordiv", "floor_divide"}, {"mod", "floor_mod"}, {"and", "bitwise_and"},
      {"or", "bitwise_or"}, {"xor", "bitwise_xor"},       {"lt", "less"},       {"le", "less_equal"},
      {"gt", "greater"},    {"ge", "greater_equal"}};
  for (const auto& [method, name] : methods) {
    term.def(strf("__{}__", method).c_str(),
             [name](const Term& x, nb::handle y) { return x.with(name, beside(x, y)); });
    term.def(strf("__r{}__", method).c_str(),
             [name](const Term& x, nb::handle y) { return beside(x, y).with(name, x); });
  }
  term.def("apply", [](const Term& x, const std::string& name, nb::handle y) { return x.with(name, beside(x, y)); })
      .def("eq", [](const Term& x, nb::handle y) { return x.with("equal", beside(x, y)); })
      .def("ne", [](const Term& x, nb::handle y) { return x.with("not_equal", beside(x, y)); })
      .def("where", [](const Term& x, const Term& condition, nb::handle y) { return x.where(condition, beside(x, y)); })
      .def("__neg__", [](const Term& x) { return x.op("negative"); })
      .def("__invert__", [](const Term& x) { return x.op("bitwise_not"); })
      .def("__matmul__", [](const Term& x, const Term& y) { return x.matmul(y); })
      .def("__bool__", [](const Term&) { throw Error(codes::kUnsupported, {}, "it needs a constant, not data"); });
}

void bind_term(nb::module_& module) {
  nb::class_<Term> term(module, "Term");
  bind_term_arithmetic(term);
  term.def_prop_ro("shape", &Term::shape)
      .def_prop_ro("rank", &Term::rank)
      .def_prop_ro("dtype", &Term::dtype)
      .def("__repr__", [](const Term& x) { return to_string(Expr(x)->type); })
      .def("op", [](const Term& x, const std::string& name, const nb::args& args,
                    const nb::kwargs& attrs) { return x.call(name, to_arguments(args), to_attrs(attrs)); })
      .def("like", [](const Term& x, nb::handle value) { return scalar(x.graph(), value, x.dtype()); })
      .def("reduce", &Term::reduce, "name"_a, "axes"_a, "keeps_axes"_a = true)
      .def("astype", &Term::astype)
      .def("widened", &Term::widened)
      .def("reshape", &Term::reshape)
      .def("broadcast_to", &Term::broadcast_to)
      .def("cast", [](const Term& x, const PrimExprs& shape) { return Term(x.graph(), x.graph().cast(x, shape)); })
      .def("permute", &Term::permute)
      .def("along", &Term::along)
      .def("moved", &Term::moved)
      .def("unsqueeze", &Term::unsqueeze)
      .def("flat", &Term::flat)
      .def(
          "take", [](const Term& x, const Term& at, int axis, const char* mode) { return x.take(at, axis, mode); },
          "indices"_a, "axis"_a, "mode"_a = "fast")
      .def("at", &Term::at)
      .def("slice", &Term::slice)
      .def("pad", &Term::pad)
      .def("as_extent", &Term::as_extent)
      .def("as_integer", [](const Term& x) { return x.graph().integers_of(x.astype(kInt64)).at(0); })
      .def("between", frontend::checked_between)
      .def("sorted", sorted)
      .def("fourier_transform", frontend::fourier_transform)
      .def("suppressed", [](const Term& boxes, const Term& scores, const Term& overlap) {
        return frontend::suppressed(boxes, scores, {boxes.extent(1), overlap, {}, false});
      });
}

void open_graph(Graph* self, const std::vector<std::pair<std::string, std::pair<DType, PrimExprs>>>& declared) {
  new (self) Graph(mapped(declared, [](const auto& param) {
    return make_var(param.first, tensor_type(param.second.second, param.second.first));
  }));
}

Terms unpacked(Graph& graph, const std::vector<std::pair<DType, std::vector<std::optional<PrimExpr>>>>& declared,
               const std::string& name, const nb::args& args) {
  const auto forms = mapped(declared, [](const auto& form) {
    return frontend::Form{form.first, mapped(form.second, [](const auto& e) { return e.value_or(PrimExpr()); })};
  });
  return terms_of(graph.builder, graph.builder.unpack(call_op(name, to_arguments(args)), forms));
}

Terms branch(Graph& graph, nb::handle condition, const nb::callable& arm) {
  const auto build = [&](bool holds) { return exprs_of(nb::cast<Terms>(arm(holds))); };
  return terms_of(graph.builder, nb::isinstance<Term>(condition)
                                     ? graph.builder.branch(Expr(nb::cast<Term>(condition)), build)
                                     : graph.builder.branch(nb::cast<PrimExpr>(condition), build));
}

Terms repeat(Graph& graph, const std::optional<PrimExpr>& limit, const Terms& state, const nb::callable& body) {
  const auto step = [&](const PrimExpr& index, const Exprs& carried) {
    const nb::object given = body(index, terms_of(graph.builder, carried));
    const auto goes_on = nb::cast<std::optional<Term>>(given[2]);
    return frontend::Step{exprs_of(nb::cast<Terms>(given[0])), exprs_of(nb::cast<Terms>(given[1])),
                          goes_on ? Expr(*goes_on) : Expr()};
  };
  return terms_of(graph.builder,
                  frontend::repeat(graph.builder, limit.value_or(frontend::kEndless), exprs_of(state), step));
}

void require(Graph& graph, nb::handle condition, const std::string& message, const PrimExprs& details) {
  if (nb::isinstance<Term>(condition)) return frontend::require(nb::cast<Term>(condition), message, details);
  frontend::require(graph.builder, nb::cast<PrimExpr>(condition), message, details);
}

}  // namespace

void bind_frontend(nb::module_& module) {
  bind_size(module);
  bind_term(module);
  nb::class_<Graph>(module, "Graph")
      .def("__init__", open_graph)
      .def_prop_ro("parameters", [](Graph& g) { return terms_of(g.builder, g.params); })
      .def("set_origin", [](Graph& g, const std::string& place,
                            const std::string& name) { g.builder.set_origin(Span::named(place), name); })
      .def("constant", [](Graph& g, const Tensor& tensor) { return Term(g.builder, make_constant(tensor)); })
      .def("scalar", [](Graph& g, nb::handle value, DType dtype) { return scalar(g.builder, value, dtype); })
      .def(
          "iota", [](Graph& g, const PrimExpr& count, DType dtype) { return Term::iota(g.builder, count, dtype); },
          "count"_a, "dtype"_a = "int64")
      .def("op",
           [](Graph& g, const std::string& name, const nb::args& args, const nb::kwargs& attrs) {
             return Term(g.builder, g.builder.op(name, to_arguments(args), to_attrs(attrs)));
           })
      .def("unpacked", unpacked)
      .def("concat", [](Graph& g, const Terms& parts,
                        int axis) { return frontend::concatenation(g.builder, exprs_of(parts), axis); })
      .def("uniform", [](Graph& g, const PrimExprs& shape,
                         DType dtype) { return frontend::random_uniform(g.builder, shape, dtype, std::nullopt); })
      .def("normal", [](Graph& g, const PrimExprs& shape,
                        DType dtype) { return frontend::random_normal(g.builder, shape, dtype, std::nullopt); })
      .def("simplify", [](Graph& g, const PrimExpr& formula) { return g.builder.analyzer().simplify(formula); })
      .def("named", [](Graph& g, const PrimExprs& extents) { return g.builder.named(extents); })
      .def("can_prove", [](Graph& g, const PrimExpr& condition) { return g.builder.analyzer().can_prove(condition); })
      .def("assume", [](Graph& g, const PrimExpr& condition) { g.builder.assume(condition); })
      .def("require", require, "condition"_a, "message"_a, "details"_a = nb::tuple())
      .def("branch", branch)
      .def("repeat", repeat, "limit"_a.none(), "state"_a, "body"_a)
      .def("take_random_state", [](Graph& g) { return g.builder.take_random_state(); })
      .def("finish", [](Graph& g, nb::handle result) {
        return meta_to_python(
            box(g.builder.finish({to_argument(result)}, {{std::string(attr::kGlobalSymbol), "main"}})));
      });
}

}  // namespace relaxc::python
