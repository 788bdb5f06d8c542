#include "script/read/tir_reader.h"

#include "arith/build.h"
#include "ir/regions.h"
#include "ir/stmt_span.h"
#include "ir/stmt_traverse.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

/// The deepest nest of loops, whether written one by one or with `T.grid`.
constexpr size_t kMaxLoops = 256;

PrimExpr first_element() { return prim_const(kInt32, 0); }

Stmt jump(JumpStmt::Target target, PrimExpr value = {}) {
  JumpStmt stmt;
  stmt.target = target;
  stmt.value = std::move(value);
  return make(std::move(stmt));
}

}  // namespace

TirReader::TirReader(Evaluator& evaluator, Report& report, Definition definition)
    : BodyReader(evaluator, report, std::move(definition)) {
  symbols_.quoted_dtype = kInt32;
  root_.name = "root";
}

TirReader& TirReader::of(const Evaluator& evaluator, std::string_view name) {
  if (auto* reader = dynamic_cast<TirReader*>(evaluator.reader)) return *reader;
  throw Error(codes::kMisplaced, {}, "`T.{}` belongs in the body of a PrimFunc", name);
}

Type TirReader::read_signature() {
  const Nodes parameters = definition_.parameters();
  params_.resize(parameters.size());
  // Scalars first, since any buffer's shape may use them.
  for (const bool wants_names : {true, false}) {
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Node& annotation = (*parameters[i])[0];
      if ((annotation.kind == Syntax::kAttribute) != wants_names) continue;
      report_.attempt(evaluator_, annotation, [&] {
        evaluator_.pending_names = {parameters[i]->text};
        const Value value = evaluator_.evaluate(annotation);
        if (const auto* buffer = value.as<Buffer>()) {
          params_[i] = buffer_param(*buffer);
          buffer_data.insert((*buffer)->data);
          return evaluator_.define(parameters[i]->text, value);
        }
        if (!value.as<ScalarType>() && !value.as<Declaration>())
          throw wrong_value("`T.Buffer(...)`, `T.handle` or a scalar type", value);
        params_[i].var = declare_scalar(*parameters[i], to_dtype(value));
      });
    }
  }
  if (definition_.result()) result_dtype_ = to_dtype(evaluator_.evaluate(*definition_.result()));
  if (std::ranges::any_of(params_, [](const PrimParam& param) { return !param.var; })) return {};
  const Type type = make_prim_func(params_, {}, {}, result_dtype_)->type;
  return edit(type->to<FuncType>(), [](FuncType& unread) { unread.pure = false; });
}

Expr TirReader::read_body() {
  if (evaluator_.is_current()) {
    for_each_node(definition_.body(), [&](const Node& node) {
      if (node.kind < Syntax::kAssign) return;
      for_each_assigned_name(node, [&](const Node& name) { ++assignments_[name.text]; });
    });
  }
  read_statements(definition_.body().children);
  Body body = rooted(std::move(top_));
  return make_prim_func(params_, std::move(body), attrs(!definition_.options.is_private), result_dtype_,
                        evaluator_.span_of(*definition_.node));
}

Body TirReader::rooted(Body body) {
  bool needs_root = !root_.allocations.empty() || !root_.attrs.empty();
  if (!needs_root && body.size() == 1 && possible_roots_.size() == 1) return body;
  for (const auto& entry : possible_roots_) {
    report_.attempt(evaluator_, *definition_.node, [&] { body[entry.first] = complete(entry.second); });
  }
  walk(body, [&](const Stmt& stmt) { needs_root |= stmt->is<BlockStmt>(); });
  if (!needs_root) return body;
  root_.body = std::move(body);
  return {make(std::move(root_))};
}

void TirReader::emit(const Stmt& stmt) {
  out_->push_back(stmt->span ? stmt : with_span(stmt, evaluator_.span_of(*statement_)));
}

TirReader::OpenBlock& TirReader::block(std::string_view name) {
  if (!block_) throw Error(codes::kMisplaced, {}, "`T.{}` belongs in a block", name);
  return *block_;
}

void TirReader::match_parameter(const PrimExpr& handle, const Buffer& buffer) {
  const auto param = std::ranges::find(params_, handle, &PrimParam::var);
  if (param == params_.end() || !handle->dtype.is_handle())
    throw wrong_value("a `T.handle` parameter or a region", handle);
  if (param->buffer)
    throw Error(codes::kDuplicate, {}, "`{}` is matched with `{}` already", handle, param->buffer->name);
  param->buffer = buffer;
}

IndexRange TirReader::range_of_loop(const PrimExpr& var) const {
  if (const IndexRange* range = find_in(loops_, var)) return *range;
  throw wrong_value("the variable of a loop", var);
}

