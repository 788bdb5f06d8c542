// Contractions with weights that are stored in fewer bits than they are summed in. Panels hold the codes, and a tile
// either decodes them in its registers or multiplies them as they are, with dot products.

#include <numeric>

#include "arith/build.h"
#include "schedule/plan/codes.h"
#include "schedule/plan/dots.h"
#include "schedule/plan/leaves.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

constexpr int kWordBits = 32;
/// Weights that share a scale in smaller blocks would not fill a word.
constexpr int64_t kSmallestBlock = 8;
/// Scaling a sum of this many terms costs next to nothing.
constexpr int64_t kLongBlock = 256;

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

/// The codes in `word` of the four terms from `term` on, each in a byte.
PrimExpr as_bytes(const PrimExpr& word, Packing packing, const PrimVar& term) {
  if (packing.bits == kByte) return word;
  const PrimExpr part = floordiv(floormod(term, packing.group()), kWordBytes);
  return binary(kBitAnd, binary(kShiftRight, word, cast(kInt32, part * packing.bits)),
                0x01010101 * ((1 << packing.bits) - 1));
}

/// The constant by which `value` divides `var`, if it uses it in no other way. Otherwise 0.
int64_t run_length(const PrimExpr& value, const PrimVar& var) {
  int64_t size = 0;
  const PrimExpr rest = rewrite(value, [&](const PrimExpr& e) {
    const int64_t own = e->kind == kFloorDiv && e->operands[0] == var ? e->operands[1].as_int().value_or(0) : 0;
    if (size == 0 && own > 0) size = own;
    return own > 0 && own == size ? PrimExpr(0) : e;
  });
  return uses_var(rest, var) ? 0 : size;
}

class CodedPlanner {
 public:
  CodedPlanner(PlanBuilder& builder, const Stage& stage, const Contraction& roles, Threads threads)
      : builder_(builder), product_{stage, roles, {}, Product::Source::kPlain}, threads_(threads) {}

  std::optional<Steps> plan() {
    const bool has_blocks = split_into_blocks();
    const std::optional<CodedFactor> right = code_of(product_.roles.right);
    if (!right) return std::nullopt;
    planes_ = planes_of(*right);
    const bool is_affine = has_blocks && as_affine(*right);
    if (is_affine && kByte % planes_.low_bits == 0 && block_length() % (kWordBits / planes_.low_bits) == 0) {
      const std::optional<CodedFactor> left = code_of(product_.roles.left);
      const std::optional<Affine> scaling = left && left->code->dtype == kInt8 ? as_affine(*left) : std::nullopt;
      if (scaling && !scaling->zero && !scaling->offset && builder_.choose.whether(true))
        return with_dots(left->code, scaling->scale, *right);
    }
    return with_floats(*right, planes_.low_bits < kByte && kByte % planes_.low_bits == 0, is_affine);
  }

