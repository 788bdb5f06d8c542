// Calls of functions, and of operators as their records declare them.

#include "arith/build.h"
#include "ir/builder.h"
#include "ir/equal.h"
#include "ops/registry.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "script/spelling.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

using Kind = Param::Kind;

Signature signature_of(const OpDef& op) {
  Signature signature;
  for (const Param& param : op.params)
    param.kind == Kind::kRest ? signature.add_rest() : signature.add(param.name, !param.fallback);
  // TVM prints the result's type as a type argument of some operators that infer it anyway.
  const auto is_types = [](const Param& param) { return !param.is_input() && !param.is_attr(); };
  if (op.name.find("alloc_") != std::string_view::npos && std::ranges::none_of(op.params, is_types))
    signature.add("sinfo_args", false);
  if (op.takes_any_attrs) signature.add_keywords();
  return signature;
}

Value as_value(const AttrValue& fallback) {
  if (const auto* flag = fallback.as<bool>()) return *flag;
  if (const auto* integer = fallback.as<int64_t>()) return *integer;
  if (const auto* real = fallback.as<double>()) return *real;
  if (const auto* text = fallback.as<std::string>()) return *text;
  if (const auto* expr = fallback.as<PrimExpr>()) return *expr;
  if (const auto* dtype = fallback.as<DType>()) return make_dtype(*dtype);
  RELAXC_ASSERT(fallback.as<AttrList>());
  return tuple_of(mapped(*fallback.as<AttrList>(), as_value));
}

bool is_relax_scalar(const Expr& expr) { return expr->type && expr->type->is<PrimType>(); }

Expr to_input(Evaluator& e, const Param& param, const Value& value) {
  const Kind kind = param.kind;
  const auto* expr = value.as<Expr>();
  if (kind == Kind::kTuple) {
    Expr leaf = to_leaf(e, value);
    // A nested call has no type yet. As a callee's `args` it is one argument, and elsewhere it gives the tuple.
    const bool is_tuple = leaf->is<TupleNode>() || (leaf->type ? leaf->type->is<TupleType>() : param.name != "args");
    return is_tuple ? leaf : make_tuple({leaf}, e.span());
  }
  if (expr && !(kind == Kind::kShape && e.is_current() && is_relax_scalar(*expr))) return *expr;
  switch (kind) {
    case Kind::kExpr: return to_expr(e, value);
    case Kind::kShape: return make_shape(to_extents(e, value), e.span());
    case Kind::kDType: return make_dtype(to_dtype(value), e.span());
    case Kind::kExtern: return make_extern_func(to_text(value), e.span());
    default: return to_leaf(e, value);
  }
}

Types to_types(Evaluator& e, const Value& value) {
  return value.is_none() ? Types() : mapped(as_values(value), [&](const Value& item) { return to_type(e, item); });
}

int rank_of_first(const Exprs& args) {
  const TensorType* tensor = !args.empty() && args[0]->type ? args[0]->type->as<TensorType>() : nullptr;
  return tensor ? tensor->rank : 0;
}

void require_written_out(const Value& args) {
  const auto* expr = args.as<Expr>();
  if (!expr || (*expr)->is<TupleNode>() || !(*expr)->type || !(*expr)->type->is<TupleType>()) return;
  throw Error(codes::kNonCanonicalCall, {}, "a kernel's arguments must be written out, but {} is a tuple",
              describe(args))
      .help("unpack it, as in `(*args,)`");
}

/// The call of a resize, with the rounding that the dialect means.
Expr with_meant_rounding(const Evaluator& e, const Call& call) {
  const auto rounded = [&](const char* method) {
    return edit(*call, [&](CallNode& copy) { copy.attrs.set("rounding_method", method); });
  };
  if (structural_equal(call->attrs["rounding_method"], AttrValue(std::string(kAlwaysRound)))) return rounded("round");
  if (e.is_current()) return call;
  try {
    Builder scratch;
    scratch.begin_sequence();
    return classic_resize_rounds_down(scratch.normalize(call)->to<CallNode>()) ? rounded("floor") : call;
  } catch (const Error&) {
    return call;  // Its fault is reported where it is bound.
  }
}

