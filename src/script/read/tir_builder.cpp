#include "script/read/tir_builder.h"

#include "arith/build.h"
#include "ir/regions.h"
#include "ir/stmt_span.h"
#include "ir/stmt_traverse.h"
#include "script/codes.h"
#include "script/meta/convert.h"
#include "script/read/body_reader.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

/// The deepest nest of loops, whether written one by one or with `T.grid`.
constexpr size_t kMaxLoops = 256;

PrimExpr as_condition(const PrimExpr& value) { return value->dtype.is_integer() ? ne(value, 0) : value; }

}  // namespace

TirBuilder::TirBuilder() : frames_(1) { root_.name = "root"; }

TirBuilder& TirBuilder::of(const Evaluator& evaluator, std::string_view name) {
  if (TirBuilder* builder = evaluator.reader ? evaluator.reader->tir_builder() : nullptr) return *builder;
  throw Error(codes::kMisplaced, {}, "`T.{}` belongs in the body of a PrimFunc", name);
}

void TirBuilder::emit(const Stmt& stmt) { frames_.back().body.push_back(stmt->span ? stmt : with_span(stmt, span)); }

PrimVar TirBuilder::let(Evaluator& evaluator, std::string name, const Value& value, DType dtype) {
  PrimExpr expr =
      value.is_number() && !dtype.is_void() ? prim_const(to_scalar(value, dtype)) : to_prim(evaluator, value);
  if (!dtype.is_void() && dtype != expr->dtype) {
    throw Error(codes::kDTypeMismatch, {}, "`{}` is declared as {}, but its value is {}", name, dtype, expr->dtype);
  }
  PrimVar var = prim_var(std::move(name), expr->dtype, span);
  emit(let_stmt(var, std::move(expr)));
  return var;
}

void TirBuilder::add_attrs(const Attrs& more) { add_new_attrs(attrs, more); }

template <class Node>
void TirBuilder::open_part(Node stmt, Body Node::* field) {
  stmt.span = stmt.span.or_else(span);
  frames_.push_back(
      {[this, stmt, field](Body body) { emit(edit(stmt, [&](Node& whole) { whole.*field = std::move(body); })); }});
}

void TirBuilder::open(const Loops& loops, const PrimExprs& vars) {
  size_t depth = vars.size();
  for (const Frame& frame : frames_) depth += frame.loops.size();
  if (depth > kMaxLoops) throw Error(codes::kLimit, {}, "more than {} loops are nested", kMaxLoops);
  Frame frame{[this, nest = loops.nest, vars, place = span](Body body) {
    for (size_t i = vars.size(); i-- > 0;) {
      ForStmt loop = nest[i];
      loop.span = place;
      loop.var = vars[i];
      loop.body = std::move(body);
      body = {make(std::move(loop))};
    }
    append(frames_.back().body, body);
  }};
  for (size_t i = 0; i < vars.size(); ++i)
    frame.loops.emplace_back(vars[i], IndexRange{loops.nest[i].min, loops.nest[i].extent});
  frames_.push_back(std::move(frame));
}

void TirBuilder::open(const Opener& opener) {
  switch (opener.kind) {
    case Opener::Kind::kAttr: return open_part(opener.attribute, &AttrStmt::body);
    case Opener::Kind::kInit:
      if (block("init").block.init) throw Error(codes::kDuplicate, {}, "a block has only one `T.init`");
      blocks_.back().block.init.emplace();
      return frames_.push_back({[this](Body body) { blocks_.back().block.init = std::move(body); }});
    case Opener::Kind::kBlock:
      blocks_.emplace_back().block.name = opener.name;
      blocks_.back().block.span = span;
      return frames_.push_back({.finish = [this](Body body) { close_block(std::move(body)); }, .is_block = true});
  }
}

void TirBuilder::open_while(const PrimExpr& condition) {
  WhileStmt loop;
  loop.condition = as_condition(condition);
  open_part(std::move(loop), &WhileStmt::body);
}

