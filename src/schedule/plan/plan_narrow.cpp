// Contractions whose factors are stored in fewer bits than they are summed in. Panels hold the codes, and a tile either
// decodes them in its registers or multiplies them as they are, with dot products.

#include <numeric>

#include "arith/build.h"
#include "schedule/plan/codes.h"
#include "schedule/plan/leaves.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

constexpr int kByte = 8;
constexpr int kWordBytes = 4;
constexpr int kWordBits = 32;
/// Weights that share a scale in smaller blocks would not fill a word.
constexpr int64_t kSmallestBlock = 8;
/// A copy of the left factor in int16 saves an eighth of the time, which pays for it if each element is used this
/// often.
constexpr int64_t kUsesOfWidened = 128;
/// Scaling a sum of this many terms costs next to nothing.
constexpr int64_t kLongBlock = 256;

/// The dot product of two kinds of bytes, and what a tile needs for it.
struct Dot {
  PrimKind kind;
  /// Whether the right factor is its first operand.
  bool swaps;
  TileNeeds needs;
  /// Whether the bytes have to be widened for it.
  bool widens = false;

  PrimExpr operator()(const PrimExpr& left, const PrimExpr& right) const {
    return swaps ? exact_op(kind, {right, left}) : exact_op(kind, {left, right});
  }
};

/// With `pairs_fit`, the sum of two neighbouring products is known to fit in 16 bits.
Dot choose_dot(PlanBuilder& builder, DType left, DType right, bool pairs_fit) {
  const Target& target = builder.target;
  const PrimKind kind = left != right ? kDotU8S8 : (left == kInt8 ? kDotS8S8 : kDotU8U8);
  const bool swaps = left == kInt8 && right == kUInt8;
  const DotOperands operands = operands_of_dot(kind);
  const bool is_native = target.dot_unit(operands.a, operands.b) != nullptr;
  // It takes a register for the pairs, and one for the ones with which they are added.
  if (kind == kDotU8S8 && pairs_fit && builder.choose.whether(!is_native && target.dot_unit(kUInt8, kInt8, true)))
    return {kDotSaturating, swaps, {.spare = 3}};
  // Any other way makes two vectors of each operand.
  return {kind, swaps, is_native ? TileNeeds() : TileNeeds{.for_each_vector = 2, .spare = 4},
          !is_native && !target.dot_unit(kUInt8, kInt8)};
}

Multiplication multiplication(DType left, DType stored, Packing packing) {
  return {.packing = packing, .left = prim_var("left", left), .stored = prim_var("stored", stored)};
}

/// The left factor times the code of `term`, in floats. The code is only masked, and its place is taken out of the left
/// factor, which serves many columns.
PrimExpr times_code(const Multiplication& how, const PrimVar& term) {
  constexpr int kBelowSign = kWordBits - kByte;
  const PrimExpr place = minimum(how.packing.place(term), kBelowSign);
  const auto raised = [&](int number) { return binary(kShiftLeft, number, place); };
  const PrimExpr word = binary(kShiftRight, how.stored, how.packing.place(term) - place);
  return how.left * (1 / cast(kFloat32, raised(1))) *
         cast(kFloat32, binary(kBitAnd, word, raised((1 << how.packing.bits) - 1)));
}

class NarrowPlanner {
 public:
  NarrowPlanner(PlanBuilder& builder, const Stage& stage, const Contraction& roles, Threads threads)
      : builder_(builder), product_{stage, roles, {}, Product::Source::kPlain}, threads_(threads) {}