 private:
  Axes& depth() { return product_.stage.reduction.value().axes; }
  int64_t block_length() { return depth().back().extent.as_int().value_or(1); }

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
    // Eight codes of one bit share a byte, but are no block.
    const bool has_single_bits = any_node(product_.roles.right, [&](const PrimExpr& e) {
      return e->kind == kFloorMod && uses_var(e, whole.var) && e->operands[1].is_int(kByte);
    });
    walk(product_.roles.right, [&](const PrimExpr& e) {
      const int64_t divisor = e->kind == kFloorDiv && uses_var(e, whole.var) ? e->operands[1].as_int().value_or(0) : 0;
      if (divisor >= kSmallestBlock && (divisor != kByte || !has_single_bits)) size = std::min(size, divisor);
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

  /// `value`, read from panels of its own. Null if it cannot be.
  PrimExpr in_side_panels(PrimExpr value, Packing packing) {
    PanelLayout layout = layout_of(product_);
    layout.packing = packing;
    for (Axes* axes : {&layout.batch, &layout.depth})
      std::erase_if(*axes, [&](const Axis& a) { return !uses_var(value, a.var); });
    // What serves several blocks is stored once for them all.
    Substitution coarse;
    for (Axis& axis : layout.depth) {
      const int64_t size = packing.bits == 0 ? run_length(value, axis.var) : 0;
      if (size == 0) continue;
      const PrimVar run = prim_var("run");
      value = rewrite(value,
                      [&](const PrimExpr& e) { return e->kind == kFloorDiv && e->operands[0] == axis.var ? run : e; });
      coarse[run] = floordiv(axis.var, size);
      axis = {run, builder_.analyzer.simplify(ceildiv(axis.extent, size))};
    }
    const Buffer packed = layout.pack(builder_, value);
    return packed ? substitute(layout.reading(builder_, packed), coarse) : PrimExpr();
  }

  /// `decoded` with each part that is not the code but differs between columns, such as a scale, read from panels of
  /// its own. Null if one cannot be.
  PrimExpr with_side_panels(const PrimExpr& decoded, const PrimVar& hole) {
    const PrimVar& column = product_.stage.axes.back().var;
    bool is_packed = true;
    const auto visit = [&](const auto& self, const PrimExpr& e) -> PrimExpr {
      if (!uses_var(e, column)) return e;
      // A scale may itself be a code, times a scale.
      const bool is_decoded = e->kind == kMul && std::ranges::all_of(e->operands, [](const PrimExpr& factor) {
                                return unwidened(factor) != factor;
                              });
      if (uses_var(e, hole) || unwidened(e) != e || is_decoded)
        return map_operands(e, [&](const PrimExpr& part) { return self(self, part); });
      // Scales that were taken from 16-bit weights are often written as float32.
      const PrimExpr packed = in_side_panels(builder_.buffers.exactly_narrowed(e), {});
      is_packed &= static_cast<bool>(packed);
      return packed ? cast(e->dtype, packed) : e;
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
    if (planes_.high) high_word_ = in_side_panels(planes_.high, {planes_.high_bits});
    if (!right.decoded || (planes_.high && !high_word_)) return std::nullopt;
    product_ = packed.value();
    return right;
  }

  /// What `read` finds in the words of each plane, put together.
  PrimExpr from_planes(FunctionRef<PrimExpr(const PrimExpr& word, Packing packing)> read) {
    const Multiplication& how = product_.multiplication.value();
    const PrimExpr low = read(how.stored, how.packing);
    return high_word_ ? binary(kBitOr, low, binary(kShiftLeft, read(high_word_, {planes_.high_bits}), planes_.low_bits))
                      : low;
  }

  /// The sum of each block's left factors, times `scale`. `steps` compute them.
  PrimExpr left_sums(const Product& product, DType dtype, const PrimExpr& scale, Steps& steps) {
    const PrimExpr term = cast(dtype, product.roles.left);
    const PrimVar total = prim_var("total", dtype);
    const PrimExpr value = scale ? cast(kFloat32, total) * scale : cast(kFloat32, total);
    Axes axes = concatenated(all_but_last(product.stage.axes), all_but_last(depth()));
    std::erase_if(axes, [&](const Axis& axis) { return !uses_var(term, axis.var) && !uses_var(value, axis.var); });
    const PrimExprs index = {builder_.analyzer.simplify(flatten(vars_of(axes), extents_of(axes)))};
    const Buffer sums =
        make_buffer("left_sums", kFloat32, {builder_.analyzer.simplify(relaxc::product(extents_of(axes)))});
    steps.push_back({allocate(sums)});
    append(steps, plan_reduction(builder_, {sums, index, axes, Reduction{{depth().back()}, kAdd, term, total}, value},
                                 threads_));
    return load(sums, index);
  }

  /// Scales each block's sum. The zero point and the offset count for as much as the block's left factors add up to.
  void scale_blocks(Product& product, const PrimExpr& left_scale, const Affine& right, Steps& steps) {
    const auto scaled = [](const PrimExpr& value, const PrimExpr& scale) { return scale ? value * scale : value; };
    Multiplication& how = product.multiplication.value();
    const DType dtype = how.product->dtype;
    how.block_sum = prim_var("block_sum", dtype);
    PrimExpr sum =
        scaled(cast(kFloat32, how.adder == kAddHalves ? sum_of_halves(how.block_sum) : how.block_sum), left_scale);
    if (right.zero && !right.offset && right.zero->kind == kConst) {
      sum = sum + left_sums(product, dtype, scaled(-right.zero, left_scale), steps);
    } else if (right.zero || right.offset) {
      const PrimExpr lefts = left_sums(product, dtype, left_scale, steps);
      if (right.zero) sum = sum - right.zero * lefts;
      if (right.offset) {
        how.scaled = scaled(sum, right.scale) + right.offset * lefts;
        return;
      }
    }
    how.scaled = scaled(sum, right.scale);
  }

  /// Both factors are codes in the same blocks, which are summed as integers.
  std::optional<Steps> with_dots(const PrimExpr& left, const PrimExpr& left_scale, const CodedFactor& given) {
    const bool is_small = given.bits < kByte;
    const DType bytes = is_small && builder_.target.dot_unit(kInt8, kInt8) ? kInt8 : kUInt8;
    Dot dot = choose_dot(builder_, kInt8, bytes, is_small);
    if (dot.widens && !is_small && threads_ == Threads::kAll && builder_.target.panel_width == 0) {
      if (const std::optional<Steps> steps = with_wide_dots(left, left_scale, given)) return steps;
    }
    // With enough registers, the scaled sums stay in them too.
    if (builder_.target.vector_registers > 16) dot.needs.for_each_sum = 2;
    if (is_small) dot.needs.spare += 2;
    const int bias = given.code->dtype == kInt8 && !is_small ? -INT8_MIN : 0;
    const std::optional<CodedFactor> right =
        pack(given, cast(kInt32, planes_.low) + bias, multiplication(kInt32, kInt32, {planes_.low_bits}), dot.needs);
    if (!right) return std::nullopt;
    const PrimExpr codes =
        from_planes([&](const PrimExpr& word, Packing packing) { return as_bytes(word, packing, depth().back().var); });
    // Half of a block's products go to each half of a word.
    const bool fits_halves = block_length() / 2 * ((1 << given.bits) - 1) * -INT8_MIN <= INT16_MAX;
    Multiplication& how = product_.multiplication.value();
    how.word = kWordBytes;
    if (dot.kind == kDotPairs && fits_halves && builder_.choose.whether(true)) how.adder = kAddHalves;
    how.product = how.adder == kAddHalves ? dot.parts(how.left, codes) : dot(how.left, codes);
    return with_scaled_blocks(left, left_scale, *right, bias, {});
  }

  /// The same for codes of 8 bits, by way of int16.
  std::optional<Steps> with_wide_dots(PrimExpr left, const PrimExpr& left_scale, const CodedFactor& given) {
    Steps steps;
    const std::optional<WideDot> dot =
        widen_left(builder_, left, depth().back(), product_.stage.axes.back().extent, steps);
    const int bias = given.code->dtype == kInt8 ? 0 : INT8_MIN;
    const std::optional<CodedFactor> right =
        dot ? pack(given, cast(kInt32, given.code) + bias, dot->how, dot->needs) : std::nullopt;
    return right ? std::optional(with_scaled_blocks(left, left_scale, *right, bias, steps)) : std::nullopt;
  }

  /// The plan, after `steps`, once the panels hold the codes of `right` plus `bias`.
  Steps with_scaled_blocks(const PrimExpr& left, const PrimExpr& left_scale, const CodedFactor& right, int bias,
                           Steps steps) {
    Affine affine = as_affine(right).value();
    affine.zero = affine.zero ? affine.zero + bias : prim_const(kFloat32, bias);
    if (affine.zero->kind == kConst && affine.zero->value.is_zero()) affine.zero = {};
    product_.roles.left = left;
    scale_blocks(product_, left_scale, affine, steps);
    return concatenated(steps, plan_product(builder_, product_, threads_));
  }

  std::optional<Steps> with_floats(const CodedFactor& given, bool in_words, bool is_affine) {
    const DType dtype = product_.roles.left->dtype;
    const DType narrow =
        given.bits < kByte ? kUInt8 : (given.bits < given.code->dtype.bits ? kUInt16 : given.code->dtype);
    const Multiplication how = multiplication(dtype, in_words ? kInt32 : narrow, {in_words ? planes_.low_bits : 0});
    const std::optional<CodedFactor> right = pack(given, cast(narrow, planes_.low), how, {});
    if (!right) return std::nullopt;
    const PrimExpr code = cast(given.hole->dtype, from_planes([&](const PrimExpr& word, Packing packing) {
                                 return packing.code_in(word, depth().back().var);
                               }));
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
            in_words && !high_word_ ? times_code(how, depth().back().var) : how.left * cast(dtype, code);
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
  Planes planes_;
  /// Null unless there is a high plane.
  PrimExpr high_word_;
};

}  // namespace

std::optional<Steps> plan_coded_product(PlanBuilder& builder, const Stage& stage, const Contraction& roles,
                                        Threads threads) {
  return CodedPlanner(builder, stage, roles, threads).plan();
}

bool has_narrow_weights(const PlanBuilder& builder, const Contraction& roles) {
  return builder.buffers.reads_only_constants(roles.right) && any_node(roles.right, [&](const PrimExpr& e) {
           return e->kind == kLoad && e->dtype.bits <= 16 && e->dtype.bits < roles.right->dtype.bits;
         });
}

}  // namespace relaxc
