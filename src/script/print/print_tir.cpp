#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "script/print/printer.h"
#include "script/spelling.h"
#include "script/syntax/literal.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

bool same_range(const IndexRange& a, const IndexRange& b) {
  return same_tree(a.min, b.min) && same_tree(a.extent, b.extent);
}

/// The end from which the parser works out exactly `range`. Null if there is none.
PrimExpr stop_of(const IndexRange& range) {
  if (range.min->dtype != range.extent->dtype || !range.min->dtype.is_integer()) return {};
  PrimExpr stop = range.min + range.extent;
  return same_range(range_between(range.min, stop), range) ? stop : exact_op(PrimKind::kAdd, {range.min, range.extent});
}

bool is_plain_loop(const ForStmt& loop) {
  return loop.loop_kind == LoopKind::kSerial && loop.min.is_int(0) && !loop.step && loop.attrs.empty();
}

/// Whether the parser would put `root` back around its body.
bool is_implied(const BlockStmt& root) {
  if (root.predicate || root.init || !root.reads.empty() || !root.writes.empty() || !root.sub_buffers.empty() ||
      !root.attrs.empty())
    return false;
  if (!root.allocations.empty()) return true;
  const BlockStmt* only = root.body.size() == 1 ? root.body[0]->as<BlockStmt>() : nullptr;
  bool has_block = false;
  walk(root.body, [&](const Stmt& stmt) { has_block |= stmt->is<BlockStmt>(); });
  return has_block && !(only && only->axes.empty());
}

class TirPrinter : public Printer {
 public:
  TirPrinter(Document& document, int depth) : Printer(document, kInt32), out_(depth + 1) {}

  void print(const std::string& global, const PrimFuncNode& func, Writer& out) {
    const std::vector<std::string> params = print_params(func);
    const Attrs stated = stated_attrs(func.attrs, global);
    const std::string attributes = attrs(stated);
    const BlockStmt* root = root_block(func);
    if (root && is_implied(*root)) {
      print_allocations(*root);
      print(root->body);
    } else {
      print(func.body);
    }

    std::vector<std::string_view> options;
    if (!func.attrs.contains(attr::kGlobalSymbol)) options.emplace_back("private=True");
    if (document_.is_current()) options.emplace_back("s_tir=True");
    out.line(options.empty() ? "@T.prim_func" : strf("@T.prim_func({})", join(options)));
    const std::string result = func.result_dtype.is_void() ? "" : strf(" -> T.{}", func.result_dtype);
    out.suite(strf("def {}({}){}", document_.member(global), join(params), result), [&] {
      if (!stated.empty()) out.line("T.func_attr(" + attributes + ")");
      declare(undeclared_, out);
      for (const std::string& thread : threads_) out.line(thread);
      out.append(out_);
    });
  }

 private:
  std::vector<std::string> print_params(const PrimFuncNode& func) {
    PrimVarSet used_handles;
    walk_exprs(func.body, [&](const PrimExpr& expr) {
      if (expr.is_var() && expr->dtype.is_handle()) used_handles.insert(expr);
    });
    walk(func.body, [&](const Stmt& stmt) {
      if (const auto* definition = stmt->as<BufferStmt>()) used_handles.insert(definition->buffer->data);
    });
    std::vector<std::string> params;
    std::vector<const PrimParam*> matched;
    for (const PrimParam& param : func.params) {
      const Buffer& buffer = param.buffer;
      if (buffer && constant_extents(buffer->shape) && buffer->strides.empty() && !buffer->elem_offset &&
          !used_handles.contains(param.var) && !is_named(buffer->data.get()) && buffer->data != param.var) {
        const std::string description = describe(*buffer);
        params.push_back(strf("{}: T.Buffer({})", define_buffer(buffer), description));
        continue;
      }
      params.push_back(strf("{}: T.{}", define(param.var.get(), param.var->text), param.var->dtype));
      if (buffer) matched.push_back(&param);
    }
    for (const PrimParam* param : matched) print_buffer(param->buffer, "match_buffer", name_of(param->var) + ", ");
    return params;
  }