  /// A sum in int32 of products of bytes.
  Steps plan_bytes() {
    Contraction& roles = product_.roles;
    roles.left = as_byte(roles.left);
    roles.right = as_byte(roles.right);
    const bool is_constant = builder_.buffers.reads_only_constants(roles.right);
    const bool is_paired = depth().size() == 1 || builder_.analyzer.can_prove_divisible(depth().back().extent, 2);
    const Dot dot = choose_dot(builder_, roles.left->dtype, roles.right->dtype,
                               is_paired && builder_.buffers.has_small_pairs(roles.right, depth().back().var));
    const PrimExpr uses = product(extents_of(all_but_last(depth()))) * product_.stage.axes.back().extent;
    coalesce_terms(is_constant);
    Multiplication& how = product_.multiplication.emplace(multiplication(kInt32, kInt32, {kByte}));
    Steps steps;
    const bool widens =
        dot.widens && builder_.target.dot_unit(kInt16, kInt16) && uses.as_int().value_or(0) >= kUsesOfWidened;
    if (builder_.choose.whether(widens) && widen_left(steps)) {
      // The even bytes of a word meet the first two int16, and the odd ones the rest.
      const PrimExpr is_even = cast(kInt32, 1 - floordiv(floormod(depth().back().var, kWordBytes), 2));
      how.word = 2;
      how.product = exact_op(kDotS16High, {how.left, binary(kShiftLeft, how.stored, is_even * kByte)});
      product_.tile = choose_tile(builder_, product_.stage, {.for_each_vector = 2});
    } else {
      how.word = kWordBytes;
      how.product = dot(how.left, how.stored);
      product_.tile = choose_tile(builder_, product_.stage, dot.needs);
    }
    return concatenated(steps,
                        plan_product(builder_, with_packed_weights(builder_, product_).value_or(product_), threads_));
  }

  /// Missing unless the right factor follows from codes that can be packed now.
  std::optional<Steps> plan_coded() {
    const bool has_blocks = split_into_blocks();
    const std::optional<CodedFactor> right = code_of(product_.roles.right);
    if (!right) return std::nullopt;
    const int64_t length = depth().back().extent.as_int().value_or(1);
    const auto fills_words = [&](int bits) { return kByte % bits == 0 && length % (kWordBits / bits) == 0; };
    const bool is_affine = has_blocks && as_affine(*right);
    if (is_affine && fills_words(right->bits)) {
      const std::optional<CodedFactor> left = code_of(product_.roles.left);
      const std::optional<Affine> scaling = left && left->code->dtype == kInt8 ? as_affine(*left) : std::nullopt;
      if (scaling && !scaling->zero && builder_.choose.whether(true))
        return with_dots(left->code, scaling->scale, *right);
    }
    return with_floats(*right, right->bits < kByte && kByte % right->bits == 0, is_affine);
  }

 private:
  Axes& depth() { return product_.stage.reduction.value().axes; }

  /// Panels are laid out in the order of the terms, so weights do not keep their axes apart.
  void coalesce_terms(bool has_weights) {
    Contraction& roles = product_.roles;
    for (bool merges = true; merges && depth().size() >= 2;) {
      const Axes pair(depth().end() - 2, depth().end());
      Substitution values;
      const Axis both = builder_.fused(pair, values);
      const PrimExpr left = builder_.at(roles.left, values);
      const PrimExpr right = builder_.at(roles.right, values);
      merges = count_divisions(left) <= count_divisions(roles.left) &&
               (has_weights || count_divisions(right) <= count_divisions(roles.right));
      if (!merges) return;
      roles.left = left;
      roles.right = right;
      depth() = concatenated(all_but_last(depth(), 2), {both});
    }
  }

