// The classes, fields and constructors of Relax nodes and their types. Constructors refuse only what cannot be stored.

#include "api.h"
#include "arith/build.h"
#include "ir/op.h"
#include "ops/user_ops.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

using script::list_from;
using Derivation = FuncType::Derivation;

constexpr std::string_view kDerivations[] = {"", "tvm.relax.struct_info.infer_by_sinfo_args",
                                             "tvm.relax.struct_info.infer_empty"};

/// `VDevice()`, which says nothing about where a tensor is.
struct AnyDevice {};

Meta rank_of(int rank) { return int64_t{rank}; }

template <class Range>
Meta list_or_none(const std::optional<Range>& items) {
  return items ? list_from(*items) : Meta();
}

Fields type_fields(const Type& type) {
  if (const auto* t = type->as<PrimType>()) return {{"dtype", to_string(t->dtype)}, {"value", or_none(t->value)}};
  if (const auto* t = type->as<ShapeType>()) return {{"values", list_or_none(t->extents)}, {"ndim", rank_of(t->rank)}};
  if (const auto* t = type->as<TupleType>()) return {{"fields", list_from(t->fields)}};
  if (const auto* t = type->as<DTensorType>()) {
    return {{"tensor_sinfo", t->tensor}, {"device_mesh", script::box_info(t->mesh)}, {"placement", t->placement}};
  }
  if (const auto* t = type->as<TensorType>()) {
    return {{"shape", t->shape ? Meta(make_shape(*t->shape)) : or_none(t->shape_var)},
            {"dtype", t->dtype.is_void() ? std::string() : to_string(t->dtype)},
            {"vdevice", t->device ? script::box_info(t->device) : Meta()},
            {"ndim", rank_of(t->rank)}};
  }
  const auto* t = type->as<FuncType>();
  if (!t) return {};
  const std::string derivation(kDerivations[static_cast<size_t>(t->derivation)]);
  return {{"params", list_or_none(t->params)},
          {"ret", t->result},
          {"purity", t->pure},
          {"derive_func", derivation.empty() ? Meta() : derivation}};
}

Fields expr_fields(const Expr& expr) {
  if (const auto* n = expr->as<VarNode>()) return {{"name_hint", n->name}};
  if (const auto* n = expr->as<GlobalNode>()) return {{"name_hint", n->name}};
  if (const auto* n = expr->as<ConstantNode>()) return {{"data", box(n->value)}};
  if (const auto* n = expr->as<ShapeNode>()) return {{"values", list_from(n->extents)}};
  if (const auto* n = expr->as<PrimValueNode>()) return {{"value", n->value}};
  if (const auto* n = expr->as<StringNode>()) return {{"value", n->value}};
  if (const auto* n = expr->as<DTypeNode>()) return {{"value", to_string(n->value)}};
  if (const auto* n = expr->as<ExternFuncNode>()) return {{"global_symbol", n->symbol}, {"attrs", from_attr(n->attrs)}};
  if (const auto* n = expr->as<OpNode>()) {
    return {{"name", full_name(*n->def)},
            {"description", std::string(n->def->doc)},
            {"_is_pure", n->def->effect != Effect::kImpure}};
  }
  if (const auto* n = expr->as<TupleNode>()) return {{"fields", list_from(n->fields)}};
  if (const auto* n = expr->as<TupleItemNode>()) return {{"tuple_value", n->tuple}, {"index", n->index}};
  if (const auto* n = expr->as<IfNode>())
    return {{"cond", n->condition}, {"true_branch", n->then_branch}, {"false_branch", n->else_branch}};
  if (const auto* n = expr->as<SeqNode>()) return {{"blocks", boxes(n->blocks)}, {"body", n->result}};
  if (const auto* n = expr->as<CallNode>()) {
    return {{"op", n->callee},
            {"args", list_from(n->args)},
            {"attrs", n->attrs.empty() ? Meta() : from_attr(n->attrs)},
            {"sinfo_args", list_from(n->type_args)}};
  }
  const auto* n = expr->as<FunctionNode>();
  if (!n) return {};
  return {{"params", list_from(n->params)},
          {"body", n->body},
          {"ret_struct_info", or_none(n->result_type)},
          {"is_pure", n->pure},
          {"attrs", from_attr(n->attrs)}};
}