  /// The arguments of a buffer's constructor.
  std::string describe(const BufferNode& buffer, bool is_alias = false) {
    const auto tuple = [&](const PrimExprs& exprs) { return "(" + prims(exprs) + (exprs.size() == 1 ? ",)" : ")"); };
    std::string text = tuple(buffer.shape) + ", " + dtype_literal(buffer.dtype);
    if (is_alias || is_named(buffer.data.get())) text += ", data=" + name_of(buffer.data);
    if (!buffer.strides.empty()) text += ", strides=" + tuple(buffer.strides);
    if (const PrimExpr& offset = buffer.elem_offset)
      text += ", elem_offset=" + (offset.is_int(0) ? typed(offset->value) : prim(offset));
    if (buffer.scope != "global") text += ", scope=" + string_literal(buffer.scope);
    if (buffer.align != BufferNode().align) text += strf(", align={}", buffer.align);
    if (buffer.offset_factor != 1) text += strf(", offset_factor={}", buffer.offset_factor);
    return text;
  }

  std::string define_buffer(const Buffer& buffer) {
    const std::string name = define(buffer.get(), buffer->name);
    if (!is_named(buffer->data.get())) alias(buffer->data.get(), name + ".data");
    return name;
  }

  void print_buffer(const Buffer& buffer, std::string_view constructor, const std::string& source = {},
                    bool is_alias = false) {
    const std::string description = describe(*buffer, is_alias);
    out_.line(strf("{} = T.{}({}{})", define_buffer(buffer), constructor, source, description));
  }

  void print_allocations(const BlockStmt& block) {
    for (const Buffer& buffer : block.allocations)
      print_buffer(buffer, document_.is_current() ? "sblock_alloc_buffer" : "alloc_buffer");
  }

  std::string region(const Region& region) {
    std::vector<std::string> parts;
    for (const IndexRange& range : region.ranges) {
      const PrimExpr& whole = region.buffer->shape[std::min(parts.size(), region.buffer->shape.size() - 1)];
      const PrimExpr stop = stop_of(range);
      if (stop && range.extent.is_int(1)) {
        parts.push_back(prim(range.min));
      } else if (stop && range.min.is_int(0) && stop != range.extent && same_tree(range.extent, whole)) {
        parts.emplace_back(":");
      } else {
        const std::string start = prim(range.min);
        parts.push_back(stop ? start + ":" + prim(stop) : strf("X.range({}, {})", start, prim(range.extent)));
      }
    }
    return strf("{}[{}]", name_of(region.buffer.get(), region.buffer->name), parts.empty() ? "()" : join(parts));
  }

  std::string regions(const std::vector<Region>& all) {
    return join(mapped(all, [&](const Region& each) { return region(each); }));
  }

  /// `stop` or `start, stop`.
  std::string bounds(const IndexRange& range, bool needs_start = false) {
    if (range.min.is_int(0) && !needs_start) return prim(range.extent);
    const PrimExpr stop = range.min.is_int(0) ? range.extent : stop_of(range);
    return prims({range.min, stop ? stop : range.min + range.extent});
  }

  void print(const Body& body) {
    if (body.empty()) out_.line("T.evaluate(0)");
    for (const Stmt& stmt : body) print(*stmt);
  }

  void suite(const std::string& header, const Body& body) {
    scoped([&] { out_.suite(header, [&] { print(body); }); });
  }

