// The loop of the graph language.

#include "ops/loop.h"

#include "ops/common.h"
#include "ops/families.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

constexpr std::string_view kName = "builtin.scan";
const Attr<bool> kConditional("conditional", false);

enum Argument : uint8_t { kBody, kCount, kState, kJoined, kInputs };

Type infer_scan(TypeContext& c) {
  const auto* body = c.arg(kBody)->type->as<FuncType>();
  if (!body || !body->pure || !body->params) throw c.wrong_argument(kBody, codes::kTypeMismatch, "a pure function");
  if (c.shape(kCount).rank != 1) throw c.wrong_argument(kCount, codes::kRankMismatch, "a shape of rank 1");
  for (const Argument list : {kState, kJoined, kInputs}) {
    if (!c.arg(list)->is<TupleNode>()) throw c.wrong_argument(list, codes::kTypeMismatch, "a written-out tuple");
  }
  const TensorTypes state = c.tensors(kState);
  const TensorTypes joined = c.tensors(kJoined);
  if (std::ranges::any_of(joined, [](const Ref<TensorType>& tensor) { return tensor->rank == 0; }))
    throw c.wrong_argument(kJoined, codes::kRankMismatch, "tensors of rank 1 or more");
  const size_t given = 1 + state.size() + c.arg(kInputs)->to<TupleNode>().fields.size();
  if (body->params->size() != given) {
    throw c.error(codes::kArgumentCount, "{} gives its body {}, but that takes {}", kName, counted(given, "argument"),
                  body->params->size());
  }
  const size_t wanted = state.size() + joined.size() + (c.attr(kConditional) ? 1 : 0);
  const auto* results = body->result->as<TupleType>();
  if (!results || results->fields.size() != wanted) {
    throw c.error(codes::kTypeMismatch, "the body of {} must give a tuple of {}, but gives {}", kName,
                  counted(wanted, "tensor"), body->result);
  }
  return tuple_type(mapped(concatenated(state, joined), [&](const Ref<TensorType>& tensor) -> Type {
    return c.result_of_rank(tensor->rank, tensor->dtype);
  }));
}

}  // namespace

std::optional<Scan> as_scan(const Expr& expr) {
  const CallNode* call = as_op_call(expr, kName);
  if (!call) return std::nullopt;
  const auto fields = [&](Argument list) { return call->args[list]->to<TupleNode>().fields; };
  return Scan{call->args[kBody], call->args[kCount], fields(kState),
              fields(kJoined),   fields(kInputs),    kConditional.of(*call)};
}

Expr function_called_by(const CallNode& call) {
  return !call.op() ? call.callee : (call.is_op(kName) ? call.args[kBody] : Expr());
}

OpFamily loop_ops() {
  static const OpDef ops[] = {
      {.name = kName,
       .doc = "Calls `body(R.shape([i]), *state, *inputs)` for each i below `count`. That gives the next state, and a "
              "piece to append to each of `joined` along its first axis; if `conditional`, also whether to go on. The "
              "result is the last state and the joined tensors.",
       .params = {"body",
                  {"count", Kind::kShape},
                  {"state", Kind::kTuple},
                  {"joined", Kind::kTuple},
                  {"inputs", Kind::kTuple},
                  kConditional},
       .trait = Trait::kCallsOut,
       .infer = infer_scan},
  };
  return ops;
}

}  // namespace relaxc
