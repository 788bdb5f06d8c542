// The classes, fields and constructors of TensorIR nodes.
//
// A statement in Python is a whole `Body`. One that starts with a let, an assertion or a buffer is shown as TVM has it,
// with the rest as its `body`.

#include "api.h"
#include "arith/build.h"
#include "ir/stmt_span.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

using script::list_from;

/// TVM's numbers for the kinds of block axis, in the order of `AxisKind`.
constexpr int64_t kAxisTypes[] = {0, 2, 3, 4};

std::string class_of_expr(const PrimExpr& expr) {
  using enum PrimKind;
  constexpr std::pair<PrimKind, std::string_view> kNames[] = {{kString, "StringImm"},
                                                              {kVar, "Var"},
                                                              {kLoad, "BufferLoad"},
                                                              {kLet, "Let"},
                                                              {kRamp, "Ramp"},
                                                              {kBroadcast, "Broadcast"},
                                                              {kCast, "Cast"},
                                                              {kSelect, "Select"},
                                                              {kAdd, "Add"},
                                                              {kSub, "Sub"},
                                                              {kMul, "Mul"},
                                                              {kDiv, "Div"},
                                                              {kMod, "Mod"},
                                                              {kFloorDiv, "FloorDiv"},
                                                              {kFloorMod, "FloorMod"},
                                                              {kMin, "Min"},
                                                              {kMax, "Max"},
                                                              {kEq, "EQ"},
                                                              {kNe, "NE"},
                                                              {kLt, "LT"},
                                                              {kLe, "LE"},
                                                              {kGt, "GT"},
                                                              {kGe, "GE"},
                                                              {kAnd, "And"},
                                                              {kOr, "Or"},
                                                              {kNot, "Not"}};
  if (expr->kind == kConst) return expr->dtype.is_float() ? "tir.FloatImm" : "tir.IntImm";
  const auto* const entry = std::ranges::find(kNames, expr->kind, &std::pair<PrimKind, std::string_view>::first);
  return strf("tir.{}", entry == std::end(kNames) ? "Call" : entry->second);
}

std::string class_of_body(const Body& body) {
  if (body.empty()) return "tir.Evaluate";
  if (body[0]->is<LetStmt>()) return "tir.LetStmt";
  if (body[0]->is<AssertStmt>()) return "tir.AssertStmt";
  if (const auto* definition = body[0]->as<BufferStmt>())
    return definition->allocates ? "tir.Allocate" : "tir.DeclBuffer";
  if (body.size() > 1) return "tir.SeqStmt";
  constexpr std::string_view kNames[] = {"BufferStore", "",           "",         "Evaluate",     "",    "For",
                                         "While",       "IfThenElse", "AttrStmt", "BlockRealize", "Jump"};
  return strf("tir.{}", kNames[static_cast<size_t>(body[0]->kind)]);
}

Fields expr_fields(const PrimExpr& expr) {
  const PrimExprs& operands = expr->operands;
  const int64_t lanes = expr->dtype.lanes;
  switch (expr->kind) {
    case PrimKind::kConst:
      if (expr->dtype.is_float()) return {{"value", expr->value.real}};
      return {{"value", expr.as_int() ? Meta(expr->value.integer) : Meta(expr->value.to_bits())}};
    case PrimKind::kString: return {{"value", expr->text}};
    case PrimKind::kVar: return {{"name", expr->text}};
    case PrimKind::kLoad:
      return {{"buffer", expr->buffer}, {"indices", list_from(expr->indices())}, {"predicate", or_none(expr->mask())}};
    case PrimKind::kLet: return {{"var", operands[0]}, {"value", operands[1]}, {"body", operands[2]}};
    case PrimKind::kRamp: return {{"base", operands[0]}, {"stride", operands[1]}, {"lanes", lanes}};
    case PrimKind::kBroadcast: return {{"value", operands[0]}, {"lanes", lanes}};
    case PrimKind::kCast: return {{"value", operands[0]}};
    case PrimKind::kSelect:
      return {{"condition", operands[0]}, {"true_value", operands[1]}, {"false_value", operands[2]}};
    case PrimKind::kCall: return {{"name", expr->text}, {"args", list_from(operands)}};
    case PrimKind::kReinterpret: return {{"name", std::string("reinterpret")}, {"args", list_from(operands)}};
    case PrimKind::kIfThenElse: return {{"name", std::string("if_then_else")}, {"args", list_from(operands)}};
    case PrimKind::kCheck: return {{"name", std::string("check")}, {"args", list_from(operands)}};
    case PrimKind::kPrefetch: return {{"name", std::string("prefetch")}, {"args", list_from(operands)}};
    default: break;
  }
  if (class_of_expr(expr) == "tir.Call")
    return {{"name", std::string(prim_op(expr->kind).name)}, {"args", list_from(operands)}};
  return {{"a", operands.front()}, {"b", operands.size() > 1 ? Meta(operands.back()) : Meta()}};
}