  void print(const StmtNode& stmt) {
    switch (stmt.kind) {
      case StmtKind::kStore: return print_store(stmt.to<StoreStmt>());
      case StmtKind::kFor: return scoped([&] { print_loop(stmt.to<ForStmt>()); });
      case StmtKind::kBlock: return scoped([&] { print_block(stmt.to<BlockStmt>()); });
      case StmtKind::kAttr: return print_attribute(stmt.to<AttrStmt>());
      case StmtKind::kWhile: return suite("while " + prim(stmt.to<WhileStmt>().condition), stmt.to<WhileStmt>().body);
      case StmtKind::kIf: {
        const auto& branch = stmt.to<IfStmt>();
        suite("if " + prim(branch.condition), branch.then_body);
        if (!branch.else_body.empty()) suite("else", branch.else_body);
        return;
      }
      case StmtKind::kLet: {
        const auto& let = stmt.to<LetStmt>();
        const std::string value =
            let.value->kind == PrimKind::kString ? "T.StringImm(" + prim(let.value) + ")" : prim(let.value);
        const std::string dtype = strf("T.{}", let.var->dtype);
        return out_.line(strf("{}: {} = {}", define(let.var.get(), let.var->text),
                              document_.is_current() ? "T.let[" + dtype + "]" : dtype, value));
      }
      case StmtKind::kBuffer: {
        const auto& definition = stmt.to<BufferStmt>();
        const bool allocates = definition.allocates;
        return print_buffer(definition.buffer, allocates && document_.is_current() ? "alloc_buffer" : "decl_buffer", {},
                            !allocates);
      }
      case StmtKind::kEvaluate: {
        const PrimExpr& value = stmt.to<EvaluateStmt>().value;
        return out_.line("T.evaluate(" + (value->kind == PrimKind::kConst ? typed(value->value) : prim(value)) + ")");
      }
      case StmtKind::kAssert: {
        const auto& check = stmt.to<AssertStmt>();
        const std::string message = string_literal(check.message);
        const bool is_plain = check.error_kind == AssertStmt().error_kind;
        return out_.line(strf("assert {}, {}", prim(check.condition),
                              is_plain ? message : strf("({}, [{}])", string_literal(check.error_kind), message)));
      }
      case StmtKind::kJump: {
        const auto& jump = stmt.to<JumpStmt>();
        if (jump.target != JumpStmt::Target::kReturn)
          return out_.line(jump.target == JumpStmt::Target::kBreak ? "break" : "continue");
        return out_.line(jump.value ? "return " + prim(jump.value) : "return");
      }
    }
  }

  void print_store(const StoreStmt& store) {
    const std::string buffer = name_of(store.buffer.get(), store.buffer->name);
    const std::string position = indices(store.indices);
    const std::string value = prim(store.value);
    if (!store.mask) return out_.line(buffer + "[" + position + "] = " + value);
    const std::string mask = prim(store.mask);
    const std::string listed = store.indices.empty() ? "" : position;
    out_.line(document_.is_current()
                  ? strf("T.masked_store({}, {}, {})", buffer, value, listed.empty() ? mask : listed + ", " + mask)
                  : strf("{}.vstore([{}], {}, predicate={})", buffer, listed, value, mask));
  }

  void print_attribute(const AttrStmt& attribute) {
    const std::string node = attr(attribute.node);
    const std::string value = prim(attribute.value);
    const PrimVar& thread = attribute.thread_var;
    if (!thread)
      return suite(strf("with T.attr({}, {}, {})", node, string_literal(attribute.key), value), attribute.body);
    if (!is_named(thread.get())) {
      threads_.push_back(
          strf("{} = T.env_thread({}, {})", name_of(thread.get(), thread->text), node, dtype_literal(thread->dtype)));
    }
    suite(strf("with T.launch_thread({}, {})", name_of(thread), value), attribute.body);
  }

