// The few parts of Python's own library that constants in scripts are written with.

#include <cmath>
#include <numbers>

#include "arith/build.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

double to_real(const Value& value) { return to_scalar(value, kFloat64).real; }

Value range(Evaluator& e, const Bound& a) {
  const int64_t start = a.named[1] ? to_int(a[0]) : 0;
  const int64_t stop = to_int(a[a.named[1] ? 1 : 0]);
  const int64_t step = a.named[2] ? to_int(a[2]) : 1;
  if (step == 0) throw Error(codes::kInvalidArgument, {}, "the step of a range cannot be 0");
  Values items;
  for (int64_t i = start; step > 0 ? i < stop : i > stop;) {
    if (std::ssize(items) >= kMaxSequenceLength) throw Error(codes::kLimit, {}, "this range is too long");
    items.emplace_back(i);
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  e.spend(std::ssize(items));
  return list_of(std::move(items));
}

BuiltinFunction extremum(PrimKind kind) {
  return [kind](Evaluator& e, const Bound& a) {
    const Values items = a.rest.size() == 1 ? to_values(a.rest[0]) : Values(a.rest.begin(), a.rest.end());
    if (items.empty()) throw Error(codes::kArgumentCount, {}, "there is nothing to choose from");
    Value best = items[0];
    for (const Value& item : std::span(items).subspan(1)) {
      if (!best.is_number() || !item.is_number()) {
        best = binary(kind, to_prim(e, best), to_prim(e, item));
      } else if (to_bool(apply_comparison(e, kind == PrimKind::kMin ? "<" : ">", item, best))) {
        best = item;
      }
    }
    return best;
  };
}

BuiltinFunction fold(std::string_view symbol, int64_t identity) {
  return [=](Evaluator& e, const Bound& a) {
    Value total = a.named[1] ? a[1] : Value(identity);
    for (const Value& item : to_values(a[0])) total = apply_binary(e, symbol, total, item);
    return total;
  };
}

Value zip(std::span<const Value> sequences) {
  const std::vector<Values> columns = mapped(sequences, to_values);
  Values rows;
  while (!columns.empty() && std::ranges::all_of(columns, [&](const Values& c) { return rows.size() < c.size(); })) {
    rows.push_back(tuple_of(mapped(columns, [&](const Values& column) { return column[rows.size()]; })));
  }
  return list_of(std::move(rows));
}

void add_real_functions(Namespace& module) {
  using Function = double (*)(double);
  constexpr std::pair<std::string_view, Function> kFunctions[] = {{"sqrt", [](double x) { return std::sqrt(x); }},
                                                                  {"exp", [](double x) { return std::exp(x); }},
                                                                  {"log", [](double x) { return std::log(x); }},
                                                                  {"log2", [](double x) { return std::log2(x); }}};
  for (const auto& entry : kFunctions) {
    module.define(entry.first, "x",
                  [fn = entry.second](Evaluator&, const Bound& a) -> Value { return fn(to_real(a[0])); });
  }
  module.set("pi", std::numbers::pi);
  module.set("e", std::numbers::e);
  module.set("inf", HUGE_VAL);
  module.set("nan", std::nan(""));
}

Value box_array(Tensor tensor) { return make_item<Boxed<Tensor>>(std::move(tensor), "an array"); }

Value filled(const Value& shape, const Value& fill, const Value& dtype) {
  const Scalar element = to_scalar(fill, dtype.is_none() ? (fill.as<int64_t>() ? kInt64 : kFloat64) : to_dtype(dtype));
  const Extents extents = to_constant_shape(shape);
  if (extents.volume() > kMaxSequenceLength) throw Error(codes::kLimit, {}, "this array is too large");
  const Tensor tensor = Tensor::allocate(element.dtype, extents);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, element);
  return box_array(tensor);
}

}  // namespace