Body TirReader::read_suite(Nodes statements, FunctionRef<void()> enter) {
  Body body;
  const Override out(out_, &body);
  const Override scope(evaluator_.scope, evaluator_.inner_scope());
  enter();
  read_statements(statements);
  return body;
}

PrimExpr TirReader::condition(const Node& node) {
  const PrimExpr value = to_prim(evaluator_, evaluator_.evaluate(node));
  return value->dtype.is_integer() ? ne(value, 0) : value;
}

void TirReader::read(const Node& statement, Nodes& rest) {
  const Override place(statement_, &statement);
  switch (statement.kind) {
    case Syntax::kExpression: return read_expression(statement, rest);
    case Syntax::kAnnotated:
      if (statement.children[2]) return read_assignment(statement[0], statement[2], &statement[1], rest);
      if (!evaluator_.is_current() || statement[0].kind != Syntax::kName) break;
      new_cell(statement[0], to_dtype(evaluator_.evaluate(statement[1])));
      return;
    case Syntax::kAssign:
      if (statement.children.size() > 2) break;
      return read_assignment(statement[0], statement[1], nullptr, rest);
    case Syntax::kAugmented: return read_augmented(statement);
    case Syntax::kAssert: return read_assert(statement);
    case Syntax::kIf: return read_if(statement);
    case Syntax::kFor: return read_for(statement);
    case Syntax::kWith: return read_with(statement[0].children, statement[1]);
    case Syntax::kReturn:
      return emit(jump(JumpStmt::Target::kReturn,
                       statement.children[0] ? to_prim(evaluator_, evaluator_.evaluate(statement[0])) : PrimExpr()));
    case Syntax::kJump:
      if (statement.text != "pass")
        emit(jump(statement.text == "break" ? JumpStmt::Target::kBreak : JumpStmt::Target::kContinue));
      return;
    case Syntax::kWhile: {
      if (statement.children[2]) throw Error(codes::kInvalidStatement, {}, "a loop cannot have an `else`");
      WhileStmt loop;
      loop.span = evaluator_.span_of(statement);
      loop.condition = condition(statement[0]);
      loop.body = read_suite(statement[1].children);
      return emit(make(std::move(loop)));
    }
    case Syntax::kDef:
      if (const auto macro = read_decorators(evaluator_, statement);
          macro &&
          (macro->options.kind == Decorator::Kind::kMacro || macro->options.kind == Decorator::Kind::kInline)) {
        return evaluator_.define(statement.text, make_macro(evaluator_, *macro));
      }
      [[fallthrough]];
    default: throw unsupported(statement, "a PrimFunc");
  }
  throw Error(codes::kInvalidStatement, {}, "an assignment has one target and one value");
}

void TirReader::read_expression(const Node& statement, Nodes& rest) {
  const Value value = evaluator_.evaluate(statement[0]);
  if (const auto* expr = value.as<PrimExpr>()) return emit(evaluate(*expr));
  if (const auto* opener = value.as<Opener>(); opener && opener->kind == Opener::Kind::kAttr) {
    return read_attribute(opener->attribute, nullptr, [&] { return read_suite(std::exchange(rest, {})); });
  }
  if (!value.as<Item>() || value.as<Alias>()) return;
  throw Error(codes::kUnusedValue, {}, "this gives {}, which is not used", describe(value));
}

void TirReader::read_assignment(const Node& target, const Node& source, const Node* annotation, Nodes& rest) {
  for_each_target(target, [&](const Node& name) { evaluator_.pending_names.push_back(name.text); });
  std::ranges::reverse(evaluator_.pending_names);
  const Value value = evaluator_.evaluate(source);
  if (const auto* opener = value.as<Opener>(); opener && opener->kind == Opener::Kind::kAttr) {
    return read_attribute(opener->attribute, &target, [&] { return read_suite(std::exchange(rest, {})); });
  }
  assign(target, value, annotation ? evaluator_.evaluate(*annotation) : Value());
}

void TirReader::read_augmented(const Node& statement) {
  const Value before = evaluator_.evaluate(statement[0]);
  const Value* named = evaluator_.scope->find(statement[0].text);
  if (statement[0].kind == Syntax::kName && !(named && named->as<MutableScalar>())) {
    throw Error(codes::kInvalidStatement, {}, "`{}` cannot be changed", statement[0].text).help("keep it in a buffer");
  }
  assign(statement[0], apply_binary(evaluator_, statement.text, before, evaluator_.evaluate(statement[1])), {});
}