Type optional_type(Evaluator& e, const Meta& value) { return value.is_none() ? Type() : to_type(e, value); }
Attrs optional_attrs(Evaluator& e, const Meta& value) { return value.is_none() ? Attrs() : to_attrs(e, value); }

Types types_of(Evaluator& e, const Meta& value) {
  return value.is_none() ? Types() : mapped(to_values(value), [&](const Meta& item) { return to_type(e, item); });
}

Exprs leaves_of(Evaluator& e, const Meta& value) {
  return mapped(to_values(value), [&](const Meta& item) { return to_leaf(e, item); });
}

/// A body or a branch is always a sequence.
Expr as_sequence(const Expr& body) { return body->is<SeqNode>() ? body : with_type(make_seq({}, body), body->type); }

int rank_given(const Meta& rank, const Meta& shape) {
  const int64_t given = to_int(rank);
  if (given != kUnknownRank && !shape.is_none())
    throw Error(codes::kInvalidArgument, {}, "give either the extents or `ndim`, but not both");
  return static_cast<int>(std::clamp<int64_t>(given, INT32_MIN, INT32_MAX));
}

Meta tensor_struct_info(Evaluator& e, const Bound& a) {
  const int rank = rank_given(a[3], a[0]);
  const auto* device = a[2].is_none() || boxed<AnyDevice>(a[2])
                           ? nullptr
                           : std::get_if<Ref<VDevice>>(&unbox<GlobalInfo>(a[2], "a virtual device"));
  const Ref<VDevice> place = device ? *device : nullptr;
  if (a[0].is_none()) return tensor_type_of_rank(rank, to_dtype(a[1]), place);
  const Expr* shape = a[0].as<Expr>();
  if (shape && (*shape)->is<VarNode>()) return tensor_type_shaped_by(to_var(a[0]), to_dtype(a[1]), place);
  return tensor_type(to_extents(e, a[0]), to_dtype(a[1]), place);
}

Meta opaque_function(Evaluator& e, const Bound& a) {
  const int derivation = a[1].is_none() ? 0 : index_of(kDerivations, to_text(a[1]));
  if (derivation < 0) throw Error(codes::kUndefinedName, {}, "there is no derivation function `{}`", to_text(a[1]));
  return opaque_func_type(a[0].is_none() ? object_type() : to_type(e, a[0]), to_bool(a[2]),
                          static_cast<Derivation>(derivation));
}

Meta tuple_item(Evaluator& e, const Bound& a) {
  const Expr tuple = to_expr(e, a[0]);
  const int64_t index = to_int(a[1]);
  const Types fields = tuple->type && tuple->type->is<TupleType>() ? tuple->type->to<TupleType>().fields : Types();
  const Expr item = make_tuple_item(tuple, index, to_span(a[2]));
  return index >= 0 && index < std::ssize(fields) ? with_type(item, fields[index]) : item;
}

Meta retyped(Evaluator& e, const Bound& a) {
  const Expr expr = to_expr(e, a[0]);
  if (const auto* var = expr->as<VarNode>()) return make_var(var->name, to_type(e, a[1]), var->is_dataflow, var->span);
  if (expr->is<PrimFuncNode>() || expr->is<OpNode>()) throw wrong_value("an expression whose type can be set", a[0]);
  return with_type(expr, to_type(e, a[1]));
}

}  // namespace

