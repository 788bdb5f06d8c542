// The part of `GraphBuilder` that branches, and joins what the arms give.
//
// Arms may disagree on a rank, as around the `Squeeze` that PyTorch puts under an `If`. The result is then a tensor of
// unknown rank with a list of *cases*, and whatever uses it is built once for each. A case that does not suit the user
// becomes an error at run time, so the doubt ends at the first operator that takes only one rank.

#include <map>

#include "frontend/codes.h"
#include "frontend/graph_builder.h"
#include "frontend/sequence.h"
#include "ops/common.h"

namespace relaxc::frontend {
namespace {

/// The first tensor in `values`, or in a tuple among them, that passes `test`.
Expr find_tensor(const Exprs& values, FunctionRef<bool(const Expr&)> test) {
  for (const Expr& value : values) {
    if (!value) continue;
    const auto* tuple = value->as<TupleNode>();
    if (Expr found = tuple ? find_tensor(tuple->fields, test) : (test(value) ? value : Expr())) return found;
  }
  return {};
}

Exprs with_replaced(const Exprs& values, const Expr& tensor, const Expr& replacement) {
  return mapped(values, [&](const Expr& value) -> Expr {
    const auto* tuple = value ? value->as<TupleNode>() : nullptr;
    return tuple ? make_tuple(with_replaced(tuple->fields, tensor, replacement))
                 : (value == tensor ? replacement : value);
  });
}

bool has_open_rank(const Expr& value) { return is_tensor(value) && !extents_of(value->type); }

/// Whether `error` is about the compiler's own bounds, or may go away once more extents are known.
bool must_be_raised_now(const Error& error) {
  return error.code() == codes::kLimit || error.code() == codes::kUnknownShape;
}

}  // namespace

Exprs GraphBuilder::branch(const Expr& condition, FunctionRef<Exprs(bool)> arm) {
  if (!dtype_of(condition).is_bool())
    throw Error(codes::kDTypeMismatch, {}, "the condition must be bool, but is {}", condition->type);
  if (const std::optional<PrimExprs> elements = elements_of(condition)) {
    if (analyzer_.can_prove(elements->at(0))) return arm(true);
    if (analyzer_.can_prove(logical_not(elements->at(0)))) return arm(false);
  }
  return emit_if(condition, arm);
}

Exprs GraphBuilder::branch(const PrimExpr& condition, FunctionRef<Exprs(bool)> arm) {
  if (analyzer_.can_prove(condition)) return arm(true);
  if (analyzer_.can_prove(logical_not(condition))) return arm(false);
  return emit_if(make_prim_value(condition), arm);
}

GraphBuilder::Arm GraphBuilder::build_arm(FunctionRef<Exprs()> body) {
  Arm arm;
  arm.sequence = nested({}, [&] { return arm.results = body(); });
  return arm;
}

Exprs GraphBuilder::emit_if(const Expr& condition, FunctionRef<Exprs(bool)> arm) {
  if (builder_.in_dataflow())
    throw Error(codes::kUnknownShape, {}, "the rank of the result depends on extents that are not known");
  Arm arms[2];
  std::optional<Error> failure;
  for (const int side : {0, 1}) {
    try {
      arms[side] = build_arm([&] { return arm(side == 0); });
    } catch (Error& error) {
      if (must_be_raised_now(error)) throw;
      if (failure) throw Error(failure->diagnostics());
      failure = error.locate(builder_.span());
    }
  }
  auto& [first, second] = arms;
  if (failure) {
    const Arm& sound = first.sequence ? first : second;
    const Expr failing = nested({}, [&] {
      set_origin(failure->diagnostics().front().span, name_);
      return mapped(sound.results, [&](const Expr& result) { return failing_like(result, *failure); });
    });
    (first.sequence ? second : first) = {failing, sound.results};
  } else if (first.results.size() != second.results.size()) {
    throw Error(codes::kInvalidModel, {}, "the branches have {} and {} outputs", first.results.size(),
                second.results.size());
  } else {
    // An empty sequence can only be packed like one that has been.
    for (const int side : {0, 1, 0}) pack_unequal_sequences(arms[side], arms[1 - side]);
  }
  const Expr chosen = make_if(condition, first.sequence, second.sequence, builder_.span());
  return either(chosen, make_tuple(first.results), make_tuple(second.results))->to<TupleNode>().fields;
}

Expr GraphBuilder::failing_like(const Expr& value, const Error& error) {
  if (const auto* tuple = value->as<TupleNode>())
    return make_tuple(mapped(tuple->fields, [&](const Expr& field) { return failing_like(field, error); }));
  const Form form = cases_of(value).front().form;
  KernelBuilder k;
  const Buffer nothing = k.scratch("nothing", form.dtype, PrimExprs(form.shape.size(), 0));
  k.emit({evaluate(checked(prim_bool(false), 0, error.code(), error.diagnostics().front().message))});
  return run(k, "fail", {nothing})[0];
}

void GraphBuilder::pack_unequal_sequences(Arm& arm, const Arm& other) {
  const auto needs_packing = [&](int i) {
    if (is_tensor(arm.results[i]) || is_tensor(other.results[i])) return false;
    if (Sequence(*this, arm.results[i]).stack()) return true;
    const std::optional<Exprs> own = Sequence(*this, arm.results[i]).listed();
    const std::optional<Exprs> theirs = Sequence(*this, other.results[i]).listed();
    return own && (!theirs || (!own->empty() && own->size() != theirs->size()));
  };
  const std::vector<int> positions = all_axes(static_cast<int>(arm.results.size()));
  if (std::ranges::none_of(positions, needs_packing)) return;
  arm = build_arm([&] {
    for (const BindingBlock& block : arm.sequence->to<SeqNode>().blocks) {
      for (const Binding& binding : block.bindings) builder_.append(binding);
    }
    return mapped(positions, [&](int i) -> Expr {
      if (!needs_packing(i)) return arm.results[i];
      const Sequence own(*this, arm.results[i]);
      if (own.listed() && own.length().is_int(0))
        return Sequence::empty(*this, Sequence(*this, other.results[i]).item_form());
      const auto [elements, shapes] = own.pack();
      return Sequence::packed(*this, elements, shapes);
    });
  });
}

std::vector<GraphBuilder::Case> GraphBuilder::cases_of(const Expr& tensor) const {
  const std::vector<Case>* listed = find_in(cases_, tensor);
  std::vector<Case> cases =
      listed ? *listed : std::vector{Case{{dtype_of(tensor), shape_of(tensor)}, elements_of(tensor)}};
  const auto is_usable = [&](const PrimExpr& expr) { return expr && can_use(expr); };
  for (Case& each : cases) {
    for (PrimExpr& extent : each.form.shape) extent = is_usable(extent) ? extent : PrimExpr();
    if (each.elements && !std::ranges::all_of(*each.elements, is_usable)) each.elements.reset();
  }
  return cases;
}

Expr GraphBuilder::either(const Expr& value, const Expr& first, const Expr& second) {
  const Var bound = builder_.emit(value, name_);
  const auto* these = first->as<TupleNode>();
  const auto* those = second->as<TupleNode>();
  if (these && those) {
    return make_tuple(mapped(all_axes(static_cast<int>(these->fields.size())), [&](int i) {
      return either(make_tuple_item(bound, i), these->fields[i], those->fields[i]);
    }));
  }
  if (these || those || dtype_of(first) != dtype_of(second)) {
    throw Error(codes::kInvalidModel, {}, "an output must have one type, but is {} or {}", first->type, second->type);
  }

  // A computed shape has to keep its length, since that is the rank of what is made with it.
  const std::vector<Case> all = concatenated(cases_of(first), cases_of(second));
  const bool is_shape =
      dtype_of(first) == kInt64 && std::ranges::all_of(all, [](const Case& each) {
        return each.form.shape.size() == 1 && each.form.shape[0].as_int().value_or(INT64_MAX) <= kMaxRank;
      });
  std::vector<Case> cases;
  for (const Case& each : all) {
    const PrimExprs& shape = each.form.shape;
    const auto like = std::ranges::find_if(cases, [&](const Case& known) {
      return is_shape ? same_trees(known.form.shape, shape) : known.form.shape.size() == shape.size();
    });
    if (like == cases.end()) {
      cases.push_back(each);
      continue;
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      PrimExpr& extent = like->form.shape[axis];
      if (extent && shape[axis] && same_tree(extent, shape[axis])) continue;
      extent = {};
      like->elements.reset();
    }
    if (like->elements && !(each.elements && same_trees(*like->elements, *each.elements))) like->elements.reset();
  }
  if (cases.size() == 1) return in_case(bound, cases[0]);
  Expr open = is_shape ? in_case(bound, {{kInt64, {PrimExpr()}}}) : Expr(bound);
  cases_[open] = std::move(cases);
  return open;
}

Expr GraphBuilder::in_case(const Expr& tensor, const Case& which) {
  return follow(builder_.match_cast(tensor, instantiate(which.form), name_), which.elements);
}

PrimExpr GraphBuilder::is_in_case(const Expr& tensor, const Case& which) {
  if (const std::optional<PrimExprs> shape = extents_of(tensor->type)) return eq(shape->at(0), which.form.shape[0]);
  const PrimVar rank = prim_var("rank", kInt32);
  builder_.match_cast(call_op("inspect.tensor_ndim", {tensor}), prim_type(rank), "rank");
  return eq(rank, which.form.shape.size());
}

Exprs GraphBuilder::in_each_case(const Exprs& values, FunctionRef<Exprs(const Exprs&)> body) {
  const Expr open = find_tensor(values, [&](const Expr& tensor) { return cases_.contains(tensor); });
  if (!open) return body(values);
  if (const Expr* settled = find_in(known_.settled, open))
    return in_each_case(with_replaced(values, open, *settled), body);

  if (const Origin* origin = find_in(origins_, open)) {
    return in_each_case({origin->tensor}, [&](const Exprs& source) {
      const int* rank = find_in(origin->ranks, rank_of(source[0]));
      if (!rank)
        throw Error(codes::kRankMismatch, {}, "{} cannot have rank {}", describe(source[0]), rank_of(source[0]));
      known_.settled[open] = with_rank(open, *rank);
      return in_each_case(values, body);
    });
  }

  const std::vector<Case> cases = cases_of(open);
  // What each case gave, if it did not fail.
  std::map<size_t, Exprs> sound;
  const auto build = [&](size_t i) {
    const Expr tensor = known_.settled[open] = in_case(open, cases[i]);
    Exprs results = in_each_case(with_replaced(values, open, tensor), body);
    return sound[i] = std::move(results);
  };
  const auto from = [&](const auto& self, size_t i) -> Exprs {
    if (i + 1 == cases.size()) return build(i);
    return emit_if(make_prim_value(is_in_case(open, cases[i])),
                   [&](bool holds) { return holds ? build(i) : self(self, i + 1); });
  };
  Exprs results = from(from, 0);
  if (sound.size() == 1) known_.settled[open] = in_case(open, cases[sound.begin()->first]);
  for (size_t k = 0; k < results.size(); ++k) {
    if (!has_open_rank(open) || !has_open_rank(results[k])) continue;
    Origin origin{open, {}};
    for (const auto& [i, made] : sound) {
      if (!has_open_rank(made[k])) origin.ranks[static_cast<int>(cases[i].form.shape.size())] = rank_of(made[k]);
    }
    if (origin.ranks.size() == sound.size()) origins_[results[k]] = std::move(origin);
  }
  return results;
}

Expr GraphBuilder::with_rank(const Expr& tensor, int rank) {
  if (!has_open_rank(tensor)) return tensor;
  for (const Case& each : cases_of(tensor)) {
    if (std::ssize(each.form.shape) == rank) return in_case(tensor, each);
  }
  return tensor;
}

}  // namespace relaxc::frontend
