// The functions of `T` that build statements, or the parts of a block.

#include "arith/build.h"
#include "ir/equal.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "script/read/tir_builder.h"
#include "script/spelling.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

#define RELAXC_BUFFER_PARAMETERS                                                                                    \
  "shape=, dtype=, data=, strides=, elem_offset=, scope=, align=, offset_factor=, buffer_type=, axis_separators=, " \
  "layout=, annotations="

PrimExpr zero() { return prim_const(kInt32, 0); }

/// From the parameters above, which start at `first`. `like` supplies a shape that is left out.
Buffer read_buffer(Evaluator& e, const Bound& a, size_t first = 0, const Region* like = nullptr) {
  const auto given = [&](size_t i) { return a[first + i].is_none() ? nullptr : &a[first + i]; };
  if (!given(0) && !like) throw Error(codes::kArgumentCount, {}, "a buffer needs a shape");
  BufferNode buffer;
  buffer.name = e.next_name("buffer");
  buffer.span = e.span();
  buffer.shape =
      given(0) ? to_extents(e, *given(0)) : mapped(like->ranges, [](const IndexRange& r) { return r.extent; });
  as_extents(buffer.shape);
  if (buffer.shape.size() > kMaxRank)
    throw Error(codes::kLimit, {}, "rank {} is above the limit of {}", buffer.shape.size(), kMaxRank);
  buffer.dtype = given(1) ? to_dtype(*given(1)) : (given(0) ? kFloat32 : like->buffer->dtype);
  buffer.data = given(2) ? to_prim(e, *given(2)) : prim_var(buffer.name, kHandle, buffer.span);
  if (!buffer.data.is_var() || !buffer.data->dtype.is_handle()) throw wrong_value("a handle as `data`", *given(2));
  if (given(3)) buffer.strides = to_extents(e, *given(3));
  if (!buffer.strides.empty() && buffer.strides.size() != buffer.shape.size()) {
    throw Error(codes::kRankMismatch, {}, "this buffer has rank {}, but {}", buffer.shape.size(),
                counted(buffer.strides.size(), "stride"));
  }
  if (given(4) && given(4)->as_int() != 0) buffer.elem_offset = to_extent(e, *given(4));
  if (given(5) && !to_text(*given(5)).empty()) buffer.scope = to_text(*given(5));
  if (given(6) && to_int(*given(6)) > 0) buffer.align = static_cast<int>(to_scalar(*given(6), kInt32).integer);
  if (given(7) && to_int(*given(7)) > 0) buffer.offset_factor = static_cast<int>(to_scalar(*given(7), kInt32).integer);
  if (auto* builder = e.reader ? e.reader->tir_builder() : nullptr) builder->buffer_data.insert(buffer.data);
  return make(std::move(buffer));
}

Value plain_buffer(Evaluator& e, const Bound& a) {
  const Buffer buffer = read_buffer(e, a);
  if (auto* builder = e.reader ? e.reader->tir_builder() : nullptr; builder && !a[2].is_none())
    builder->emit(declare_alias(buffer));
  return buffer;
}

Value declare_buffer(Evaluator& e, const Bound& a) {
  TirBuilder& builder = TirBuilder::of(e, "decl_buffer");
  const Buffer buffer = read_buffer(e, a);
  builder.emit(a[2].is_none() ? allocate(buffer) : declare_alias(buffer));
  return buffer;
}

Value block_buffer(Evaluator& e, const Bound& a) {
  BlockStmt& owner = TirBuilder::of(e, "alloc_buffer").owner();
  return owner.allocations.emplace_back(read_buffer(e, a));
}

Buffer allocate_in_scope(Evaluator& e, const Value& shape, const Value& dtype, std::string scope) {
  TirBuilder& builder = TirBuilder::of(e, "allocate");
  Buffer buffer = make_buffer(e.next_name("buffer"), dtype.is_none() ? kFloat32 : to_dtype(dtype), to_extents(e, shape),
                              std::move(scope));
  builder.buffer_data.insert(buffer->data);
  builder.emit(allocate(buffer));
  return buffer;
}