std::string relax_class_of(const Meta& value) {
  if (const auto* type = value.as<Type>()) {
    constexpr std::string_view kNames[] = {"Object", "Prim", "Shape", "Tensor", "DTensor", "Tuple", "Func"};
    return strf("relax.{}StructInfo", kNames[static_cast<size_t>((*type)->kind)]);
  }
  if (const auto* expr = value.as<Expr>()) {
    constexpr std::string_view kNames[] = {
        "relax.Var",       "ir.GlobalVar",    "relax.Constant",     "relax.ShapeExpr",
        "relax.PrimValue", "relax.StringImm", "relax.DataTypeImm",  "relax.ExternFunc",
        "ir.Op",           "relax.Tuple",     "relax.TupleGetItem", "relax.Call",
        "relax.If",        "relax.SeqExpr",   "relax.Function",     "tir.PrimFunc"};
    const bool is_dataflow = (*expr)->is<VarNode>() && (*expr)->to<VarNode>().is_dataflow;
    return std::string(is_dataflow ? "relax.DataflowVar" : kNames[static_cast<size_t>((*expr)->kind)]);
  }
  if (const auto* binding = boxed<Binding>(value)) return binding->cast ? "relax.MatchCast" : "relax.VarBinding";
  if (const auto* block = boxed<BindingBlock>(value))
    return block->is_dataflow ? "relax.DataflowBlock" : "relax.BindingBlock";
  if (const auto* info = boxed<GlobalInfo>(value))
    return std::array{"ir.DummyGlobalInfo", "ir.VDevice", "ir.DeviceMesh"}[info->index()];
  if (boxed<AnyDevice>(value)) return "ir.VDevice";
  if (boxed<Module>(value)) return "ir.IRModule";
  return boxed<Span>(value) ? "ir.Span" : "";
}

Fields relax_fields_of(const Meta& value) {
  if (const auto* type = value.as<Type>()) return type_fields(*type);
  if (const auto* expr = value.as<Expr>()) {
    return concatenated(expr_fields(*expr),
                        {{"struct_info_", or_none((*expr)->type)}, {"span", from_span((*expr)->span)}});
  }
  if (const auto* b = boxed<Binding>(value))
    return {{"var", b->var}, {"value", b->value}, {"struct_info", or_none(b->cast)}, {"span", from_span(b->span)}};
  if (const auto* block = boxed<BindingBlock>(value)) return {{"bindings", boxes(block->bindings)}};
  if (const auto* s = boxed<Span>(value)) {
    return {{"_source_name", s->source->name()},
            {"line", int64_t{s->line}},
            {"column", int64_t{s->column}},
            {"end_line", int64_t{s->end_line}},
            {"end_column", int64_t{s->end_column}}};
  }
  if (boxed<AnyDevice>(value))
    return {{"target", Meta()}, {"vdevice_id", int64_t{0}}, {"memory_scope", std::string("global")}};
  const auto* info = boxed<GlobalInfo>(value);
  if (const auto* device = std::get_if<Ref<VDevice>>(info)) {
    return {{"target", from_attr((*device)->target)},
            {"vdevice_id", (*device)->id},
            {"memory_scope", (*device)->memory_scope}};
  }
  if (const auto* mesh = std::get_if<Ref<DeviceMesh>>(info))
    return {{"shape", list_from((*mesh)->shape)}, {"device_ids", list_from((*mesh)->device_ids)}};
  return {};
}

