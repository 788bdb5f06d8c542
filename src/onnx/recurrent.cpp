// ONNX operators that carry a state from one token to the next.

#include "frontend/checks.h"
#include "frontend/repeat.h"
#include "onnx/quantized.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

using Activation = std::function<Term(const Term&)>;
using Terms = std::vector<Term>;
/// The product of a tensor with the columns of some weights, from one up to another.
using Projection = std::function<Term(const Term&, const PrimExpr& begin, const PrimExpr& end)>;

/// Input `i`, which is [directions, width, depth].
Projection float_weights(NodeContext& c, size_t i, int direction, const PrimExprs& shape) {
  c.graph().cast(c.input(i), shape);
  return
      [weights = c.term(i).at(0, direction).widened().permute({1, 0})](
          const Term& x, const PrimExpr& begin, const PrimExpr& end) { return x.matmul(weights.slice(1, begin, end)); };
}

/// The same as codes, which are stored transposed. What they multiply is quantised first, as a whole.
Projection quantized_weights(NodeContext& c, size_t i, int direction, const PrimExprs& shape) {
  c.graph().cast(c.input(i), {shape[0], shape[2], shape[1]});
  const auto own = [&](size_t input) {
    c.graph().require_equal(c.term(input).extent(0), shape[0]);
    return c.term(input).at(0, direction);
  };
  const Quantized weights{own(i), squeezed_if_single(own(6 + 2 * i)), squeezed_if_single(own(7 + 2 * i))};
  return [weights](const Term& x, const PrimExpr& begin, const PrimExpr& end) {
    const Quantized codes = Quantized::dynamically(x);
    return real_product(codes, weights.columns(begin, end));
  };
}

/// One direction of an RNN, a GRU or an LSTM.
struct Cell {
  /// The columns of the gate `i`, for `count` gates.
  Term gate(const Term& all, int i, int count = 1) const {
    return all.slice(all.rank() - 1, hidden * i, hidden * (i + count));
  }
  /// The product of `h` with the recurrent weights of those gates.
  Term recurrence(const Term& h, int i, int count) const { return weights(h, hidden * i, hidden * (i + count)); }
  Term activate(size_t which, const Term& x) const {
    return activations[which](clip ? x.with("maximum", -*clip).with("minimum", *clip) : x);
  }

  NodeContext& c;
  int direction;
  PrimExpr hidden;
  std::span<const Activation> activations;
  std::optional<double> clip;
  Projection weights;
  Term recurrent_bias;
};

/// From the products of one token with the weights, and the states, to the next states. The first is the output.
using CellStep = Terms (*)(const Cell&, const Term& x, const Terms& states);

Terms rnn_step(const Cell& cell, const Term& x, const Terms& states) {
  return {cell.activate(0, cell.recurrence(states[0], 0, 1) + cell.recurrent_bias + x)};
}

Terms gru_step(const Cell& cell, const Term& x, const Terms& states) {
  const Term& h = states[0];
  // If the reset comes after the product, one product serves all three gates.
  const int count = cell.c.flag("linear_before_reset") ? 3 : 2;
  const Term all = cell.recurrence(h, 0, count) + cell.gate(cell.recurrent_bias, 0, count);
  const Term update = cell.activate(0, cell.gate(all, 0) + cell.gate(x, 0));
  const Term reset = cell.activate(0, cell.gate(all, 1) + cell.gate(x, 1));
  const Term recalled =
      count == 3 ? cell.gate(all, 2) * reset : cell.recurrence(reset * h, 2, 1) + cell.gate(cell.recurrent_bias, 2);
  return {(h.like(1) - update) * cell.activate(1, cell.gate(x, 2) + recalled) + update * h};
}

Terms lstm_step(const Cell& cell, const Term& x, const Terms& states) {
  NodeContext& c = cell.c;
  const Term all = cell.recurrence(states[0], 0, 4) + cell.recurrent_bias + x;
  const auto gate = [&](int i, const Term& memory) {
    if (!c.has_input(7)) return cell.activate(0, cell.gate(all, i));
    return cell.activate(0, cell.gate(all, i) + cell.gate(c.term(7).at(0, cell.direction).widened(), i) * memory);
  };
  const Term input = gate(0, states[1]);
  const Term forget = c.flag("input_forget") ? input.like(1) - input : gate(2, states[1]);
  const Term memory = forget * states[1] + input * cell.activate(1, cell.gate(all, 3));
  return {gate(1, memory) * cell.activations[2](memory), memory};
}

