// ONNX operators that branch and loop.

#include "frontend/repeat.h"
#include "frontend/sequence.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

Exprs conditional(NodeContext& c) {
  const Graph& then_graph = c.subgraph("then_branch");
  const Graph& else_graph = c.subgraph("else_branch");
  return c.graph().branch(c.term(0).reshape({}), [&](bool holds) { return c.run(holds ? then_graph : else_graph); });
}

Term as_tensor(GraphBuilder& graph, const Expr& value) {
  if (!is_tensor(value)) throw Error(codes::kInvalidModel, {}, "the body gives a sequence in the place of a tensor");
  return {graph, value};
}

void require_outputs(const Graph& body, size_t least) {
  if (body.outputs.size() >= least) return;
  throw Error(codes::kInvalidModel, {}, "the body must have at least {}, but has {}", counted(least, "output"),
              body.outputs.size());
}

/// What a Loop carries, as the tensors that `repeat` takes: a sequence is its two packed ones.
class Carried {
 public:
  Carried(GraphBuilder& graph, const Exprs& initial) : graph_(graph), is_tensor_(mapped(initial, is_tensor)) {}

  Exprs tensors(std::span<const Expr> values) const {
    Exprs all;
    for (size_t i = 0; i < is_tensor_.size(); ++i) {
      if (is_tensor_[i]) {
        all.push_back(as_tensor(graph_, values[i]));
      } else {
        const auto [elements, shapes] = Sequence(graph_, values[i]).pack();
        append(all, Exprs{elements, shapes});
      }
    }
    return all;
  }

  /// Any further tensors follow as they are.
  Exprs values(const Exprs& tensors) const {
    Exprs all;
    auto next = tensors.begin();
    for (const bool is_plain : is_tensor_) {
      all.push_back(is_plain ? *next : Expr(Sequence::packed(graph_, next[0], next[1])));
      next += is_plain ? 1 : 2;
    }
    all.insert(all.end(), next, tensors.end());
    return all;
  }

 private:
  GraphBuilder& graph_;
  std::vector<bool> is_tensor_;
};

/// Gives each empty sequence among `carried` the dtype and the rank of what a step puts in it.
void settle_empty_sequences(GraphBuilder& graph, const PrimExpr& limit, Exprs& carried,
                            FunctionRef<Exprs(const PrimExpr&)> step) {
  const auto is_empty = [&](const Expr& value) { return !is_tensor(value) && value->to<TupleNode>().fields.empty(); };
  if (std::ranges::none_of(carried, is_empty)) return;
  std::vector<Form> items(carried.size(), {kFloat32, {}});
  const PrimVar index = prim_var("index");
  graph.function({make_var("position", shape_type({index}))}, [&] {
    graph.assume(index < limit);
    const Exprs results = step(index);
    for (size_t i = 0; i < carried.size(); ++i) {
      if (is_empty(carried[i]) && !is_empty(results[i + 1])) items[i] = Sequence(graph, results[i + 1]).item_form();
    }
    return Exprs();
  });
  for (size_t i = 0; i < carried.size(); ++i) {
    if (is_empty(carried[i])) carried[i] = Sequence::empty(graph, items[i]);
  }
}

/// The scalar `x` as input `i` of `body`, which may declare it to be a vector of one element.
Term as_declared(const Graph& body, size_t i, const Term& x) {
  const bool has_shape = i < body.inputs.size() && body.inputs[i].shape;
  return has_shape ? x.reshape(PrimExprs(body.inputs[i].shape->size(), 1)) : x;
}

bool is_true(GraphBuilder& graph, const Expr& condition) {
  const std::optional<PrimExprs> elements = graph.elements_of(condition);
  return elements && graph.analyzer().can_prove(elements->at(0));
}