void TirReader::assign(const Node& target, const Value& value, const Value& annotation) {
  evaluator_.unpack(target, value, [&](const Node& place, const Value& part) {
    if (place.kind == Syntax::kSubscript) {
      const Value object = evaluator_.evaluate(place[0]);
      const auto* buffer = object.as<Buffer>();
      if (!buffer) throw wrong_value("a buffer", object).locate(evaluator_.span_of(place[0]));
      return emit(
          store(*buffer, to_indices(evaluator_, *buffer, evaluator_.evaluate(place[1])), to_prim(evaluator_, part)));
    }
    if (place.kind != Syntax::kName)
      throw Error(codes::kInvalidStatement, evaluator_.span_of(place), "this cannot be assigned to");
    if (const auto* alias = part.as<Alias>()) return define_once(place, alias->value);
    if (const auto* declaration = part.as<Declaration>()) {
      const PrimVar known = symbols_.find(place.text);
      const bool is_parameter = std::ranges::count(params_, known, &PrimParam::var) != 0;
      return evaluator_.define(place.text, declared(place, *declaration, is_parameter ? PrimVar() : known));
    }
    if (part.as<PrimExpr>() || part.is_number() || part.as<BufferSlice>())
      return assign_scalar(place, part, annotation);
    define_once(place, part);
  });
}

void TirReader::define_once(const Node& name, const Value& value) {
  const Value* earlier = find_in(evaluator_.scope->names, name.text);
  const PrimExpr* var = earlier ? earlier->as<PrimExpr>() : nullptr;
  if (earlier && (earlier->as<Buffer>() || (var && var->is_var())) && !python_equal(*earlier, value)) {
    throw Error(codes::kDuplicate, evaluator_.span_of(name), "`{}` is defined already, and cannot be changed",
                name.text)
        .note(var ? (*var)->span : (*earlier->as<Buffer>())->span, "it is defined here");
  }
  evaluator_.define(name.text, value);
}

void TirReader::assign_scalar(const Node& name, const Value& value, const Value& annotation) {
  const auto* let_annotation = annotation.as<LetAnnotation>();
  const DType dtype = let_annotation ? let_annotation->dtype : to_dtype(annotation);
  if (evaluator_.is_current() && !let_annotation) {
    const Value* earlier = annotation.is_none() ? evaluator_.scope->find(name.text) : nullptr;
    const PrimExpr given = value.is_number() && !dtype.is_void() ? prim_const(to_scalar(value, dtype.element()))
                                                                 : to_prim(evaluator_, value);
    if (const auto* scalar = earlier ? earlier->as<MutableScalar>() : nullptr)
      return emit(store(scalar->cell, {first_element()}, given));
    const DType held = dtype.is_void() ? given->dtype : dtype;
    // A variable that is never assigned again is as good as a let, which the compiler can see through.
    if (!held.is_handle() && (in_macro() || assignments_[name.text] > 1))
      return emit(store(new_cell(name, held), {first_element()}, given));
    return evaluator_.define(name.text, let(std::string(name.text), cast(held, given), held));
  }
  define_once(name, let(std::string(name.text), value, dtype));
}

PrimVar TirReader::let(std::string name, const Value& value, DType dtype) {
  PrimExpr expr =
      value.is_number() && !dtype.is_void() ? prim_const(to_scalar(value, dtype)) : to_prim(evaluator_, value);
  if (!dtype.is_void() && dtype != expr->dtype) {
    throw Error(codes::kDTypeMismatch, {}, "`{}` is declared as {}, but its value is {}", name, dtype, expr->dtype);
  }
  PrimVar var = prim_var(std::move(name), expr->dtype, evaluator_.span_of(*statement_));
  emit(let_stmt(var, std::move(expr)));
  return var;
}

Buffer TirReader::new_cell(const Node& name, DType dtype) {
  Buffer cell = make_buffer(std::string(name.text), dtype, {prim_const(kInt32, 1)}, "local");
  emit(allocate(cell));
  evaluator_.define(name.text, make_item<MutableScalar>(cell));
  return cell;
}

void TirReader::read_assert(const Node& statement) {
  AssertStmt stmt;
  stmt.condition = condition(statement[0]);
  const Value message = statement.children[1] ? evaluator_.evaluate(statement[1]) : std::string();
  const Values parts = as_values(message);
  if (parts.size() == 2 && parts[1].as<Sequence>()) stmt.error_kind = to_text(parts[0]);
  for (const Value& part : parts.size() == 2 && parts[1].as<Sequence>() ? to_values(parts[1]) : parts)
    stmt.message += to_text(part);
  emit(make(std::move(stmt)));
}

void TirReader::read_if(const Node& statement) {
  const Nodes otherwise = statement.children[2] ? statement[2].children : Nodes();
  const Value value = evaluator_.evaluate(statement[0]);
  if (const std::optional<bool> holds = python_truth(value)) {
    const Override scope(evaluator_.scope, evaluator_.inner_scope());
    return read_statements(*holds ? statement[1].children : otherwise);
  }
  IfStmt branch;
  branch.span = evaluator_.span_of(statement);
  branch.condition = to_prim(evaluator_, value);
  if (branch.condition->dtype.is_integer()) branch.condition = ne(branch.condition, 0);
  branch.then_body = read_suite(statement[1].children);
  branch.else_body = read_suite(otherwise);
  emit(make(std::move(branch)));
}