Value build_call(Evaluator& e, const Expr& callee, const Bound& bound) {
  const OpDef& op = *callee->to<OpNode>().def;
  if (op.name == "call_tir" && bound[0].as<std::string>() && bound[3].is_none()) {
    return call_operator(e, "call_dps_packed", {bound[0], bound[1], bound[2]});  // Its early spelling.
  }
  if (e.reader && op.name.starts_with("call_tir")) require_written_out(bound[1]);
  Exprs args;
  Attrs attrs;
  Types type_args;
  size_t position = 0;
  size_t left_out = 0;
  for (const Param& param : op.params) {
    if (param.kind == Kind::kRest) {
      for (const Value& item : bound.rest) args.push_back(to_leaf(e, item));
      continue;
    }
    // Where None would be a choice of its own, as for an axis, it must not pass for the default.
    const bool keeps_none = bound.named[position] && (param.kind == Kind::kAnyAttr || param.kind == Kind::kIntAttr);
    const Value& given = bound[position++];
    const bool takes_default = given.is_none() && param.fallback && !keeps_none;
    try {
      if (param.is_input() && given.is_none() && param.is_nullable()) {
        ++left_out;
      } else if (param.is_input()) {
        // An input that is left out before one that is given holds its place as an empty tuple.
        args.resize(args.size() + std::exchange(left_out, 0), make_tuple({}));
        args.push_back(to_input(e, param, takes_default ? as_value(*param.fallback) : given));
      } else if (!param.is_attr()) {
        type_args = to_types(e, given);
        if (param.kind == Kind::kOutType && type_args.size() > 1) type_args = {tuple_type(type_args)};
      } else if (param.kind == Kind::kIndexMapAttr && !takes_default) {
        attrs.set(param.name, to_index_map(e, given, kInt64, rank_of_first(args)));
      } else if (!takes_default) {
        attrs.set(param.name, param.kind == Kind::kDTypeAttr ? to_dtype(given) : to_attr(e, given));
      }
    } catch (const Error& error) {
      std::vector<Diagnostic> diagnostics = error.diagnostics();
      for (Diagnostic& each : diagnostics) each.message = strf("`{}` of R.{}: {}", param.name, op.name, each.message);
      throw Error(std::move(diagnostics));
    }
  }
  for (const auto* keyword : bound.keywords) attrs.set(keyword->first, to_attr(e, keyword->second));
  const Call call = make_call(callee, std::move(args), std::move(attrs), std::move(type_args), e.span());
  return op.name.starts_with("image.resize") ? with_meant_rounding(e, call) : Expr(call);
}

}  // namespace

void add_operators(Namespace& relax) {
  for (const OpDef* op : all_ops()) {
    const auto function = [callee = make_op(*op)](Evaluator& e, const Bound& a) { return build_call(e, callee, a); };
    relax.set(op->name, make_item<Builtin>(strf("R.{}", op->name), signature_of(*op), function));
  }
}

Value call_operator(Evaluator& e, std::string_view name, Values arguments) {
  const OpDef* op = find_op(name);
  if (!op) throw Error(codes::kUnsupported, {}, "this needs the operator `R.{}`, which is not supported", name);
  const Arguments given{std::move(arguments)};
  return build_call(e, make_op(*op), signature_of(*op).bind(name, given));
}

Value call_function(Evaluator& e, const Expr& callee, const Arguments& arguments) {
  static const Signature kSignature("*args, sinfo_args=");
  const Bound bound = kSignature.bind(relaxc::describe(callee), arguments);
  if (!e.reader || !e.reader->tir_builder() || !callee->is<GlobalNode>()) {
    Exprs args = mapped(bound.rest, [&](const Value& item) { return to_leaf(e, item); });
    return make_call(callee, std::move(args), {}, to_types(e, bound[0]), e.span());
  }
  PrimExprs args = {prim_string(callee->to<GlobalNode>().name)};
  for (const Value& item : bound.rest) args.push_back(to_call_argument(e, item));
  const auto* result = callee->type->to<FuncType>().result->as<PrimType>();
  return opaque_call(result ? result->dtype : kVoid, std::string(kCallGlobal), std::move(args));
}

}  // namespace relaxc::script