/// `T.realize(A[0:n], scope)` gives memory to a buffer that is not a parameter's.
Value realize(Evaluator& e, const Bound& a) {
  TirBuilder& builder = TirBuilder::of(e, "realize");
  const Buffer buffer = to_region(e, a[0]).buffer;
  if (std::ranges::count(builder.params, buffer, &PrimParam::buffer) == 0) builder.emit(allocate(buffer));
  return make_item<Alias>(buffer);
}

/// The data becomes stores, as the IR has no constant memory.
Value allocate_constant(Evaluator& e, const Bound& a) {
  const Tensor data = to_tensor(a[0], to_dtype(a[1]));
  const Buffer buffer = allocate_in_scope(e, to_constant_shape(a[2]).volume(), a[1], "global");
  if (!buffer->shape[0].is_int(data.size()))
    throw Error(codes::kShapeMismatch, {}, "the data does not have these extents");
  for (int64_t i = 0; i < data.size(); ++i)
    TirBuilder::of(e, "allocate_const").emit(store(buffer, {i}, prim_const(data.get(i))));
  return make_item<Alias>(buffer->data);
}

Value match_buffer(Evaluator& e, const Bound& a) {
  TirBuilder& builder = TirBuilder::of(e, "match_buffer");
  if (const auto* handle = a[0].as<PrimExpr>(); handle && handle->is_var()) {
    const Buffer buffer = read_buffer(e, a, 1);
    builder.match_parameter(*handle, buffer);
    return buffer;
  }
  const Region source = to_region(e, a[0]);
  const Buffer buffer = read_buffer(e, a, 1, &source);
  if (buffer->dtype != source.buffer->dtype) {
    throw Error(codes::kDTypeMismatch, {}, "`{}` is {}, but `{}` is {}", buffer->name, buffer->dtype,
                source.buffer->name, source.buffer->dtype);
  }
  const int64_t dropped = std::ssize(source.ranges) - std::ssize(buffer->shape);
  if (dropped < 0) throw Error(codes::kRankMismatch, {}, "`{}` has a higher rank than the region", buffer->name);
  for (int64_t i = 0; i < std::ssize(source.ranges); ++i) {
    const std::optional<int64_t> wanted = i < dropped ? 1 : buffer->shape[i - dropped].as_int();
    const std::optional<int64_t> actual = source.ranges[i].extent.as_int();
    if (!wanted || !actual || wanted == actual) continue;
    throw Error(codes::kShapeMismatch, {}, "axis {} of the region has extent {}, but `{}` needs {}", i, *actual,
                buffer->name, *wanted);
  }
  builder.block("match_buffer").block.sub_buffers.push_back({buffer, source});
  return buffer;
}

ForStmt loop_over(Evaluator& e, const Value& start, const Value& stop) {
  const PrimExpr last = to_prim(e, stop.is_none() ? start : stop);
  const PrimExpr first = stop.is_none() ? zero() : to_prim(e, start);
  const IndexRange range = range_between(first, last);
  ForStmt loop;
  loop.min = range.min;
  loop.extent = first.is_int(0) ? cast(range.min->dtype, last) : range.extent;
  return loop;
}

/// "start, stop=, step=, annotations=, thread=", where a thread may stand in the place of `stop` or of `step`.
BuiltinFunction loop(LoopKind kind) {
  return [kind](Evaluator& e, const Bound& a) {
    const auto number = [&](size_t i) {
      return a[i].as<std::string>() && kind == LoopKind::kThreadBinding ? Value() : a[i];
    };
    ForStmt loop = loop_over(e, a[0], number(1));
    loop.loop_kind = kind;
    if (!number(2).is_none()) loop.step = cast(loop.min->dtype, to_prim(e, a[2]));
    if (loop.step.is_int(1)) loop.step = {};
    if (loop.step.as_int().value_or(1) <= 0) throw Error(codes::kInvalidArgument, {}, "a loop's step must be positive");
    loop.attrs = to_attrs(e, a[3]);
    if (kind == LoopKind::kThreadBinding)
      loop.thread = to_text(a[a[1].as<std::string>() ? 1 : (a[2].as<std::string>() ? 2 : 4)]);
    return make_item<Loops>(std::vector{std::move(loop)});
  };
}

Value grid(Evaluator& e, const Bound& a) {
  const auto each = [&](const Value& extent) {
    const Values ends = as_values(extent);
    return ends.size() == 2 ? loop_over(e, ends[0], ends[1]) : loop_over(e, extent, {});
  };
  return make_item<Loops>(mapped(a.rest, each));
}