  /// Makes the left factor read a copy in int16, in which each four bytes are in the order 0, 2, 1, 3. False unless it
  /// reads one buffer in such fours, and the right factor is signed.
  bool widen_left(Steps& steps) {
    PrimExpr& left = product_.roles.left;
    const Axis& terms = depth().back();
    const Guarded parts = split_guard(left, Scalar::of(left->dtype, int64_t{0}));
    const PrimExpr& source = parts.value;
    const auto is_in_fours = [&](const PrimExpr& count) {
      return builder_.analyzer.can_prove_divisible(count, kWordBytes);
    };
    if (threads_ != Threads::kAll || product_.roles.right->dtype != kInt8 || source->kind != kLoad ||
        has_load(source->operands[0]) || stride_of(builder_.analyzer, source, terms.var) != 1 ||
        std::ranges::any_of(parts.conditions, [&](const PrimExpr& test) { return uses_var(test, terms.var); }) ||
        !is_in_fours(source->operands[0] - terms.var) || !is_in_fours(terms.extent) ||
        !is_in_fours(source->buffer->shape[0]))
      return false;
    const Buffer wide = make_buffer("widened", kInt16, source->buffer->shape);
    const Axes axes = {{prim_var("word"), builder_.analyzer.simplify(floordiv(wide->shape[0], kWordBytes))},
                       {prim_var("byte"), kWordBytes}};
    for (const Axis& axis : axes) builder_.analyzer.bind_range(axis.var, 0, axis.extent);
    const PrimExpr first = axes[0].var * kWordBytes;
    const PrimExpr byte = load(source->buffer, {first + floormod(axes[1].var, 2) * 2 + floordiv(axes[1].var, 2)});
    steps.push_back({allocate(wide)});
    append(steps, plan_map(builder_, {wide, {first + axes[1].var}, axes, std::nullopt, cast(kInt16, byte)}, threads_));
    left = load(wide, source->operands);
    for (const PrimExpr& condition : parts.conditions) left = if_then_else(condition, left, 0);
    return true;
  }

  /// The code of `factor`, with the zero points that are known to be 0 put in.
  std::optional<CodedFactor> code_of(const PrimExpr& factor) {
    std::optional<CodedFactor> found = find_code(factor, depth().back().var);
    if (!found) return found;
    found->decoded = rewrite(found->decoded, [&](const PrimExpr& e) {
      return e->kind == kLoad && builder_.buffers.is_zero(e->buffer) ? prim_const(e->dtype, 0) : e;
    });
    return found;
  }

  /// Cuts the last reduced axis where an index of the right factor moves on, if only some of its loads do between.
  bool split_into_blocks() {
    const Axis whole = depth().back();
    int64_t size = INT64_MAX;
    walk(product_.roles.right, [&](const PrimExpr& e) {
      const int64_t divisor = e->kind == kFloorDiv && uses_var(e, whole.var) ? e->operands[1].as_int().value_or(0) : 0;
      if (divisor >= kSmallestBlock) size = std::min(size, divisor);
    });
    const int64_t length = whole.extent.as_int().value_or(1);
    // A scale for a whole column serves any blocks.
    const std::optional<CodedFactor> unblocked = find_code(product_.roles.right, whole.var);
    if (size == INT64_MAX && depth().size() == 1 && unblocked && as_affine(*unblocked))
      size = std::gcd(length, kLongBlock);
    if (size < kSmallestBlock || length % size != 0) return false;
    const Axes parts = {{prim_var("block"), length / size}, {fresh_copy(whole.var), size}};
    for (const Axis& part : parts) builder_.analyzer.bind_range(part.var, 0, part.extent);
    for (PrimExpr* factor : {&product_.roles.left, &product_.roles.right}) {
      *factor = rewrite(substitute(*factor, {{whole.var, parts[0].var * size + parts[1].var}}), [&](const PrimExpr& e) {
        return e->dtype == kInt64 && !has_load(e) ? builder_.analyzer.simplify(e) : e;
      });
    }
    depth() = concatenated(all_but_last(depth()), parts);
    return true;
  }