/// The statements of a sequence, where one that defines something holds all that follows it.
std::vector<Body> parts_of(const Body& body) {
  std::vector<Body> parts;
  for (auto stmt = body.begin(); stmt != body.end(); ++stmt) {
    const bool holds_rest = (*stmt)->is<LetStmt>() || (*stmt)->is<AssertStmt>() || (*stmt)->is<BufferStmt>();
    parts.emplace_back(stmt, holds_rest ? body.end() : stmt + 1);
    if (holds_rest) break;
  }
  return parts;
}

Fields body_fields(const Body& body) {
  if (body.empty()) return {{"value", prim_const(kInt32, 0)}};
  const Stmt& first = body[0];
  const Meta rest = box(Body(body.begin() + 1, body.end()));
  if (const auto* s = first->as<LetStmt>()) return {{"var", s->var}, {"value", s->value}, {"body", rest}};
  if (const auto* s = first->as<AssertStmt>())
    return {{"condition", s->condition}, {"message", prim_string(s->message)}, {"body", rest}};
  if (const auto* s = first->as<BufferStmt>()) {
    return {{"buffer", s->buffer},
            {"buffer_var", s->buffer->data},
            {"dtype", to_string(s->buffer->dtype)},
            {"extents", list_from(s->buffer->shape)},
            {"body", rest}};
  }
  if (body.size() > 1) return {{"seq", boxes(parts_of(body))}};
  if (const auto* s = first->as<StoreStmt>())
    return {{"buffer", s->buffer},
            {"value", s->value},
            {"indices", list_from(s->indices)},
            {"predicate", or_none(s->mask)}};
  if (const auto* s = first->as<EvaluateStmt>()) return {{"value", s->value}};
  if (const auto* s = first->as<WhileStmt>()) return {{"condition", s->condition}, {"body", box(s->body)}};
  if (const auto* s = first->as<AttrStmt>())
    return {{"node", from_attr(s->node)}, {"attr_key", s->key}, {"value", or_none(s->value)}, {"body", box(s->body)}};
  if (const auto* s = first->as<JumpStmt>())
    return {{"kind", std::string(std::array{"break", "continue", "return"}[static_cast<size_t>(s->target)])},
            {"value", or_none(s->value)}};
  if (const auto* s = first->as<IfStmt>()) {
    return {{"condition", s->condition},
            {"then_case", box(s->then_body)},
            {"else_case", s->else_body.empty() ? Meta() : box(s->else_body)}};
  }
  if (const auto* s = first->as<ForStmt>()) {
    return {{"loop_var", s->var},       {"min", s->min},
            {"extent", s->extent},      {"kind", static_cast<int64_t>(s->loop_kind)},
            {"body", box(s->body)},     {"annotations", from_attr(s->attrs)},
            {"step", or_none(s->step)}, {"_thread", s->thread}};
  }
  const auto& block = first->to<BlockStmt>();
  return {{"iter_values", list_from(mapped(block.axes, [](const BlockAxis& axis) { return axis.value; }))},
          {"predicate", block.predicate ? block.predicate : prim_bool(true)},
          {"block", box(BlockOnly{first})}};
}