void add_relax_constructors(Namespace& api) {
  api.define("Span", "name, line, end_line, column, end_column", [](Evaluator&, const Bound& a) {
    const auto number = [&](size_t i) { return static_cast<uint32_t>(to_int(a[i])); };
    return box(Span{make(Source(to_text(a[0]))), number(1), number(3), number(2), number(4)});
  });
  api.define("AnyVDevice", "", [](Evaluator&, const Bound&) { return box(AnyDevice()); });

  api.define("ObjectStructInfo", "", [](Evaluator&, const Bound&) { return object_type(); });
  api.define("PrimStructInfo", "dtype, value", [](Evaluator& e, const Bound& a) {
    if (a[1].is_none()) return prim_type(to_dtype(Meta(to_text(a[0]))));
    const PrimExpr value =
        a[1].is_number()
            ? prim_const(to_scalar(a[1], a[0].is_none() ? (a[1].as_int() ? kInt64 : kFloat64) : to_dtype(a[0])))
            : to_prim(e, a[1]);
    if (a[0].is_none() || to_dtype(a[0]) == value->dtype) return prim_type(value);
    throw Error(codes::kDTypeMismatch, {}, "`{}` is {}, not {}", value, value->dtype, to_dtype(a[0]));
  });
  api.define("ShapeStructInfo", "values, ndim", [](Evaluator& e, const Bound& a) {
    const int rank = rank_given(a[1], a[0]);
    return a[0].is_none() ? shape_type_of_rank(rank) : shape_type(to_extents(e, a[0]));
  });
  api.define("TensorStructInfo", "shape, dtype, vdevice, ndim", tensor_struct_info);
  api.define("TupleStructInfo", "fields", [](Evaluator& e, const Bound& a) { return tuple_type(types_of(e, a[0])); });
  api.define("FuncStructInfo", "params, ret, purity", [](Evaluator& e, const Bound& a) {
    return func_type(types_of(e, a[0]), to_type(e, a[1]), to_bool(a[2]));
  });
  api.define("OpaqueFunc", "ret, derive_func, purity", opaque_function);

  api.define("Var", "name, type, is_dataflow, span", [](Evaluator& e, const Bound& a) {
    return make_var(to_text(a[0]), optional_type(e, a[1]), to_bool(a[2]), to_span(a[3]));
  });
  api.define("GlobalVar", "name", [](Evaluator&, const Bound& a) { return make_global(to_text(a[0]), {}); });
  api.define("Constant", "data, dtype, span",
             [](Evaluator&, const Bound& a) { return make_constant(to_tensor(a[0], to_dtype(a[1])), to_span(a[2])); });
  api.define("ShapeExpr", "values, span",
             [](Evaluator& e, const Bound& a) { return make_shape(to_extents(e, a[0]), to_span(a[1])); });
  api.define("PrimValue", "value, span", [](Evaluator& e, const Bound& a) {
    return with_span(a[0].is_number() ? to_leaf(e, a[0]) : make_prim_value(to_prim(e, a[0])), to_span(a[1]));
  });
  api.define("StringImm", "value, span",
             [](Evaluator&, const Bound& a) { return make_string(to_text(a[0]), to_span(a[1])); });
  api.define("DataTypeImm", "value, span",
             [](Evaluator&, const Bound& a) { return make_dtype(to_dtype(a[0]), to_span(a[1])); });
  api.define("ExternFunc", "symbol, type, span", [](Evaluator& e, const Bound& a) {
    const Expr function = make_extern_func(to_text(a[0]), to_span(a[2]));
    return a[1].is_none() ? function : with_type(function, to_type(e, a[1]));
  });
  api.define("Tuple", "fields, span",
             [](Evaluator& e, const Bound& a) { return make_tuple(leaves_of(e, a[0]), to_span(a[1])); });
  api.define("TupleGetItem", "tuple, index, span", tuple_item);
  api.define("Call", "op, args, attrs, sinfo_args, span", [](Evaluator& e, const Bound& a) {
    return make_call(to_expr(e, a[0]), leaves_of(e, a[1]), optional_attrs(e, a[2]), types_of(e, a[3]), to_span(a[4]));
  });
  api.define("If", "cond, true_branch, false_branch, span", [](Evaluator& e, const Bound& a) {
    return make_if(to_leaf(e, a[0]), as_sequence(to_leaf(e, a[1])), as_sequence(to_leaf(e, a[2])), to_span(a[3]));
  });
  api.define("Binding", "var, value, cast, span", [](Evaluator& e, const Bound& a) {
    return box(Binding{to_var(a[0]), to_expr(e, a[1]), optional_type(e, a[2]), to_span(a[3])});
  });
  api.define("BindingBlock", "bindings, is_dataflow", [](Evaluator&, const Bound& a) {
    return box(BindingBlock{to_bool(a[1]),
                            mapped(to_values(a[0]), [](const Meta& b) { return unbox<Binding>(b, "a binding"); })});
  });
  api.define("SeqExpr", "blocks, body, span", [](Evaluator& e, const Bound& a) {
    return make_seq(
        mapped(to_values(a[0]), [](const Meta& b) { return unbox<BindingBlock>(b, "a block of bindings"); }),
        to_leaf(e, a[1]), to_span(a[2]));
  });
  api.define("Function", "params, body, ret_struct_info, is_pure, attrs, span", [](Evaluator& e, const Bound& a) {
    const Expr body = as_sequence(to_leaf(e, a[1]));
    return make_function(mapped(to_values(a[0]), to_var), body, a[2].is_none() ? body->type : to_type(e, a[2]),
                         to_bool(a[3]), optional_attrs(e, a[4]), to_span(a[5]));
  });
  api.define("as_expr", "value", [](Evaluator& e, const Bound& a) { return to_leaf(e, a[0]); });
  api.define("retyped", "expr, type", retyped);
}

}  // namespace relaxc::python