struct CellKind {
  int gates;
  int states;
  std::vector<std::string> activations;
  CellStep step;
  bool is_quantized = false;
};

/// The last states, and then the outputs as [time, batch, hidden]. `x` is [time, batch, width].
Terms run_direction(const Cell& cell, const CellKind& kind, const Term& x, const Exprs& initial, bool is_reversed) {
  NodeContext& c = cell.c;
  GraphBuilder& graph = c.graph();
  const auto as_terms = [&](const Exprs& all) { return mapped(all, [&](const Expr& e) { return Term(graph, e); }); };
  const PrimExpr length = x.extent(0);
  std::optional<Term> lengths;
  if (c.has_input(4)) {
    const Term given(graph, graph.cast(c.input(4), {x.extent(1)}));
    lengths = checked_between(given, 0, length, "sequence_lens").along(0, 2);
  }
  Terms results = as_terms(repeat(graph, length, initial, [&](const PrimExpr& i, const Exprs& old) {
    const PrimExpr time = is_reversed ? length - 1 - i : i;
    Terms next = kind.step(cell, x.at(0, time), as_terms(old));
    Term output = next[0];
    if (lengths) {
      const Term is_live = Term::scalar(graph, time).with("less", *lengths);
      output = output.where(is_live, 0.0);
      for (size_t k = 0; k < old.size(); ++k) next[k] = next[k].where(is_live, old[k]);
    }
    return Step{{next.begin(), next.end()}, {output.unsqueeze(0)}};
  }));
  if (is_reversed) results.back() = results.back().op("flip", {{"axis", 0}});
  // An empty sequence leaves zeros, not its initial state.
  for (int k = 0; k < kind.states && lengths; ++k) results[k] = results[k].where(lengths->with("greater", 0.0), 0.0);
  return results;
}

std::vector<Activation> activations_of(NodeContext& c, const CellKind& kind, int directions) {
  const auto defaults = directions == 1 ? kind.activations : concatenated(kind.activations, kind.activations);
  const auto names = c.get("activations", defaults);
  if (names.size() < defaults.size())
    throw Error(codes::kInvalidModel, {}, "`activations` must have {} names, but has {}", defaults.size(),
                names.size());
  const auto all_alphas = c.get<std::vector<double>>("activation_alpha", {});
  const auto all_betas = c.get<std::vector<double>>("activation_beta", {});
  std::span<const double> alphas = all_alphas;
  std::span<const double> betas = all_betas;
  return mapped(names, [&](const std::string& name) { return activation_named(name, alphas, betas); });
}

Exprs recurrent(NodeContext& c, const CellKind& kind) {
  GraphBuilder& graph = c.graph();
  const std::string way = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == "bidirectional" ? 2 : 1;
  const bool is_batch_first = c.flag("layout");
  const auto time_first = [&](const Term& t) { return is_batch_first ? t.permute({1, 0, 2}) : t; };
  const Term x = time_first(c.term(0)).widened();
  const PrimExpr hidden = c.find<int64_t>("hidden_size") ? PrimExpr(c.positive("hidden_size"))
                                                         : c.term(2).extent(kind.is_quantized ? 1 : 2);
  const PrimExpr width = hidden * kind.gates;
  const PrimExprs state_shape = {x.extent(1), hidden};
  const std::vector<Activation> activations = activations_of(c, kind, directions);
  const auto weights = kind.is_quantized ? quantized_weights : float_weights;

  std::vector<Exprs> outputs(1 + kind.states);
  for (int d = 0; d < directions; ++d) {
    const Term biases =
        c.has_input(3) ? c.term(3).at(0, d).widened().reshape({2, width}) : x.like(0).broadcast_to({2, width});
    const size_t count = kind.activations.size();
    const Cell cell{c,
                    d,
                    hidden,
                    std::span(activations).subspan(d * count, count),
                    c.find<double>("clip"),
                    weights(c, 2, d, {directions, width, hidden}),
                    biases.at(0, 1)};
    Exprs initial;
    for (size_t i = 5; std::ssize(initial) < kind.states; ++i) {
      initial.push_back(c.has_input(i) ? graph.cast(time_first(c.term(i)).at(0, d).widened(), state_shape)
                                       : Expr(x.like(0).broadcast_to(state_shape)));
    }
    const Term products = weights(c, 1, d, {directions, width, x.extent(2)})(x, 0, width) + biases.at(0, 0);
    const Terms results = run_direction(cell, kind, products, initial, way == "reverse" || d == 1);
    outputs[0].push_back(results.back().unsqueeze(1));
    for (int k = 0; k < kind.states; ++k) outputs[1 + k].push_back(results[k].unsqueeze(0));
  }
  const DType dtype = c.term(0).dtype();
  const Term y = concatenation(graph, outputs[0], 1).astype(dtype);
  Exprs results = {is_batch_first ? y.moved(2, 0) : y};
  for (int k = 0; k < kind.states; ++k)
    results.push_back(time_first(concatenation(graph, outputs[1 + k], 0)).astype(dtype));
  return results;
}