Fields function_fields(const PrimFuncNode& func) {
  script::Dict::Entries buffers;
  for (const PrimParam& param : func.params) {
    if (param.buffer) buffers.emplace_back(param.var, param.buffer);
  }
  return {{"params", list_from(mapped(func.params, [](const PrimParam& param) { return param.var; }))},
          {"body", box(func.body)},
          {"_ret_dtype", to_string(func.result_dtype)},
          {"buffer_map", script::make_item<script::Dict>(std::move(buffers))},
          {"attrs", from_attr(func.attrs)}};
}

Buffer to_buffer(const Meta& value) {
  if (!value.as<Buffer>()) throw wrong_value("a buffer", value);
  return *value.as<Buffer>();
}

const Body& to_body(const Meta& value) { return unbox<Body>(value, "a statement"); }

PrimExprs to_prims(Evaluator& e, const Meta& value) {
  return mapped(script::as_values(value), [&](const Meta& item) { return to_prim(e, item); });
}

template <class T>
std::vector<T> unbox_all(const Meta& value, std::string_view wanted) {
  return value.is_none() ? std::vector<T>()
                         : mapped(to_values(value), [&](const Meta& item) { return unbox<T>(item, wanted); });
}

PrimExpr to_scalar_of(Evaluator& e, const Meta& value, bool (DType::*suits)() const, std::string_view wanted) {
  PrimExpr expr = to_prim(e, value);
  if (!(expr->dtype.*suits)() || expr->dtype.is_vector()) throw wrong_value(wanted, value);
  return expr;
}

PrimExpr to_condition(Evaluator& e, const Meta& value) { return to_scalar_of(e, value, &DType::is_bool, "a bool"); }
PrimExpr to_integer(Evaluator& e, const Meta& value) {
  return to_scalar_of(e, value, &DType::is_integer, "an integer");
}

Meta before(const Stmt& first, const Meta& rest) { return box(concatenated({first}, to_body(rest))); }

Meta make_for(Evaluator& e, const Bound& a) {
  const PrimVar var = to_symbol(e, to_integer(e, a[0]));
  const int64_t kind = to_int(a[3]);
  if (kind < 0 || kind > static_cast<int64_t>(LoopKind::kThreadBinding)) throw wrong_value("a `ForKind`", a[3]);
  const Stmt plain = loop(var, to_integer(e, a[2]), to_body(a[4]), static_cast<LoopKind>(kind));
  return box(Body{edit(plain->to<ForStmt>(), [&](ForStmt& s) {
    s.min = cast(var->dtype, to_integer(e, a[1]));
    if (!a[5].is_none()) s.attrs = to_attrs(e, a[5]);
  })});
}

Meta make_block(Evaluator& e, const Bound& a) {
  BlockStmt block;
  block.axes = unbox_all<BlockAxis>(a[0], "an `IterVar`");
  block.reads = unbox_all<Region>(a[1], "a `BufferRegion`");
  block.writes = unbox_all<Region>(a[2], "a `BufferRegion`");
  block.name = to_text(a[3]);
  block.body = to_body(a[4]);
  if (!a[5].is_none()) block.init = to_body(a[5]);
  if (!a[6].is_none()) block.allocations = mapped(to_values(a[6]), to_buffer);
  block.sub_buffers = unbox_all<SubBuffer>(a[7], "a `MatchBufferRegion`");
  if (!a[8].is_none()) block.attrs = to_attrs(e, a[8]);
  return box(BlockOnly{make(std::move(block))});
}

Meta realize_block(Evaluator& e, const Bound& a) {
  BlockStmt block = unbox<BlockOnly>(a[2], "a `Block`").stmt->to<BlockStmt>();
  const script::Values values = to_values(a[0]);
  if (values.size() != block.axes.size()) {
    throw Error(codes::kArgumentCount, {}, "the block has {}, but is given {}",
                counted(block.axes.size(), "axis", "axes"), counted(values.size(), "value"));
  }
  for (size_t i = 0; i < values.size(); ++i) block.axes[i].value = to_integer(e, values[i]);
  const PrimExpr predicate = to_condition(e, a[1]);
  block.predicate = predicate.is_int(1) ? PrimExpr() : predicate;
  return box(Body{make(std::move(block))});
}

