#include "frontend/lookup.h"

#include <cmath>
#include <map>

#include "ops/procedure.h"

namespace relaxc::frontend {
namespace {

/// At least one key, in rising order. The values are theirs, then that of any other number, and then that of NaN.
struct SortedTable {
  Tensor keys;
  Tensor values;
};

SortedTable sorted_table(const Tensor& keys, const Tensor& values, const Scalar& fallback) {
  const auto is_less = [](const Scalar& a, const Scalar& b) {
    return a.dtype.is_float() ? a.real < b.real : a.integer < b.integer;
  };
  std::map<Scalar, Scalar, decltype(is_less)> entries = {{Scalar::of(keys.dtype, 0.0), fallback}};
  Scalar of_nan = fallback;
  for (int64_t i = 0; i < keys.size(); ++i)
    (std::isnan(keys.get(i).as_double()) ? of_nan : entries[keys.get(i)]) = values.get(i);
  SortedTable table{Tensor::allocate(keys.dtype, {std::ssize(entries)}),
                    Tensor::allocate(values.dtype, {std::ssize(entries) + 2})};
  int64_t next = 0;
  for (const auto& [key, value] : entries) {
    table.keys.set(next, key);
    table.values.set(next++, value);
  }
  table.values.set(next, fallback);
  table.values.set(next + 1, of_nan);
  return table;
}

}  // namespace

Term mapped_through(const Term& x, const Tensor& keys, const Tensor& values, const Scalar& fallback) {
  const SortedTable table = sorted_table(keys, values, fallback);
  KernelBuilder k;
  const Array given = k.read("x", x);
  const Array rising = k.read_table("keys", make_constant(table.keys));
  const Array answers = k.read_table("values", make_constant(table.values));
  const PrimExpr count = rising.shape()[0];
  const Buffer result = k.scratch("result", values.dtype, given.shape());
  // The search takes the same steps for every element, so no branch depends on one.
  k.emit("look_up", given.shape(), [&](Indices at) {
    Procedure p;
    const PrimExpr key = p.let("key", given[at]);
    const Buffer first = p.variable("first", 0);
    const Buffer left = p.variable("left", count);
    p.repeat_while(value_of(left) > 1, [&] {
      const PrimExpr half = p.let("half", binary(PrimKind::kShiftRight, value_of(left), 1));
      p.set(first, value_of(first) + half * cast(kInt64, rising[{value_of(first) + half}] <= key));
      p.set(left, value_of(left) - half);
    });
    const PrimExpr missing = keys.dtype.is_float() ? count + cast(kInt64, unary(PrimKind::kIsNan, key)) : count;
    p.set(result, at, answers[{select(eq(rising[{value_of(first)}], key), value_of(first), missing)}]);
    return p.finish();
  });
  return {x.graph(), x.graph().run(k, "look_up", {result})[0]};
}

}  // namespace relaxc::frontend