  void print_loop(const ForStmt& outer) {
    std::vector<const ForStmt*> nest = {&outer};
    while (is_plain_loop(outer) && nest.back()->body.size() == 1) {
      const ForStmt* inner = nest.back()->body[0]->as<ForStmt>();
      const auto bounds_inner = [&](const ForStmt* loop) { return uses_var(inner->extent, loop->var); };
      if (!inner || !is_plain_loop(*inner) || std::ranges::any_of(nest, bounds_inner)) break;
      nest.push_back(inner);
    }
    std::string range =
        join(mapped(nest, [&](const ForStmt* loop) { return bounds({loop->min, loop->extent}, bool(loop->step)); }));
    constexpr std::string_view kKinds[] = {"T.serial", "T.parallel", "T.vectorized", "T.unroll", "T.thread_binding"};
    const bool is_range = outer.loop_kind == LoopKind::kSerial && outer.attrs.empty();
    if (outer.step) range += (is_range ? ", " : ", step=") + prim(outer.step);
    if (outer.loop_kind == LoopKind::kThreadBinding) range += ", thread=" + string_literal(outer.thread);
    if (!outer.attrs.empty()) range += ", annotations=" + attrs(outer.attrs);
    const auto define_var = [&](const ForStmt* loop) {
      if (!loop->step) loops_[loop->var] = {loop->min, loop->extent};
      return define(loop->var.get(), loop->var->text);
    };
    const std::string_view function =
        nest.size() > 1 ? "T.grid" : (is_range ? "range" : kKinds[static_cast<size_t>(outer.loop_kind)]);
    suite(strf("for {} in {}({})", join(mapped(nest, define_var)), function, range), nest.back()->body);
  }

  bool can_remap(const BlockAxis& axis) const {
    const IndexRange* range = find_in(loops_, axis.value);
    return range && axis.kind <= AxisKind::kReduce && same_range(*range, axis.domain);
  }

  void print_axes(const std::vector<BlockAxis>& axes) {
    for (size_t i = 0; i < axes.size();) {
      size_t end = i;
      while (end < axes.size() && can_remap(axes[end])) ++end;
      const auto group = std::span(axes).subspan(i, std::max<size_t>(end - i, 1));
      std::string call;
      const std::string values = prims(mapped(group, [](const BlockAxis& axis) { return axis.value; }));
      if (end > i) {
        const auto letter = [](const BlockAxis& axis) { return axis.kind == AxisKind::kSpatial ? 'S' : 'R'; };
        call = strf("remap(\"{}\", [{}])", join(mapped(group, letter), ""), values);
      } else {
        constexpr std::string_view kKinds[] = {"spatial", "reduce", "scan", "opaque"};
        const std::string domain = bounds(axes[i].domain);
        call = strf("{}({}, {})", kKinds[static_cast<size_t>(axes[i].kind)],
                    axes[i].domain.min.is_int(0) ? domain : "(" + domain + ")", values);
      }
      const auto define_var = [&](const BlockAxis& axis) { return define(axis.var.get(), axis.var->text); };
      out_.line(join(mapped(group, define_var)) + " = T.axis." + call);
      i += group.size();
    }
  }

  void print_block(const BlockStmt& block) {
    const std::string_view keyword = document_.is_current() ? "sblock" : "block";
    out_.suite(strf("with T.{}({})", keyword, string_literal(block.name)), [&] {
      print_axes(block.axes);
      if (block.predicate) out_.line("T.where(" + prim(block.predicate) + ")");
      print_allocations(block);
      for (const SubBuffer& part : block.sub_buffers)
        print_buffer(part.buffer, "match_buffer", region(part.source) + ", ");
      out_.line("T.reads(" + regions(block.reads) + ")");
      out_.line("T.writes(" + regions(block.writes) + ")");
      if (!block.attrs.empty()) out_.line(strf("T.{}_attr({})", keyword, attrs(block.attrs)));
      if (block.init) suite("with T.init()", *block.init);
      print(block.body);
    });
  }

  Writer out_;
  /// The declarations of the variables of threads.
  std::vector<std::string> threads_;
  std::unordered_map<PrimVar, IndexRange> loops_;
};

}  // namespace

void print_prim_func(Document& document, const std::string& global, const PrimFuncNode& func, Writer& out) {
  TirPrinter(document, out.depth()).print(global, func, out);
}

}  // namespace relaxc::script