Meta make_function(Evaluator& e, const Bound& a) {
  std::vector<PrimParam> params = mapped(to_values(a[0]), [&](const Meta& param) {
    return param.as<Buffer>() ? buffer_param(to_buffer(param)) : PrimParam{to_symbol(e, param), {}};
  });
  for (const Meta& entry : to_values(a[3])) {
    const script::Values pair = to_values(entry);
    const auto param = std::ranges::find(params, to_symbol(e, pair.at(0)), &PrimParam::var);
    if (param == params.end()) throw wrong_value("a parameter as a key of `buffer_map`", pair[0]);
    param->buffer = to_buffer(pair.at(1));
  }
  return make_prim_func(std::move(params), to_body(a[1]), a[4].is_none() ? Attrs() : to_attrs(e, a[4]), to_dtype(a[2]),
                        to_span(a[5]));
}

/// Whether one node stands for the whole of `body`.
bool is_one_node(const Body& body) { return !body.empty() && class_of_body(body) != "tir.SeqStmt"; }

/// `value` with that span, if it is one node and a copy can stand for it.
Meta located(Evaluator& /*e*/, const Bound& a) {
  const Span span = to_span(a[1]);
  const auto place = [&](auto& node) { node.span = span; };
  if (const auto* expr = a[0].as<PrimExpr>(); expr && !expr->is_var()) return PrimExpr(edit(**expr, place));
  if (const auto* buffer = a[0].as<Buffer>()) return edit(**buffer, place);
  if (const auto* block = boxed<BlockOnly>(a[0])) return box(BlockOnly{with_span(block->stmt, span)});
  const auto* given = boxed<Body>(a[0]);
  if (!given || !is_one_node(*given)) return a[0];
  Body body = *given;
  body[0] = with_span(body[0], span);
  return box(std::move(body));
}

}  // namespace

std::string tir_class_of(const Meta& value) {
  if (const auto* expr = value.as<PrimExpr>()) return class_of_expr(*expr);
  if (const auto* body = boxed<Body>(value)) return class_of_body(*body);
  if (value.as<Buffer>()) return "tir.Buffer";
  if (boxed<BlockOnly>(value)) return "tir.Block";
  if (boxed<BlockAxis>(value)) return "tir.IterVar";
  if (boxed<Region>(value)) return "tir.BufferRegion";
  if (boxed<SubBuffer>(value)) return "tir.MatchBufferRegion";
  if (const auto* attribute = boxed<AttrValue>(value); attribute && attribute->as<Ref<IndexMap>>())
    return "tir.IndexMap";
  return boxed<IndexRange>(value) ? "ir.Range" : "";
}