Value add_axis(Evaluator& e, AxisKind kind, const IndexRange& domain, const PrimExpr& value) {
  BlockStmt& block = TirBuilder::of(e, "axis").block("axis").block;
  if (!value->dtype.is_integer() || value->dtype.is_vector())
    throw wrong_value("an integer as the value of an axis", value);
  const DType dtype = value->dtype.bits > domain.extent->dtype.bits ? value->dtype : domain.extent->dtype;
  const PrimVar var = prim_var(e.next_name("v"), dtype, e.span());
  block.axes.push_back({var, kind, {cast(dtype, domain.min), cast(dtype, domain.extent)}, cast(dtype, value)});
  return var;
}

BuiltinFunction axis(AxisKind kind) {
  return [kind](Evaluator& e, const Bound& a) {
    const Values ends = as_values(a[0]);
    const auto* range = a[0].as<Boxed<IndexRange>>();
    const ForStmt over =
        range ? ForStmt() : (ends.size() == 2 ? loop_over(e, ends[0], ends[1]) : loop_over(e, a[0], {}));
    return make_item<Alias>(
        add_axis(e, kind, range ? range->value : IndexRange{over.min, over.extent}, to_prim(e, a[1])));
  };
}

Value remap(Evaluator& e, const Bound& a) {
  const std::string& kinds = to_text(a[0]);
  const Values loops = as_values(a[1]);
  if (kinds.size() != loops.size()) {
    throw Error(codes::kArgumentCount, {}, "T.axis.remap is given {}, but {}", counted(kinds.size(), "kind"),
                counted(loops.size(), "loop"));
  }
  Values vars;
  for (const char kind : kinds) {
    if (kind != 'S' && kind != 'R')
      throw Error(codes::kInvalidArgument, {}, "the kind of an axis is S or R, not `{}`", kind);
    const PrimExpr var = to_prim(e, loops[vars.size()]);
    vars.push_back(add_axis(e, kind == 'S' ? AxisKind::kSpatial : AxisKind::kReduce,
                            TirBuilder::of(e, "axis").range_of_loop(var), var));
  }
  return make_item<Alias>(vars.size() == 1 ? vars[0] : list_of(vars));
}

BuiltinFunction regions(bool is_write) {
  return [is_write](Evaluator& e, const Bound& a) {
    const std::string_view name = is_write ? "writes" : "reads";
    TirBuilder& builder = TirBuilder::of(e, name);
    TirBuilder::OpenBlock& open = builder.block(name);
    if (std::exchange(is_write ? open.has_writes : open.has_reads, true))
      throw Error(codes::kDuplicate, {}, "a block has only one `T.{}`", name);
    for (const Value& given : a.rest) {
      for (const Value& item : as_values(given))
        builder.hoist_alias((is_write ? open.block.writes : open.block.reads).emplace_back(to_region(e, item)).buffer);
    }
    return Value();
  };
}

Value where(Evaluator& e, const Bound& a) {
  TirBuilder::OpenBlock& open = TirBuilder::of(e, "where").block("where");
  if (std::exchange(open.has_predicate, true)) throw Error(codes::kDuplicate, {}, "a block has only one `T.where`");
  const PrimExpr predicate = a[0].as_int() ? prim_bool(to_bool(a[0])) : to_prim(e, a[0]);
  if (!a[0].as_int() || !predicate.is_int(1)) open.block.predicate = predicate;
  return {};
}

/// Two dicts under one key are merged in turn.
Attrs merged(Attrs attrs, const Attrs& more) {
  for (const auto& [key, value] : more) {
    const bool differs = attrs.contains(key) && !structural_equal(attrs[key], value);
    if (differs && !(attrs[key].as<Attrs>() && value.as<Attrs>()))
      throw Error(codes::kDuplicate, {}, "the block has the attribute `{}` already", key);
    attrs.set(key, differs ? AttrValue(merged(*attrs[key].as<Attrs>(), *value.as<Attrs>())) : value);
  }
  return attrs;
}

Value block_attrs(Evaluator& e, const Bound& a) {
  TirBuilder& builder = TirBuilder::of(e, "block_attr");
  const Attrs given = to_attrs(e, a[0]);
  // Outside a block, attributes give the function a root block to hold them. With none there is no block to speak of.
  BlockStmt& block = given.empty() ? builder.block("block_attr").block : builder.owner();
  block.attrs = merged(block.attrs, given);
  return {};
}