Translator recurrent(std::string_view op_type, int64_t since, CellKind kind, std::string_view domain = {}) {
  return {op_type, since, [kind = std::move(kind)](NodeContext& c) { return recurrent(c, kind); }, domain, true};
}

Exprs linear_attention(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  // It is a hint.
  c.ignore("chunk_size");
  const std::string rule = c.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t query_heads = c.positive("q_num_heads");
  const int64_t key_heads = c.positive("kv_num_heads");
  const int64_t heads = std::max(c.get<int64_t>("v_num_heads", 0), key_heads);
  const int64_t output_heads = std::max(heads, query_heads);
  const PrimExpr batch = c.term(0).extent(0);
  const PrimExpr length = c.term(0).extent(1);
  // Input `i` as [batch, time, wanted, width], where it has `count` heads.
  const auto by_heads = [&](size_t i, int64_t count, int64_t wanted) {
    const PrimExpr width = floordiv(c.term(i).extent(2), count);
    return c.term(i)
        .widened()
        .reshape({batch, length, count, 1, width})
        .broadcast_to({batch, length, count, wanted / count, width})
        .reshape({batch, length, wanted, width});
  };
  const Term query = by_heads(0, query_heads, output_heads);
  const Term key = by_heads(1, key_heads, heads);
  const Term value = by_heads(2, heads, heads);
  const PrimExprs shape = {batch, heads, key.extent(3), value.extent(3)};
  const Term initial = c.has_input(3) ? c.term(3).astype(key.dtype()) : key.like(0).broadcast_to(shape);
  const Exprs results = repeat(graph, length, {graph.cast(initial, shape)}, [&](const PrimExpr& t, const Exprs& old) {
    Term state(graph, old[0]);
    const Term k = key.at(1, t).unsqueeze(3);
    Term update = value.at(1, t).unsqueeze(2);
    if (rule.starts_with("gated")) {
      const Term decay = c.term(4).widened().at(1, t);
      state = state * decay.reshape({batch, heads, floordiv(decay.extent(1), heads), 1}).op("exp");
    }
    if (rule.ends_with("delta"))
      update = (update - (state * k).reduce("sum", {2})) * c.term(5).widened().at(1, t).along(0, 4);
    state = Term(graph, graph.cast(state + k * update, shape));
    const Term read = query.at(1, t).reshape({batch, heads, output_heads / heads, shape[2]}).matmul(state);
    Step step{{state}, {read.reshape({1, batch, shape[3] * output_heads})}};
    if (c.wants_output(2)) step.pieces.push_back(state.unsqueeze(0));
    return step;
  });
  const double given = c.get("scale", 0.0);
  const Term scale = given != 0 ? key.like(given) : Term::scalar(graph, shape[2], key.dtype()).op("rsqrt");
  const DType state_dtype = c.term(c.has_input(3) ? 3 : 0).dtype();
  Exprs outputs = {(Term(graph, results[1]).moved(0, 1) * scale).astype(c.term(0).dtype()),
                   graph.astype(results[0], state_dtype)};
  if (c.wants_output(2)) outputs.push_back(Term(graph, results[2]).moved(0, 1).astype(state_dtype));
  return outputs;
}

}  // namespace

std::span<const Translator> recurrent_translators() {
  static const Translator translators[] = {
      recurrent("RNN", 7, {1, 1, {"Tanh"}, rnn_step}),
      recurrent("GRU", 7, {3, 1, {"Sigmoid", "Tanh"}, gru_step}),
      recurrent("LSTM", 7, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}),
      recurrent("DynamicQuantizeLSTM", 1, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step, true}, kMicrosoft),
      with_control_flow("LinearAttention", 27, linear_attention),
  };
  return translators;
}

}  // namespace relaxc::onnx