Fields tir_fields_of(const Meta& value) {
  if (const auto* expr = value.as<PrimExpr>())
    return concatenated(expr_fields(*expr), {{"dtype", to_string((*expr)->dtype)}, {"span", from_span((*expr)->span)}});
  if (const auto* body = boxed<Body>(value))
    return concatenated(body_fields(*body), {{"span", is_one_node(*body) ? from_span((*body)[0]->span) : Meta()}});
  if (const auto* expr = value.as<Expr>(); expr && (*expr)->is<PrimFuncNode>())
    return function_fields((*expr)->to<PrimFuncNode>());
  if (const auto* range = boxed<IndexRange>(value))
    return {{"min", range->min}, {"extent", range->extent}, {"span", Meta()}};
  if (const auto* region = boxed<Region>(value)) return {{"buffer", region->buffer}, {"region", boxes(region->ranges)}};
  if (const auto* part = boxed<SubBuffer>(value)) return {{"buffer", part->buffer}, {"source", box(part->source)}};
  if (const auto* axis = boxed<BlockAxis>(value))
    return {{"dom", box(axis->domain)},
            {"var", axis->var},
            {"iter_type", kAxisTypes[static_cast<size_t>(axis->kind)]},
            {"span", Meta()}};
  if (const auto* attribute = boxed<AttrValue>(value); attribute && attribute->as<Ref<IndexMap>>()) {
    const IndexMap& map = **attribute->as<Ref<IndexMap>>();
    return {{"initial_indices", list_from(map.inputs)}, {"final_indices", list_from(map.outputs)}};
  }
  if (const auto* buffer = value.as<Buffer>()) {
    const BufferNode& b = **buffer;
    return {{"name", b.name},
            {"dtype", to_string(b.dtype)},
            {"shape", list_from(b.shape)},
            {"data", b.data},
            {"strides", list_from(b.strides)},
            {"elem_offset", b.elem_offset ? b.elem_offset : prim_const(kInt32, 0)},
            {"_scope", b.scope},
            {"data_alignment", int64_t{b.align}},
            {"offset_factor", int64_t{b.offset_factor}},
            {"span", from_span(b.span)}};
  }
  const auto* only = boxed<BlockOnly>(value);
  if (!only) return {};
  const auto& b = only->stmt->to<BlockStmt>();
  return {{"iter_vars", boxes(b.axes)},
          {"reads", boxes(b.reads)},
          {"writes", boxes(b.writes)},
          {"name_hint", b.name},
          {"body", box(b.body)},
          {"init", b.init ? box(*b.init) : Meta()},
          {"alloc_buffers", list_from(b.allocations)},
          {"match_buffers", boxes(b.sub_buffers)},
          {"annotations", from_attr(b.attrs)},
          {"span", from_span(b.span)}};
}

