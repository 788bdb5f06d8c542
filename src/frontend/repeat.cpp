#include "frontend/repeat.h"

#include "frontend/codes.h"
#include "frontend/term.h"
#include "ops/common.h"

namespace relaxc::frontend {
namespace {

using LoopBody = FunctionRef<Step(const PrimExpr&, const Exprs&)>;

/// A sum that starts from a scalar takes one step to reach its rank, and what follows from it another.
constexpr int kMostPeeled = 2;

/// Makes the body of a `builtin.scan`.
class Repetition {
 public:
  /// Thrown if a step gives state of another rank than it was given.
  struct RankChanges {
    Error error;
    /// Of the step's pieces, with no elements.
    std::vector<Form> pieces;
  };

  Repetition(GraphBuilder& graph, PrimExpr limit, const Exprs& state, LoopBody body)
      : graph_(graph),
        limit_(std::move(limit)),
        state_count_(std::ssize(state)),
        forms_(mapped(state, [](const Expr& x) { return Form{dtype_of(x), shape_of(x)}; })) {
    while (!step_) try_step(body);
  }

  Exprs run(const Exprs& state) {
    const Exprs args = {step_, make_shape({limit_}), make_tuple(state), make_tuple(empty_pieces()), make_tuple({})};
    Exprs results = graph_.unpack(call_op("builtin.scan", args, {{"conditional", has_condition_}}), forms_);
    for (size_t i = 0; i < piece_extents_.size(); ++i) {
      Expr& joined = results[state_count_ + i];
      if (piece_extents_[i] && !has_condition_)
        joined =
            graph_.cast(joined, replaced(shape_of(joined), 0, graph_.analyzer().simplify(piece_extents_[i] * limit_)));
    }
    return results;
  }

 private:
  Vars parameters(const PrimVar& index) {
    Vars params = {make_var("position", shape_type(PrimExprs{index}))};
    for (int64_t i = 0; i < state_count_; ++i) params.push_back(make_var("state", graph_.instantiate(forms_[i])));
    return params;
  }

  /// Opens the extents of the state that `step` does not keep. Returns whether there were any.
  bool loosen(const Step& step) {
    const Exprs& next = step.state;
    bool has_changed = false;
    for (int64_t i = 0; i < state_count_; ++i) {
      Form& form = forms_[i];
      if (dtype_of(next[i]) != form.dtype || rank_of(next[i]) != std::ssize(form.shape)) {
        Error error(codes::kUnsupported, {}, "a value that the loop carries is {} of rank {}, but becomes {}",
                    form.dtype, form.shape.size(), next[i]->type);
        if (dtype_of(next[i]) != form.dtype) throw std::move(error);
        const auto emptied = [](const Expr& piece) { return Form{dtype_of(piece), PrimExprs(rank_of(piece), 0)}; };
        throw RankChanges{std::move(error), mapped(step.pieces, emptied)};
      }
      for (size_t axis = 0; axis < form.shape.size(); ++axis) {
        if (!form.shape[axis] || graph_.analyzer().can_prove_equal(form.shape[axis], shape_of(next[i])[axis])) continue;
        form.shape[axis] = {};
        has_changed = true;
      }
    }
    return has_changed;
  }

  void try_step(LoopBody body) {
    const PrimVar index = prim_var("index");
    const Vars params = parameters(index);
    Step step;
    const Function function = graph_.function(params, [&] {
      graph_.assume(index < limit_);
      step = body(index, {params.begin() + 1, params.end()});
      for (int64_t i = 0; i < state_count_; ++i)
        step.state[i] = graph_.with_rank(step.state[i], rank_of(params[i + 1]));
      Exprs results = concatenated(step.state, step.pieces);
      if (step.goes_on) results.push_back(step.goes_on);
      return results;
    });
    if (loosen(step)) return;
    for (const Expr& piece : step.pieces) {
      PrimExprs shape = mapped(shape_of(piece), [&](const PrimExpr& e) { return graph_.can_use(e) ? e : PrimExpr(); });
      piece_extents_.push_back(std::exchange(shape.at(0), {}));
      forms_.push_back({dtype_of(piece), shape});
    }
    has_condition_ = static_cast<bool>(step.goes_on);
    step_ = make_var("step", function->type);
    graph_.bind(step_, function);
  }

  Exprs empty_pieces() {
    Exprs pieces;
    for (size_t i = state_count_; i < state_count_ + piece_extents_.size(); ++i) {
      const PrimExprs shape =
          mapped(forms_[i].shape, [](const PrimExpr& known) { return known ? known : PrimExpr(0); });
      pieces.push_back(Term::scalar(graph_, 0, forms_[i].dtype).broadcast_to(shape));
    }
    return pieces;
  }

  GraphBuilder& graph_;
  PrimExpr limit_;
  int64_t state_count_;
  std::vector<Form> forms_;
  /// The first extent of each piece, or null if it varies.
  PrimExprs piece_extents_;
  bool has_condition_ = false;
  Var step_;
};

/// As `repeat`, but up to `peels` steps may go before the loop, until the ranks of the state have settled.
Exprs repeat_after_peeling(GraphBuilder& graph, const PrimExpr& limit, const Exprs& state, LoopBody body, int peels) {
  std::vector<Form> pieces;
  try {
    return Repetition(graph, limit, state, body).run(state);
  } catch (Repetition::RankChanges& change) {
    if (peels == 0) throw;
    pieces = std::move(change.pieces);
  }
  return graph.branch(limit > 0, [&](bool runs) {
    const auto nothing = [&](const Form& form) -> Expr {
      return Term::scalar(graph, 0, form.dtype).broadcast_to(form.shape);
    };
    if (!runs) return concatenated(state, mapped(pieces, nothing));
    graph.assume(limit > 0);
    const Step first = body(0, state);
    const auto finish = [&](bool goes_on) {
      if (!goes_on) return concatenated(first.state, first.pieces);
      const auto later = [&](const PrimExpr& index, const Exprs& carried) { return body(index + 1, carried); };
      Exprs results = repeat_after_peeling(graph, graph.named({limit - 1})[0], first.state, later, peels - 1);
      for (size_t i = 0; i < pieces.size(); ++i) {
        Expr& joined = results[state.size() + i];
        joined = Term(graph, first.pieces[i]).concat(joined, 0);
      }
      return results;
    };
    const auto unless_last = [&](bool goes_on) { return goes_on ? graph.branch(limit > 1, finish) : finish(false); };
    return first.goes_on ? graph.branch(first.goes_on, unless_last) : unless_last(true);
  });
}

}  // namespace

Exprs repeat(GraphBuilder& graph, const PrimExpr& limit, const Exprs& state, LoopBody body) {
  const auto one_step = [&](const PrimExpr& index, const Exprs& carried) {
    Step step;
    graph.in_step(index, [&] { step = body(index, carried); });
    return step;
  };
  try {
    return repeat_after_peeling(graph, limit, state, one_step, kMostPeeled);
  } catch (Repetition::RankChanges& change) {
    throw std::move(change.error);
  }
}

}  // namespace relaxc::frontend