Value attribute(Evaluator& e, const Bound& a) {
  AttrStmt stmt;
  if (const auto* dict = a[0].as<Dict>(); dict && a[1].is_none()) {
    if (dict->entries.size() != 1) throw wrong_value("a dict of one attribute", a[0]);
    stmt.node = 0;
    stmt.key = to_text(dict->entries[0].first);
    stmt.value = to_call_argument(e, dict->entries[0].second);
    return make_item<Opener>(Opener::Kind::kAttr, "", std::move(stmt));
  }
  // A node that is a variable or a buffer is kept by name.
  const auto* var = a[0].as<PrimExpr>();
  stmt.node = var && var->is_var() ? AttrValue((*var)->text)
                                   : (a[0].as<Buffer>() ? AttrValue((*a[0].as<Buffer>())->name) : to_attr(e, a[0]));
  stmt.key = to_text(a[1]);
  stmt.value = to_call_argument(e, a[2]);
  return make_item<Opener>(Opener::Kind::kAttr, "", std::move(stmt));
}

PrimVar new_thread(Evaluator& e, const Value& tag, DType dtype) {
  PrimVar var = prim_var(e.next_name("thread"), dtype, e.span());
  TirBuilder::of(e, "env_thread").threads[var] = to_text(tag);
  return var;
}

Value launch_thread(Evaluator& e, const Bound& a) {
  AttrStmt stmt;
  stmt.key = "thread_extent";
  stmt.value = to_prim(e, a[1]);
  stmt.thread_var = a[0].as<std::string>() ? new_thread(e, a[0], stmt.value->dtype) : to_prim(e, a[0]);
  const std::string* tag = find_in(TirBuilder::of(e, "launch_thread").threads, stmt.thread_var);
  if (!tag) throw wrong_value("a thread's tag or a variable of `T.env_thread`", a[0]);
  stmt.node = *tag;
  return make_item<Opener>(Opener::Kind::kAttr, "", std::move(stmt));
}

Value bind(Evaluator& e, const Bound& a) {
  TirBuilder& builder = TirBuilder::of(e, "bind");
  if (a[2].is_none()) return make_item<Alias>(builder.let(e, e.next_name("v"), a[0], to_dtype(a[1])));
  const PrimExpr var = to_prim(e, a[2]);
  if (!var.is_var()) throw wrong_value("a variable", a[2]);
  builder.emit(let_stmt(var, to_prim(e, a[0])));
  return make_item<Alias>(var);
}

BuiltinFunction jump(JumpStmt::Target target) {
  return [target](Evaluator& e, const Bound& a) {
    JumpStmt stmt;
    stmt.target = target;
    if (!a.named.empty()) stmt.value = to_prim(e, a[0]);
    TirBuilder::of(e, "ret").emit(make(std::move(stmt)));
    return Value();
  };
}

Value store_statement(Evaluator& e, const Value& target, const Value& value, const Value& indices, const Value& mask) {
  const auto* buffer = target.as<Buffer>();
  if (!buffer) throw wrong_value("a buffer", target);
  TirBuilder::of(e, "buffer_store")
      .emit(store(*buffer, to_indices(e, *buffer, indices), to_prim(e, value),
                  mask.is_none() ? PrimExpr() : to_prim(e, mask)));
  return {};
}