void add_tir_constructors(Namespace& api) {
  api.define("PrimVar", "name, dtype, span",
             [](Evaluator&, const Bound& a) { return prim_var(to_text(a[0]), to_dtype(a[1]), to_span(a[2])); });
  api.define("PrimConst", "value, dtype", [](Evaluator& e, const Bound& a) {
    return a[1].is_none() ? to_prim(e, a[0])
                          : broadcast(prim_const(to_scalar(a[0], to_dtype(a[1]).element())), to_dtype(a[1]).lanes);
  });
  api.define("located", "value, span", located);
  api.define("PrimString", "value", [](Evaluator&, const Bound& a) { return prim_string(to_text(a[0])); });
  api.define("Let", "var, value, body",
             [](Evaluator& e, const Bound& a) { return let(to_symbol(e, a[0]), to_prim(e, a[1]), to_prim(e, a[2])); });
  api.define("BufferLoad", "buffer, indices, predicate", [](Evaluator& e, const Bound& a) {
    return load(to_buffer(a[0]), to_prims(e, a[1]), a[2].is_none() ? PrimExpr() : to_prim(e, a[2]));
  });
  api.define("renamed", "buffer, name", [](Evaluator&, const Bound& a) {
    return edit(*to_buffer(a[0]), [&](BufferNode& b) { b.name = to_text(a[1]); });
  });
  api.define("Range", "min, extent", [](Evaluator& e, const Bound& a) {
    const PrimExpr min = to_integer(e, a[0]);
    const PrimExpr extent = to_integer(e, a[1]);
    const DType dtype = (min + extent)->dtype;
    return box(IndexRange{cast(dtype, min), cast(dtype, extent)});
  });
  api.define("BufferRegion", "buffer, region", [](Evaluator&, const Bound& a) {
    Region region{to_buffer(a[0]), unbox_all<IndexRange>(a[1], "a `Range`")};
    access_dtype(region.buffer, mapped(region.ranges, [](const IndexRange& range) { return range.min; }), {});
    return box(std::move(region));
  });
  api.define("region_of", "slice", [](Evaluator& e, const Bound& a) { return box(to_region(e, a[0])); });
  api.define("MatchBufferRegion", "buffer, source", [](Evaluator&, const Bound& a) {
    SubBuffer part{to_buffer(a[0]), unbox<Region>(a[1], "a `BufferRegion`")};
    if (part.buffer->shape.size() > part.source.ranges.size())
      throw wrong_value("a region of the buffer's rank or more", a[1]);
    return box(std::move(part));
  });
  api.define("IterVar", "dom, var, iter_type", [](Evaluator& e, const Bound& a) {
    const int kind = index_of(kAxisTypes, to_int(a[2]));
    if (kind < 0) throw wrong_value("`DataPar`, `CommReduce`, `Ordered` or `DimInfo`", a[2]);
    const PrimVar var = to_symbol(e, to_integer(e, a[1]));
    return box(BlockAxis{var, static_cast<AxisKind>(kind), unbox<IndexRange>(a[0], "a `Range`"), var});
  });
  api.define("IndexMap", "initial_indices, final_indices", [](Evaluator& e, const Bound& a) {
    IndexMap map;
    map.inputs = mapped(to_values(a[0]), [&](const Meta& index) { return to_symbol(e, to_integer(e, index)); });
    map.outputs = mapped(to_values(a[1]), [&](const Meta& index) {
      return index.as_int() ? PrimExpr(to_int(index)) : to_integer(e, index);
    });
    return box(AttrValue(make(std::move(map))));
  });

  api.define("SeqStmt", "seq", [](Evaluator&, const Bound& a) {
    Body body;
    for (const Body& part : unbox_all<Body>(a[0], "a statement")) append(body, part);
    return box(std::move(body));
  });
  api.define("Evaluate", "value", [](Evaluator& e, const Bound& a) {
    const PrimExpr value = to_prim(e, a[0]);
    return box(value.is_int(0) ? Body() : Body{evaluate(value)});
  });
  api.define("BufferStore", "buffer, value, indices, predicate", [](Evaluator& e, const Bound& a) {
    return box(Body{
        store(to_buffer(a[0]), to_prims(e, a[2]), to_prim(e, a[1]), a[3].is_none() ? PrimExpr() : to_prim(e, a[3]))});
  });
  api.define("LetStmt", "var, value, body", [](Evaluator& e, const Bound& a) {
    const PrimVar var = to_symbol(e, a[0]);
    return before(let_stmt(var, cast(var->dtype, to_prim(e, a[1]))), a[2]);
  });
  api.define("AssertStmt", "condition, message, body", [](Evaluator& e, const Bound& a) {
    AssertStmt stmt;
    stmt.condition = to_condition(e, a[0]);
    stmt.message = to_call_argument(e, a[1])->text;
    return before(make(std::move(stmt)), a[2]);
  });
  api.define("DeclBuffer", "buffer, body",
             [](Evaluator&, const Bound& a) { return before(declare_alias(to_buffer(a[0])), a[1]); });
  api.define("Allocate", "buffer, body",
             [](Evaluator&, const Bound& a) { return before(allocate(to_buffer(a[0])), a[1]); });
  api.define("IfThenElse", "condition, then_case, else_case", [](Evaluator& e, const Bound& a) {
    return box(Body{if_stmt(to_condition(e, a[0]), to_body(a[1]), a[2].is_none() ? Body() : to_body(a[2]))});
  });
  api.define("While", "condition, body", [](Evaluator& e, const Bound& a) {
    WhileStmt stmt;
    stmt.condition = to_condition(e, a[0]);
    stmt.body = to_body(a[1]);
    return box(Body{make(std::move(stmt))});
  });
  api.define("AttrStmt", "node, attr_key, value, body", [](Evaluator& e, const Bound& a) {
    AttrStmt stmt;
    stmt.node = to_attr(e, a[0]);
    stmt.key = to_text(a[1]);
    stmt.value = to_call_argument(e, a[2]);
    stmt.body = to_body(a[3]);
    return box(Body{make(std::move(stmt))});
  });
  api.define("For", "loop_var, min, extent, kind, body, annotations", make_for);
  api.define("Block", "iter_vars, reads, writes, name_hint, body, init, alloc_buffers, match_buffers, annotations",
             make_block);
  api.define("BlockRealize", "iter_values, predicate, block", realize_block);
  api.define("PrimFunc", "params, body, ret_dtype, buffer_map, attrs, span", make_function);
}

}  // namespace relaxc::python
