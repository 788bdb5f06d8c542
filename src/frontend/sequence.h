#pragma once

#include <optional>

#include "frontend/term.h"

namespace relaxc::frontend {

/// A sequence of tensors. While its length is known it is *listed*, as a tuple of them, and costs nothing. One that is
/// the slices of a tensor is *stacked* until it changes, and its items keep their shape. Any other is *packed* into two
/// tensors: all the elements end to end, and a row of extents for each item.
class Sequence {
 public:
  /// `value` is a tuple of tensors, or a tuple that holds only a tuple: of the stack, or of the pair of packed ones.
  Sequence(GraphBuilder& graph, Expr value);
  static Sequence of(GraphBuilder& graph, Exprs items) { return {graph, make_tuple(std::move(items))}; }
  static Sequence packed(GraphBuilder& graph, const Expr& elements, const Expr& shapes) {
    return of(graph, {make_tuple({elements, shapes})});
  }
  /// The slices of `stack` along its first axis.
  static Sequence stacked(GraphBuilder& graph, const Expr& stack) { return of(graph, {make_tuple({stack})}); }
  /// Packed, and without items so far. Only the dtype and the rank of `item` count.
  static Sequence empty(GraphBuilder& graph, const Form& item);

  operator const Expr&() const { return value_; }
  std::optional<Exprs> listed() const;
  std::optional<Term> stack() const;
  /// The elements and the extents. There must be an item, or have been one, and all must have one rank.
  std::pair<Term, Term> pack() const;
  /// With every extent open.
  Form item_form() const;
  PrimExpr length() const;
  /// `index` must be in range.
  Term at(const PrimExpr& index) const;
  /// With `items` in place of those from `begin` up to `end`.
  Sequence spliced(const PrimExpr& begin, const PrimExpr& end, const Exprs& items) const;

 private:
  GraphBuilder* graph_;
  Expr value_;
};

}  // namespace relaxc::frontend