void add_buffers(Namespace& T) {
  T.define_type("Buffer buffer buffer_decl", RELAXC_BUFFER_PARAMETERS, plain_buffer);
  T.define("match_buffer", "param, " RELAXC_BUFFER_PARAMETERS, match_buffer);
  T.define("decl_buffer", RELAXC_BUFFER_PARAMETERS, declare_buffer);
  T.define("sblock_alloc_buffer", RELAXC_BUFFER_PARAMETERS, block_buffer);
  T.define("alloc_buffer", RELAXC_BUFFER_PARAMETERS,
           [](Evaluator& e, const Bound& a) { return e.is_current() ? declare_buffer(e, a) : block_buffer(e, a); });
  T.define("alloc_local", "shape, dtype=", [](Evaluator& e, const Bound& a) -> Value {
    return allocate_in_scope(e, a[0], a[1], "local");
  });
  T.define("alloc_shared", "shape, dtype=", [](Evaluator& e, const Bound& a) -> Value {
    return allocate_in_scope(e, a[0], a[1], "shared");
  });
  T.define("allocate", "extents, dtype, scope=, condition=, annotations=", [](Evaluator& e, const Bound& a) {
    return make_item<Alias>(
        allocate_in_scope(e, a[0], a[1], a[2].is_none() || to_text(a[2]).empty() ? "global" : to_text(a[2]))->data);
  });
  T.define("realize", "buffer_slice, storage_scope=, condition=", realize);
  T.define("allocate_const", "data, dtype, extents, annotations=", allocate_constant);
  T.define("buffer_store", "buffer, value, indices, predicate=", [](Evaluator& e, const Bound& a) {
    return store_statement(e, a[0], a[1], a[2], a[3]);
  });
  T.define("masked_store", "buffer, value, *indices_and_mask", [](Evaluator& e, const Bound& a) {
    if (a.rest.empty()) throw Error(codes::kArgumentCount, {}, "T.masked_store needs indices and a mask");
    return store_statement(e, a[0], a[1], list_from(a.rest.first(a.rest.size() - 1)), a.rest.back());
  });
}

}  // namespace

void add_tir_statements(Library& library) {
  Namespace& T = library.tir;
  add_buffers(T);
  constexpr std::string_view kLoop = "start, stop=, step=, annotations=, thread=";
  T.define("serial", kLoop, loop(LoopKind::kSerial));
  T.define("parallel", kLoop, loop(LoopKind::kParallel));
  T.define("vectorized", kLoop, loop(LoopKind::kVectorized));
  T.define("unroll", kLoop, loop(LoopKind::kUnrolled));
  T.define("thread_binding", kLoop, loop(LoopKind::kThreadBinding));
  T.define("grid", "*extents", grid);

  T.define("block sblock", "name=, no_realize=", [](Evaluator&, const Bound& a) {
    return make_item<Opener>(Opener::Kind::kBlock, a[0].is_none() ? "" : to_text(a[0]));
  });
  T.define("init", "", [](Evaluator&, const Bound&) { return make_item<Opener>(Opener::Kind::kInit); });
  T.define("axis.spatial axis.S", "dom, binding, dtype=", axis(AxisKind::kSpatial));
  T.define("axis.reduce axis.R", "dom, binding, dtype=", axis(AxisKind::kReduce));
  T.define("axis.scan", "dom, binding, dtype=", axis(AxisKind::kScan));
  T.define("axis.opaque", "dom, binding, dtype=", axis(AxisKind::kOpaque));
  T.define("axis.remap", "kinds, bindings, dtype=", remap);
  T.define("reads", "*regions", regions(false));
  T.define("writes", "*regions", regions(true));
  T.define("where", "predicate", where);
  T.define("block_attr sblock_attr", "attrs", block_attrs);

  T.define("attr", "node, attr_key=, value=", attribute);
  T.define("launch_thread", "thread, extent", launch_thread);
  T.define("env_thread", "thread_tag, dtype=", [](Evaluator& e, const Bound& a) {
    return make_item<Alias>(new_thread(e, a[0], a[1].is_none() ? kInt32 : to_dtype(a[1])));
  });
  T.define("bind Bind LetStmt", "value, type_annotation=, var=", bind);
  T.define("ret Return", "val", jump(JumpStmt::Target::kReturn));
  T.define("break_loop Break", "", jump(JumpStmt::Target::kBreak));
  T.define("continue_loop Continue", "", jump(JumpStmt::Target::kContinue));
  T.define("evaluate", "value", [](Evaluator& e, const Bound& a) {
    TirBuilder& builder = TirBuilder::of(e, "evaluate");
    if (a[0].as<Buffer>()) throw wrong_value("an expression", a[0]);
    if (!a[0].is_none() && a[0].as_int() != 0) builder.emit(evaluate(to_call_argument(e, a[0])));
    return Value();
  });
  T.define("func_attr", "attrs", [](Evaluator& e, const Bound& a) {
    TirBuilder::of(e, "func_attr").add_attrs(to_attrs(e, a[0]));
    return Value();
  });
}

}  // namespace relaxc::script
