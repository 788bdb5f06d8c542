#pragma once

#include <limits>
#include <optional>

#include "onnx/node_context.h"

// What the operators of attention share. They come out as `softmax(query * key * scale + bias) * value`, on
// [batch, heads, sequence, width], which is the form that the compiler recognises.

namespace relaxc::onnx {

inline constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// From [batch, sequence, heads * width], and back.
Term split_heads(const Term& x, const PrimExpr& heads);
Term merge_heads(const Term& x);

/// The products of queries and keys, times `scale` or else over the root of the width. Keys may have fewer heads.
Term scaled_products(const Term& query, const Term& key, std::optional<double> scale);
/// `scores` kept between `-cap` and `cap`, if that is positive.
Term soft_capped(const Term& scores, double cap);
Term mixed_values(const Term& weights, const Term& value);

/// What is added to the scores. It has only the axes that its parts need.
class Bias {
 public:
  explicit Bias(const Term& scores) : scores_(scores) {}

  void add(const Term& part);
  void hide_unless(const Term& is_seen, double hidden = kHidden) { add(scores_.like(0).where(is_seen, hidden)); }
  /// The position of each key, and of each query as a column.
  Term keys() const { return Term::iota(scores_.graph(), scores_.extent(3)); }
  Term queries() const { return Term::iota(scores_.graph(), scores_.extent(2)).along(0, 2); }

  /// Missing if nothing is added.
  const std::optional<Term>& sum() const { return sum_; }
  Term applied() const { return sum_ ? scores_ + *sum_ : scores_; }
  /// `rows`, with zeros for each query that sees no key.
  Term cleared(const Term& rows) const;

 private:
  Term scores_;
  std::optional<Term> sum_;
};

/// `positions`, checked to be rows of `table`, and to be [batch or 1, sequence] for `x`, which is by heads.
Term checked_positions(const Term& positions, const Term& table, const Term& x);
/// Turns pairs of the first `width` elements of each head by the angles whose cosines and sines are given as
/// [batch or 1, sequence, at least width / 2].
Term rotated(const Term& x, const Term& cosines, const Term& sines, const PrimExpr& width, bool is_interleaved);

}  // namespace relaxc::onnx