Term truth(GraphBuilder& graph, const Expr& value) {
  const auto as_scalar = [&](const Exprs& given) -> Exprs { return {as_tensor(graph, given[0]).reshape({})}; };
  if (as_tensor(graph, value).dtype().is_bool()) return {graph, graph.in_each_case({value}, as_scalar)[0]};
  throw Error(codes::kDTypeMismatch, {}, "the condition must be bool, but is {}", value->type);
}

PrimExpr most_steps(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Term endless = Term::scalar(graph, kEndless);
  Term most = c.has_input(0) ? c.term(0).reshape({}).with("maximum", 0.0) : endless;
  if (const std::optional<PrimExprs> known = graph.elements_of(most); !known || known->at(0).as_int())
    most = most.with("minimum", endless);
  return (c.has_input(1) ? most.where(truth(graph, c.input(1)), 0.0) : most).as_extent();
}

Exprs run_loop(NodeContext& c, const Graph& body, const PrimExpr& limit, Exprs initial) {
  GraphBuilder& graph = c.graph();
  const auto run_body = [&](const PrimExpr& index, const Exprs& values) {
    const Term counter = as_declared(body, 0, Term::scalar(graph, index));
    // The body runs only while its condition holds.
    return c.run(body, concatenated({counter, as_declared(body, 1, Term::scalar(graph, 1, kBool))}, values));
  };
  settle_empty_sequences(graph, limit, initial, [&](const PrimExpr& index) { return run_body(index, initial); });
  const Carried carried(graph, initial);
  return carried.values(repeat(graph, limit, carried.tensors(initial), [&](const PrimExpr& i, const Exprs& state) {
    const Exprs results = run_body(i, carried.values(state));
    Step step{carried.tensors(std::span(results).subspan(1))};
    for (const Expr& output : std::span(results).subspan(1 + initial.size()))
      step.pieces.push_back(as_tensor(graph, output).unsqueeze(0));
    if (const Term goes_on = truth(graph, results[0]); !is_true(graph, goes_on)) step.goes_on = goes_on;
    return step;
  }));
}

Exprs loop(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Graph& body = c.subgraph("body");
  Exprs initial;
  for (size_t i = 2; i < c.input_count(); ++i) {
    if (!c.has_input(i)) throw Error(codes::kUnsupported, {}, "input {} is empty, so a loop cannot carry it", i);
    initial.push_back(c.value(i));
  }
  require_outputs(body, initial.size() + 1);
  const PrimExpr limit = most_steps(c);
  try {
    return run_loop(c, body, limit, initial);
  } catch (const Error& error) {
    // Shapes that do not fit the body are no fault of a loop that takes no step.
    constexpr Code kMisfits[] = {codes::kShapeMismatch, codes::kRankMismatch, codes::kInvalidAxis,
                                 codes::kIndexOutOfRange, codes::kInvalidArgument};
    const auto scans = std::span(body.outputs).subspan(1 + initial.size());
    if (!contains(kMisfits, error.code()) || std::ranges::count(scans, 0, &ValueInfo::data_type) > 0) throw;
    return graph.branch(limit > 0, [&](bool runs) {
      if (runs) throw Error(error.diagnostics());
      return concatenated(initial, mapped(scans, [&](const ValueInfo& scan) -> Expr {
                            PrimExprs shape = {0};
                            for (const Dimension& extent : scan.shape.value_or(std::vector<Dimension>()))
                              shape.emplace_back(std::max<int64_t>(extent.value.value_or(0), 0));
                            return Term::scalar(graph, 0, dtype_of(scan.data_type)).broadcast_to(shape);
                          }));
    });
  }
}

Ints per_scanned(NodeContext& c, std::string_view name, size_t count) {
  Ints values = c.get(name, Ints(count, 0));
  if (values.size() == count) return values;
  throw Error(codes::kInvalidModel, {}, "`{}` must have {}, but has {}", name, counted(count, "item"), values.size());
}