  /// `decoded` with each part that is not the code but differs between columns, such as a scale, read from panels of
  /// its own. Null if one cannot be.
  PrimExpr with_side_panels(const PrimExpr& decoded, const PrimVar& hole) {
    const PrimVar& column = product_.stage.axes.back().var;
    bool is_packed = true;
    const auto visit = [&](const auto& self, const PrimExpr& e) -> PrimExpr {
      if (!uses_var(e, column)) return e;
      if (uses_var(e, hole) || unwidened(e) != e)
        return map_operands(e, [&](const PrimExpr& part) { return self(self, part); });
      PanelLayout layout = layout_of(product_);
      layout.packing = {};
      for (Axes* axes : {&layout.batch, &layout.depth})
        std::erase_if(*axes, [&](const Axis& a) { return !uses_var(e, a.var); });
      const Buffer packed = builder_.buffers.precompute(layout.making(builder_, e));
      is_packed &= static_cast<bool>(packed);
      return packed ? layout.reading(builder_, packed) : e;
    };
    const PrimExpr result = visit(visit, decoded);
    return is_packed ? result : PrimExpr();
  }

  /// Makes the product read `code` from panels. Returns `right` as it is decoded from those of its scales.
  std::optional<CodedFactor> pack(CodedFactor right, const PrimExpr& code, const Multiplication& how,
                                  const TileNeeds& needs) {
    product_.multiplication = how;
    product_.tile = choose_tile(builder_, product_.stage, needs);
    product_.roles.right = code;
    const std::optional<Product> packed = with_packed_weights(builder_, product_);
    right.decoded = packed ? with_side_panels(right.decoded, right.hole) : PrimExpr();
    if (!right.decoded) return std::nullopt;
    product_ = packed.value();
    return right;
  }

  /// Scales each block's sum. The zero point is taken out of it too, by way of the sum of the block's left factors,
  /// which `steps` compute.
  void scale_blocks(Product& product, const PrimExpr& left_scale, const Affine& right, Steps& steps) {
    const auto scaled = [](const PrimExpr& value, const PrimExpr& scale) { return scale ? value * scale : value; };
    Multiplication& how = product.multiplication.value();
    how.block_sum = prim_var("block_sum", how.product->dtype);
    PrimExpr sum = scaled(cast(kFloat32, how.block_sum), left_scale);
    if (right.zero) {
      const PrimExpr term = cast(how.block_sum->dtype, product.roles.left);
      Axes axes = concatenated(all_but_last(product.stage.axes), all_but_last(depth()));
      std::erase_if(axes, [&](const Axis& axis) { return !uses_var(term, axis.var) && !uses_var(sum, axis.var); });
      const PrimExprs index = {builder_.analyzer.simplify(flatten(vars_of(axes), extents_of(axes)))};
      const Buffer sums =
          make_buffer("left_sums", kFloat32, {builder_.analyzer.simplify(relaxc::product(extents_of(axes)))});
      steps.push_back({allocate(sums)});
      append(steps,
             plan_reduction(builder_, {sums, index, axes, Reduction{{depth().back()}, kAdd, term, how.block_sum}, sum},
                            threads_));
      sum = sum - right.zero * load(sums, index);
    }
    how.scaled = scaled(sum, right.scale);
  }

  /// Both factors are codes in the same blocks, which are summed as integers.
  std::optional<Steps> with_dots(const PrimExpr& left, const PrimExpr& left_scale, const CodedFactor& given) {
    const int bits = given.bits;
    const bool is_small = bits < kByte;
    const DType bytes = is_small && builder_.target.dot_unit(kInt8, kInt8) ? kInt8 : kUInt8;
    Dot dot = choose_dot(builder_, kInt8, bytes, is_small);
    // With enough registers, the scaled sums stay in them too.
    if (builder_.target.vector_registers > 16) dot.needs.for_each_sum = 2;
    if (is_small) dot.needs.spare += 2;
    Multiplication how = multiplication(kInt32, kInt32, {bits});
    how.word = kWordBytes;
    const PrimExpr part = floordiv(floormod(depth().back().var, how.packing.group()), kWordBytes);
    const PrimExpr shifted = binary(kShiftRight, how.stored, cast(kInt32, part * bits));
    how.product = dot(how.left, is_small ? binary(kBitAnd, shifted, 0x01010101 * ((1 << bits) - 1)) : how.stored);
    const int bias = given.code->dtype == kInt8 && !is_small ? -INT8_MIN : 0;
    const std::optional<CodedFactor> right = pack(given, cast(kInt32, given.code) + bias, how, dot.needs);
    if (!right) return std::nullopt;
    Affine affine = as_affine(*right).value();
    if (bias != 0) affine.zero = affine.zero ? affine.zero + bias : prim_const(kFloat32, bias);
    product_.roles.left = left;
    Steps steps;
    scale_blocks(product_, left_scale, affine, steps);
    return concatenated(steps, plan_product(builder_, product_, threads_));
  }

