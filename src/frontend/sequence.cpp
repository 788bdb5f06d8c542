#include "frontend/sequence.h"

#include "frontend/codes.h"
#include "ops/common.h"

namespace relaxc::frontend {
namespace {

/// Where the item `index` starts among the packed elements.
PrimExpr offset_of(const Term& shapes, const PrimExpr& index) {
  return shapes.slice(0, 0, index).reduce("prod", {1}).op("sum").as_extent();
}

}  // namespace

Sequence::Sequence(GraphBuilder& graph, Expr value) : graph_(&graph), value_(std::move(value)) {
  if (is_tensor(value_))
    throw Error(codes::kInvalidModel, {}, "{} must be a sequence, but is a tensor", describe(value_));
}

Sequence Sequence::empty(GraphBuilder& graph, const Form& item) {
  const Term elements = Term::scalar(graph, 0, item.dtype).broadcast_to({0});
  return packed(graph, elements, Term::scalar(graph, 0).broadcast_to({0, item.shape.size()}));
}

std::optional<Exprs> Sequence::listed() const {
  const Exprs& fields = value_->to<TupleNode>().fields;
  return fields.empty() || is_tensor(fields[0]) ? std::optional(fields) : std::nullopt;
}

std::optional<Term> Sequence::stack() const {
  if (listed()) return std::nullopt;
  const Exprs& tensors = value_->to<TupleNode>().fields[0]->to<TupleNode>().fields;
  return tensors.size() == 1 ? std::optional(Term(*graph_, tensors[0])) : std::nullopt;
}

std::pair<Term, Term> Sequence::pack() const {
  if (const std::optional<Term> all = stack()) {
    const Term shape(*graph_, graph_->vector_of(subrange(all->shape(), 1)));
    return {all->flat(), shape.broadcast_to({all->extent(0), all->rank() - 1})};
  }
  const std::optional<Exprs> items = listed();
  if (!items) {
    const Exprs& pair = value_->to<TupleNode>().fields[0]->to<TupleNode>().fields;
    return {{*graph_, pair[0]}, {*graph_, pair[1]}};
  }
  if (items->empty()) throw Error(codes::kInvalidModel, {}, "the sequence is empty");
  Exprs elements;
  Exprs shapes;
  for (const Expr& item : *items) {
    if (rank_of(item) != rank_of(items->front()))
      throw Error(codes::kUnsupported, {}, "the items of a sequence that is used at run time must have one rank");
    elements.push_back(Term(*graph_, item).flat());
    shapes.push_back(Term(*graph_, graph_->vector_of(shape_of(item))).unsqueeze(0));
  }
  return {concatenation(*graph_, elements, 0), concatenation(*graph_, shapes, 0)};
}

Form Sequence::item_form() const {
  if (const std::optional<Term> all = stack()) return {all->dtype(), PrimExprs(all->rank() - 1)};
  const auto [elements, shapes] = pack();
  if (const std::optional<int64_t> rank = shapes.extent(1).as_int()) return {elements.dtype(), PrimExprs(*rank)};
  throw Error(codes::kUnknownShape, {}, "the rank of the items of a sequence depends on a branch");
}

PrimExpr Sequence::length() const {
  const std::optional<Exprs> items = listed();
  return items ? PrimExpr(std::ssize(*items)) : (stack() ? *stack() : pack().second).extent(0);
}

Term Sequence::at(const PrimExpr& index) const {
  if (const std::optional<Term> all = stack()) return all->at(0, index);
  const std::optional<Exprs> items = listed();
  if (const std::optional<int64_t> known = index.as_int(); items && known) return {*graph_, items->at(*known)};
  const auto [elements, shapes] = pack();
  const PrimExprs shape = graph_->extents_in(shapes.at(0, index));
  const PrimExpr begin = offset_of(shapes, index);
  return elements.slice(0, begin, begin + product(shape)).reshape(shape);
}

Sequence Sequence::spliced(const PrimExpr& begin, const PrimExpr& end, const Exprs& items) const {
  const std::optional<Extents> bounds = constant_extents({begin, end});
  if (std::optional<Exprs> all = listed(); all && bounds) {
    all->insert(all->erase(all->begin() + (*bounds)[0], all->begin() + (*bounds)[1]), items.begin(), items.end());
    return of(*graph_, *all);
  }
  const auto [elements, shapes] = pack();
  const auto splice = [&](const Term& old, const PrimExpr& from, const PrimExpr& to, const Expr& added) {
    Exprs parts = {old.slice(0, 0, from)};
    if (added) parts.push_back(added);
    if (!same_tree(to, old.extent(0))) parts.push_back(old.slice(0, to, old.extent(0)));
    return concatenation(*graph_, parts, 0);
  };
  const auto offset = [&](const PrimExpr& index) {
    return same_tree(index, length()) ? elements.extent(0) : offset_of(shapes, index);
  };
  std::pair<Expr, Expr> added;
  if (!items.empty()) added = of(*graph_, items).pack();
  return packed(*graph_, splice(elements, offset(begin), offset(end), added.first),
                splice(shapes, begin, end, added.second));
}

}  // namespace relaxc::frontend