/// Scans the last of `inputs` along their first axis. Those before them are the state.
Exprs scanned(NodeContext& c, const Exprs& inputs, const Ints& directions) {
  GraphBuilder& graph = c.graph();
  const Graph& body = c.subgraph("body");
  const size_t state_count = inputs.size() - directions.size();
  require_outputs(body, state_count);
  const std::span<const Expr> sequences = std::span(inputs).subspan(state_count);
  const PrimExpr length = Term(graph, sequences[0]).extent(0);
  for (const Expr& x : sequences) graph.require_equal(Term(graph, x).extent(0), length);
  const Exprs initial(inputs.begin(), inputs.end() - std::ssize(directions));
  return repeat(graph, length, initial, [&](const PrimExpr& i, const Exprs& state) {
    Exprs args = state;
    for (size_t k = 0; k < sequences.size(); ++k)
      args.push_back(Term(graph, sequences[k]).at(0, directions[k] == 0 ? i : length - 1 - i));
    Step step;
    for (const Expr& result : c.run(body, args)) {
      const Term x = as_tensor(graph, result);
      step.state.size() < state_count ? step.state.push_back(x) : step.pieces.push_back(x.unsqueeze(0));
    }
    return step;
  });
}

size_t scan_input_count(NodeContext& c, size_t available) {
  const auto count = static_cast<size_t>(c.positive("num_scan_inputs"));
  if (count <= available) return count;
  throw Error(codes::kInvalidModel, {}, "`num_scan_inputs` is {}, but there are only {}", count, available);
}

Exprs scan(NodeContext& c) {
  Exprs inputs = c.inputs();
  const size_t count = scan_input_count(c, inputs.size());
  const size_t state_count = inputs.size() - count;
  const Ints input_axes = per_scanned(c, "scan_input_axes", count);
  for (size_t k = 0; k < count; ++k) {
    const Term x = c.term(state_count + k);
    inputs[state_count + k] = x.moved(axis_of(input_axes[k], x.rank()), 0);
  }
  Exprs results = scanned(c, inputs, per_scanned(c, "scan_input_directions", count));
  const Ints axes = per_scanned(c, "scan_output_axes", results.size() - state_count);
  const Ints directions = per_scanned(c, "scan_output_directions", axes.size());
  for (size_t k = 0; k < axes.size(); ++k) {
    const Term y(c.graph(), results[state_count + k]);
    results[state_count + k] =
        (directions[k] == 0 ? y : y.op("flip", {{"axis", 0}})).moved(0, axis_of(axes[k], y.rank()));
  }
  return results;
}

/// In opset 8 everything has a batch axis first, and the first input is for the lengths of the sequences.
Exprs batched_scan(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  std::vector<Term> inputs = {c.term(1)};
  for (size_t i = 2; i < c.input_count(); ++i) inputs.push_back(c.term(i));
  const Ints directions = per_scanned(c, "directions", scan_input_count(c, inputs.size()));
  const size_t state_count = inputs.size() - directions.size();
  return repeat(graph, inputs[0].extent(0), {}, [&](const PrimExpr& row, const Exprs&) {
    const PrimExpr longest = inputs.back().extent(1);
    const PrimExpr length = c.has_input(0) ? c.term(0).at(0, row).as_extent() : longest;
    Exprs rows;
    for (const Term& x : inputs)
      rows.push_back(rows.size() < state_count ? x.at(0, row) : x.at(0, row).slice(0, 0, length));
    Step step;
    for (const Expr& result : scanned(c, rows, directions)) {
      Term y(graph, result);
      const PrimExprs none(y.rank(), 0);
      if (step.pieces.size() >= state_count) y = y.pad(none, replaced(none, 0, longest - length), y.like(0));
      step.pieces.push_back(y.unsqueeze(0));
    }
    return step;
  });
}

}  // namespace

std::span<const Translator> control_translators() {
  static const Translator translators[] = {
      with_control_flow("If", 1, conditional),
      with_control_flow("Loop", 1, loop),
      with_control_flow("Scan", 8, batched_scan),
      with_control_flow("Scan", 9, scan),
  };
  return translators;
}

}  // namespace relaxc::onnx