  std::optional<Steps> with_floats(const CodedFactor& given, bool in_words, bool is_affine) {
    const DType dtype = product_.roles.left->dtype;
    const DType narrow =
        given.bits < kByte ? kUInt8 : (given.bits < given.code->dtype.bits ? kUInt16 : given.code->dtype);
    Multiplication how = multiplication(dtype, in_words ? kInt32 : narrow, {in_words ? given.bits : 0});
    const PrimExpr code = cast(given.hole->dtype, how.packing.code_in(how.stored, depth().back().var));
    const std::optional<CodedFactor> right = pack(given, cast(narrow, given.code), how, {});
    if (!right) return std::nullopt;
    const PrimExpr decoded = substitute(right->decoded, {{right->hole, code}});
    product_.multiplication.value().product = how.left * decoded;
    // A conversion is free beside the products of a tile.
    if (builder_.choose.whether(unwidened(decoded) == how.stored && builder_.target.converts_float16))
      return plan_product(builder_, product_, threads_);

    const auto in_registers = [&](bool has_one_row) {
      Product own = product_;
      Steps steps;
      // Codes would take longer to decode in full than to read.
      if (is_affine && builder_.choose.whether(true)) {
        own.multiplication.value().product =
            in_words ? times_code(how, depth().back().var) : how.left * cast(dtype, code);
        scale_blocks(own, {}, as_affine(*right).value(), steps);
      }
      return concatenated(steps, plan_product(builder_, has_one_row ? with_one_row(builder_, own) : own, threads_));
    };
    const auto in_panels = [&] {
      Product own{product_.stage, product_.roles, product_.tile, Product::Source::kPlain};
      own.roles.right = substitute(decoded, {{how.stored, product_.roles.right}});
      return plan_product(builder_, own, threads_);
    };
    const PrimExpr rows = builder_.analyzer.simplify(product(extents_of(product_.roles.rows)));
    if (const std::optional<int64_t> known = rows.as_int())
      return builder_.choose.whether(*known <= product_.tile.rows) ? in_registers(false) : in_panels();
    if (product_.roles.rows.size() > 1) return in_panels();
    return builder_.either(eq(rows, 1), [&] { return in_registers(true); }, in_panels);
  }

  PlanBuilder& builder_;
  Product product_;
  Threads threads_;
};

}  // namespace

bool multiplies_bytes(const Contraction& roles) {
  return roles.left->dtype == kInt32 && as_byte(roles.left) && as_byte(roles.right);
}

std::optional<Steps> plan_narrow_product(PlanBuilder& builder, const Stage& stage, const Contraction& roles,
                                         Threads threads) {
  NarrowPlanner planner(builder, stage, roles, threads);
  if (multiplies_bytes(roles)) return planner.plan_bytes();
  return has_narrow_weights(builder, roles) ? planner.plan_coded() : std::nullopt;
}

bool has_narrow_weights(const PlanBuilder& builder, const Contraction& roles) {
  return builder.buffers.reads_only_constants(roles.right) && any_node(roles.right, [&](const PrimExpr& e) {
           return e->kind == kLoad && e->dtype.bits <= 16 && e->dtype.bits < roles.right->dtype.bits;
         });
}

}  // namespace relaxc