void add_python_builtins(Namespace& b) {
  b.define("range", "start, stop=, step=", range);
  b.define("min", "*items", extremum(PrimKind::kMin));
  b.define("max", "*items", extremum(PrimKind::kMax));
  b.define("sum", "items, start=", fold("+", 0));
  b.define("zip", "*sequences", [](Evaluator&, const Bound& a) { return zip(a.rest); });
  b.define("len", "items", [](Evaluator&, const Bound& a) -> Value { return int64_t{std::ssize(to_values(a[0]))}; });
  b.define("list",
           "items=", [](Evaluator&, const Bound& a) { return list_of(a.named[0] ? to_values(a[0]) : Values()); });
  b.define("tuple",
           "items=", [](Evaluator&, const Bound& a) { return tuple_of(a.named[0] ? to_values(a[0]) : Values()); });
  b.define("float", "x", [](Evaluator&, const Bound& a) -> Value { return to_real(a[0]); });
  b.define("int", "x", [](Evaluator&, const Bound& a) -> Value { return to_scalar(a[0], kInt64).integer; });
  b.define("bool", "x", [](Evaluator&, const Bound& a) -> Value { return to_bool(a[0]); });
  b.define("str", "x", [](Evaluator&, const Bound& a) -> Value { return python_text(a[0]); });
  b.define("slice", "start, stop=, step=", [](Evaluator&, const Bound& a) {
    return a.named[1] ? make_item<Slice>(a[0], a[1], a[2]) : make_item<Slice>(Value(), a[0], Value());
  });
  b.define("abs", "x", [](Evaluator& e, const Bound& a) -> Value {
    if (!a[0].is_number()) return unary(PrimKind::kAbs, to_prim(e, a[0]));
    return std::signbit(to_real(a[0])) ? apply_unary(e, "-", a[0]) : a[0];
  });
  b.define("reversed", "items", [](Evaluator&, const Bound& a) {
    const Values items = to_values(a[0]);
    return list_of({items.rbegin(), items.rend()});
  });
  b.define("enumerate", "items", [](Evaluator&, const Bound& a) {
    int64_t position = 0;
    return list_of(mapped(to_values(a[0]), [&](const Value& item) { return tuple_of({position++, item}); }));
  });
  b.define("dict", "**", [](Evaluator&, const Bound& a) {
    return make_item<Dict>(mapped(a.keywords, [](const auto* keyword) { return std::pair<Value, Value>(*keyword); }));
  });
  b.define("TypeVar",
           "name, bound=", [](Evaluator&, const Bound& a) { return make_item<TypeVariable>(to_text(a[0])); });
}

Namespace math_module() {
  Namespace math("math");
  add_real_functions(math);
  math.define("prod", "items, start=", fold("*", 1));
  math.define("floor", "x", [](Evaluator&, const Bound& a) -> Value {
    return Scalar::of(kInt64, std::floor(to_real(a[0]))).integer;
  });
  math.define("ceil", "x",
              [](Evaluator&, const Bound& a) -> Value { return Scalar::of(kInt64, std::ceil(to_real(a[0]))).integer; });
  return math;
}

Namespace numpy_module() {
  Namespace numpy("numpy");
  add_real_functions(numpy);
  for_each_part("int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64", " ",
                [&](std::string_view name) { numpy.set(name, make_item<ScalarType>(*DType::parse(name))); });
  numpy.define("array asarray", "object, dtype=", [](Evaluator&, const Bound& a) {
    if (!a[1].is_none()) return box_array(to_tensor(a[0], to_dtype(a[1])));
    const Tensor wide = to_tensor(a[0], kFloat64);
    const DType narrow = to_tensor(a[0], kVoid).dtype;
    return box_array(narrow.is_float() ? wide : to_tensor(a[0], narrow.is_bool() ? kBool : kInt64));
  });
  numpy.define("zeros", "shape, dtype=", [](Evaluator&, const Bound& a) { return filled(a[0], 0.0, a[1]); });
  numpy.define("ones", "shape, dtype=", [](Evaluator&, const Bound& a) { return filled(a[0], 1.0, a[1]); });
  numpy.define("full",
               "shape, fill_value, dtype=", [](Evaluator&, const Bound& a) { return filled(a[0], a[1], a[2]); });
  return numpy;
}

}  // namespace relaxc::script