void TirReader::read_for(const Node& statement) {
  if (statement.children[3]) throw Error(codes::kInvalidStatement, {}, "a loop cannot have an `else`");
  Value iterated;
  {
    const Override scope(evaluator_.scope, evaluator_.inner_scope());
    if (statement[1].kind == Syntax::kCall && statement[1][0].text == "range") {
      evaluator_.define("range", predefined_names().members.at("T").as<Namespace>()->members.at("serial"));
    }
    iterated = evaluator_.evaluate(statement[1]);
  }
  const auto* loops = iterated.as<Loops>();
  if (!loops)
    throw wrong_value("`range`, `T.grid` or another kind of loop", iterated).locate(evaluator_.span_of(statement[1]));
  if (loops_.size() + loops->nest.size() > kMaxLoops)
    throw Error(codes::kLimit, {}, "more than {} loops are nested", kMaxLoops);

  const Node& target = statement[0];
  const bool names_each = target.kind != Syntax::kName && target.children.size() == loops->nest.size();
  const Override outer_loops(loops_, loops_);
  PrimExprs vars;
  for (const ForStmt& loop : loops->nest) {
    const Node& name = names_each ? target[vars.size()] : target;
    vars.push_back(prim_var(name.kind == Syntax::kName ? std::string(name.text) : "i", loop.extent->dtype,
                            evaluator_.span_of(name)));
    loops_[vars.back()] = {loop.min, loop.extent};
  }
  Body body = read_suite(statement[2].children, [&] {
    const bool is_single = vars.size() == 1 && target.kind == Syntax::kName;
    evaluator_.unpack(target, is_single ? Value(vars[0]) : list_from(vars),
                      [&](const Node& name, const Value& var) { evaluator_.define(name.text, var); });
  });
  for (size_t i = vars.size(); i-- > 0;) {
    ForStmt loop = loops->nest[i];
    loop.span = evaluator_.span_of(statement);
    loop.var = vars[i];
    loop.body = std::move(body);
    body = {make(std::move(loop))};
  }
  append(*out_, body);
}

void TirReader::read_with(Nodes items, const Node& suite) {
  if (items.empty()) return read_statements(suite.children);
  const Evaluator::Nested nested(evaluator_, 4);
  const Node* target = items[0]->kind == Syntax::kAs ? items[0]->children[1] : nullptr;
  if (target) evaluator_.pending_names = {target->text};
  const Value value = evaluator_.evaluate(target ? (*items[0])[0] : *items[0]);
  const auto read_inside = [&] { return read_suite({}, [&] { read_with(items.subspan(1), suite); }); };
  const auto* opener = value.as<Opener>();
  if (!opener) {
    // A definition lasts to the end of its list of statements, so these need no nesting.
    if (!value.as<Buffer>() && !value.as<Alias>())
      throw wrong_value("`T.block` or another construct with a body", value);
    const Override scope(evaluator_.scope, evaluator_.inner_scope());
    if (target) assign(*target, value, {});
    return read_with(items.subspan(1), suite);
  }
  switch (opener->kind) {
    case Opener::Kind::kBlock: return read_block(opener->name, read_inside);
    case Opener::Kind::kAttr: return read_attribute(opener->attribute, target, read_inside);
    case Opener::Kind::kInit:
      if (block("init").block.init) throw Error(codes::kDuplicate, {}, "a block has only one `T.init`");
      block_->block.init.emplace();
      block_->block.init = read_inside();
  }
}

void TirReader::read_attribute(AttrStmt attribute, const Node* target, FunctionRef<Body()> read_inside) {
  const Override scope(evaluator_.scope, evaluator_.inner_scope());
  if (target && attribute.thread_var) evaluator_.define(target->text, attribute.thread_var);
  attribute.span = evaluator_.span_of(*statement_);
  attribute.body = read_inside();
  emit(make(std::move(attribute)));
}

void TirReader::read_block(const std::string& name, FunctionRef<Body()> read_inside) {
  OpenBlock open;
  open.block.name = name;
  open.block.span = evaluator_.span_of(*statement_);
  {
    const Override inside(block_, &open);
    open.block.body = read_inside();
  }
  if (out_ != &top_ || !open.block.axes.empty()) return emit(complete(std::move(open)));
  possible_roots_.emplace_back(top_.size(), open);
  emit(make(std::move(open.block)));
}

Stmt TirReader::complete(OpenBlock open) const {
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

}  // namespace relaxc::script
