#include "ops/ordering.h"

#include "ops/common.h"

namespace relaxc {
namespace {

using Put = FunctionRef<void(const PrimExpr& rank, const PrimExpr& position)>;

/// Keeps the best so far in a heap with the worst of them on top. Nearly every element loses to that at once.
void select_best(Procedure& p, Elements elements, const PrimExpr& length, const PrimExpr& count, bool descending,
                 Put put) {
  const Buffer best = p.array("best", kInt64, {count});
  p.repeat(count, [&](const PrimExpr& i) { p.set(best, {i}, i); });
  const auto is_worse = [&](const PrimExpr& a, const PrimExpr& b) {
    return sorts_before(p, elements, descending, b, a);
  };
  Heap heap(p, best, count, is_worse);
  const Buffer worst = p.variable("worst", elements(heap.top()));
  p.repeat(length - count, [&](const PrimExpr& i) {
    const PrimExpr next = p.let("next", elements(count + i));
    const PrimExpr low = descending ? value_of(worst) : next;
    const PrimExpr high = descending ? next : value_of(worst);
    p.when(low->dtype.is_float() ? logical_not(high <= low) : prim_bool(true), [&] {
      p.when(is_below(low, high), [&] {
        heap.replace_top(count + i);
        p.set(worst, elements(heap.top()));
      });
    });
  });
  p.repeat(count, [&](const PrimExpr& i) { put(count - 1 - i, heap.pop()); });
}

}  // namespace

PrimExpr is_below(const PrimExpr& a, const PrimExpr& b) {
  if (a->dtype.is_bool()) return logical_and(logical_not(a), b);
  return logical_or(a < b, logical_and(unary(PrimKind::kIsNan, b), logical_not(unary(PrimKind::kIsNan, a))));
}

PrimExpr sorts_before(Procedure& p, Elements elements, bool descending, const PrimExpr& a, const PrimExpr& b) {
  const PrimExpr first = p.let("first", elements(descending ? b : a));
  const PrimExpr second = p.let("second", elements(descending ? a : b));
  return select(a < b, logical_not(is_below(second, first)), is_below(first, second));
}

Order::Order(Procedure& p, const PrimExpr& count, Precedes precedes) : rows_(p.array("order", kInt64, {2, count})) {
  p.repeat(count, [&](const PrimExpr& i) { p.set(rows_, {0, i}, i); });
  const Buffer passes = p.variable("passes", 0);
  const PrimExpr next_width = binary(PrimKind::kShiftLeft, 1, value_of(passes));
  p.repeat_while(next_width < count, [&] {
    const PrimExpr width = p.let("width", next_width);
    const PrimExpr from = p.let("source", floormod(value_of(passes), 2));
    p.repeat(ceildiv(count, width * 2), [&](const PrimExpr& pair) {
      const PrimExpr begin = p.let("begin", pair * width * 2);
      const PrimExpr middle = p.let("middle", minimum(begin + width, count));
      const PrimExpr end = p.let("end", minimum(middle + width, count));
      const Buffer taken = p.variable("taken_left", 0);
      p.repeat(end - begin, [&](const PrimExpr& k) {
        const PrimExpr left = p.let("left", begin + value_of(taken));
        const PrimExpr right = p.let("right", middle + k - value_of(taken));
        const PrimExpr a = p.let("a", load(rows_, {from, minimum(left, end - 1)}));
        const PrimExpr b = p.let("b", load(rows_, {from, minimum(right, end - 1)}));
        const PrimExpr takes_right =
            p.let("takes_right", logical_or(left >= middle, logical_and(right < end, precedes(b, a))));
        p.set(rows_, {1 - from, begin + k}, select(takes_right, b, a));
        p.set(taken, value_of(taken) + select(takes_right, 0, 1));
      });
    });
    p.set(passes, value_of(passes) + 1);
  });
  row_ = p.let("sorted", floormod(value_of(passes), 2));
}

Heap::Heap(Procedure& p, Buffer positions, const PrimExpr& size, Precedes precedes)
    : p_(p), positions_(std::move(positions)), size_(p.variable("size", size)), precedes_(precedes) {
  const PrimExpr parents = p.let("parents", floordiv(size, 2));
  p.repeat(parents, [&](const PrimExpr& i) { sink(load(positions_, {parents - 1 - i}), parents - 1 - i); });
}

PrimExpr Heap::pop() {
  PrimExpr taken = p_.let("top", top());
  p_.set(size_, size() - 1);
  sink(load(positions_, {size()}), 0);
  return taken;
}

void Heap::sink(const PrimExpr& position, const PrimExpr& start) {
  const PrimExpr sinking = p_.let("sinking", position);
  const Buffer hole = p_.variable("hole", start);
  const Buffer end = p_.variable("end", size());
  p_.repeat_while(value_of(hole) * 2 + 1 < value_of(end), [&] {
    const PrimExpr left = p_.let("left", value_of(hole) * 2 + 1);
    const PrimExpr right = p_.let("right", minimum(left + 1, size() - 1));
    const PrimExpr at_left = p_.let("at_left", load(positions_, {left}));
    const PrimExpr at_right = p_.let("at_right", load(positions_, {right}));
    const PrimExpr goes_right = p_.let("goes_right", precedes_(at_right, at_left));
    const PrimExpr rising = p_.let("rising", select(goes_right, at_right, at_left));
    const auto descend = [&] {
      p_.set(positions_, {value_of(hole)}, rising);
      p_.set(hole, select(goes_right, right, left));
    };
    p_.choose(precedes_(rising, sinking), descend, [&] { p_.set(end, 0); });
  });
  p_.set(positions_, {value_of(hole)}, sinking);
}

void write_sorted(KernelBuilder& kernel, const Array& x, int axis, bool descending, const Buffer& values,
                  const Buffer& positions) {
  const PrimExpr& length = x.shape()[axis];
  const PrimExpr& count = (values ? values : positions)->shape[axis];
  kernel.emit("sort", without_axes(x.shape(), {axis}), [&](Indices row) {
    Procedure p;
    const auto element = [&](const PrimExpr& position) { return x[merge_axes(row, {position}, {axis})]; };
    const auto put = [&](const PrimExpr& rank, const PrimExpr& position) {
      if (values) p.set(values, merge_axes(row, {rank}, {axis}), element(position));
      if (positions) p.set(positions, merge_axes(row, {rank}, {axis}), position);
    };
    if (same_tree(count, length)) {
      const Order order(p, length, [&](const PrimExpr& a, const PrimExpr& b) {
        return descending ? is_below(element(b), element(a)) : is_below(element(a), element(b));
      });
      p.repeat(count, [&](const PrimExpr& rank) { put(rank, order[rank]); });
    } else {
      p.when(count > 0, [&] { select_best(p, element, length, count, descending, put); });
    }
    return p.finish();
  });
}

}  // namespace relaxc