void TirBuilder::open_then(const PrimExpr& condition) {
  IfStmt branch;
  branch.condition = as_condition(condition);
  open_part(std::move(branch), &IfStmt::then_body);
}

void TirBuilder::open_else() {
  Body& body = frames_.back().body;
  if (body.empty() || !body.back()->is<IfStmt>() || !body.back()->to<IfStmt>().else_body.empty())
    throw Error(codes::kMisplaced, {}, "`T.Else` belongs right after `T.Then`");
  IfStmt branch = body.back()->to<IfStmt>();
  body.pop_back();
  open_part(std::move(branch), &IfStmt::else_body);
}

void TirBuilder::close() {
  Frame frame = std::move(frames_.back());
  frames_.pop_back();
  frame.finish(std::move(frame.body));
}

void TirBuilder::abandon() {
  if (frames_.back().is_block) blocks_.pop_back();
  frames_.pop_back();
}

void TirBuilder::close_block(Body body) {
  OpenBlock open = std::move(blocks_.back());
  blocks_.pop_back();
  open.block.body = std::move(body);
  if (frames_.size() > 1 || !open.block.axes.empty()) return emit(complete(std::move(open)));
  possible_roots_.emplace_back(statements().size(), open);
  emit(make(std::move(open.block)));
}

Stmt TirBuilder::complete(OpenBlock open) const {
  if (open.has_reads && open.has_writes) return make(std::move(open.block));
  Regions regions = infer_regions(open.block);
  if (buffer_data.contains(regions.raw_access)) {
    throw Error(codes::kOpaqueAccess, open.block.span, "this block uses `{}.data`, so its regions cannot be inferred",
                regions.raw_access)
        .help("write out both `T.reads` and `T.writes`");
  }
  if (!open.has_reads) open.block.reads = std::move(regions.reads);
  if (!open.has_writes) open.block.writes = std::move(regions.writes);
  return make(std::move(open.block));
}

TirBuilder::OpenBlock& TirBuilder::block(std::string_view name) {
  if (blocks_.empty()) throw Error(codes::kMisplaced, {}, "`T.{}` belongs in a block", name);
  return blocks_.back();
}

void TirBuilder::hoist_alias(const Buffer& buffer) {
  Body& body = frames_.back().body;
  const auto declaration = std::ranges::find_if(body, [&](const Stmt& stmt) {
    return stmt->is<BufferStmt>() && stmt->to<BufferStmt>().buffer == buffer && !stmt->to<BufferStmt>().allocates;
  });
  if (!frames_.back().is_block || declaration == body.end()) return;
  frames_[frames_.size() - 2].body.push_back(*declaration);
  body.erase(declaration);
}

void TirBuilder::match_parameter(const PrimExpr& handle, const Buffer& buffer) {
  const auto param = std::ranges::find(params, handle, &PrimParam::var);
  if (param == params.end() || !handle->dtype.is_handle())
    throw wrong_value("a `T.handle` parameter or a region", handle);
  if (param->buffer)
    throw Error(codes::kDuplicate, {}, "`{}` is matched with `{}` already", handle, param->buffer->name);
  param->buffer = buffer;
}

IndexRange TirBuilder::range_of_loop(const PrimExpr& var) const {
  for (const Frame& frame : frames_) {
    for (const auto& [own, range] : frame.loops) {
      if (own == var) return range;
    }
  }
  throw wrong_value("the variable of a loop", var);
}

Body TirBuilder::function_body() {
  Body body = statements();
  bool needs_root = !root_.allocations.empty() || !root_.attrs.empty();
  if (!needs_root && body.size() == 1 && possible_roots_.size() == 1) return body;
  for (const auto& [position, open] : possible_roots_) body[position] = complete(open);
  walk(body, [&](const Stmt& stmt) { needs_root |= stmt->is<BlockStmt>(); });
  if (!needs_root) return body;
  root_.body = std::move(body);
  return {make(root_)};
}

}  // namespace relaxc::script
