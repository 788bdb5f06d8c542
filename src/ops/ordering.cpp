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

/// An unsigned number whose lowest `bits` are in the order that `is_below` gives the elements.
PrimExpr ordered_bits(Procedure& p, const PrimExpr& element, int bits) {
  const DType dtype = bits > 32 ? kUInt64 : kUInt32;
  const PrimExpr sign = binary(PrimKind::kShiftLeft, prim_const(dtype, 1), bits - 1);
  if (!element->dtype.is_float())
    return element->dtype.is_signed() ? binary(PrimKind::kBitXor, cast(dtype, element), sign) : cast(dtype, element);
  const PrimExpr x = p.let("x", cast(bits > 32 ? kFloat64 : kFloat32, element));
  // Both zeros become the same, and so do all NaNs.
  const PrimExpr key = select(x < 0, unary(PrimKind::kBitNot, reinterpret(dtype, x)),
                              binary(PrimKind::kBitOr, reinterpret(dtype, x), sign));
  return select(unary(PrimKind::kIsNan, x), unary(PrimKind::kBitNot, prim_const(dtype, 0)), key);
}

/// A radix sort: each pass moves the keys and their positions to the other of two rows, in the order of one byte.
void sort_by_bytes(Procedure& p, Elements elements, const PrimExpr& length, const PrimExpr& count, bool descending,
                   Put put) {
  constexpr int kBuckets = 256;
  const DType dtype = elements(0)->dtype;
  const int bits = std::max<int>(dtype.bits, dtype.is_float() ? 32 : 8);
  const Buffer keys = p.array("keys", bits > 32 ? kUInt64 : kUInt32, {2, length});
  const Buffer order = p.array("order", kInt64, {2, length});
  const Buffer next = p.array("next", kInt64, {kBuckets + 1});
  p.repeat(length, [&](const PrimExpr& i) {
    const PrimExpr key = ordered_bits(p, elements(i), bits);
    p.set(keys, {0, i}, descending ? unary(PrimKind::kBitNot, key) : key);
    p.set(order, {0, i}, i);
  });
  p.repeat(bits / 8, [&](const PrimExpr& pass) {
    const PrimExpr from = p.let("source", floormod(pass, 2));
    const auto bucket_of = [&](const PrimExpr& i) {
      const PrimExpr shifted = binary(PrimKind::kShiftRight, load(keys, {from, i}), cast(keys->dtype, pass * 8));
      return p.let("bucket", cast(kInt64, binary(PrimKind::kBitAnd, shifted, kBuckets - 1)));
    };
    const auto add = [&](const PrimExpr& bucket, const PrimExpr& n) {
      p.set(next, {bucket}, load(next, {bucket}) + n);
    };
    p.repeat(kBuckets + 1, [&](const PrimExpr& bucket) { p.set(next, {bucket}, 0); });
    p.repeat(length, [&](const PrimExpr& i) { add(bucket_of(i) + 1, 1); });
    p.repeat(kBuckets, [&](const PrimExpr& bucket) { add(bucket + 1, load(next, {bucket})); });
    p.repeat(length, [&](const PrimExpr& i) {
      const PrimExpr bucket = bucket_of(i);
      const PrimExpr place = p.let("place", load(next, {bucket}));
      p.set(next, {bucket}, place + 1);
      p.set(keys, {1 - from, place}, load(keys, {from, i}));
      p.set(order, {1 - from, place}, load(order, {from, i}));
    });
  });
  p.repeat(count, [&](const PrimExpr& rank) { put(rank, load(order, {bits / 8 % 2, rank})); });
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
    const auto by_comparing = [&] {
      if (!same_tree(count, length))
        return p.when(count > 0, [&] { select_best(p, element, length, count, descending, put); });
      const Order order(p, length, [&](const PrimExpr& a, const PrimExpr& b) {
        return descending ? is_below(element(b), element(a)) : is_below(element(a), element(b));
      });
      p.repeat(count, [&](const PrimExpr& rank) { put(rank, order[rank]); });
    };
    // Each result costs the heap about as much as sorting some tens of elements by bytes, once the buckets are paid
    // for.
    const PrimExpr wants_many = count * 40 >= length + 2000;
    p.choose(wants_many, [&] { sort_by_bytes(p, element, length, count, descending, put); }, by_comparing);
    return p.finish();
  });
}

}  // namespace relaxc
