#include "script/read/tir_reader.h"

#include "arith/build.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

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
}

Type TirReader::read_signature() {
  const Nodes parameters = definition_.parameters();
  builder_.params.resize(parameters.size());
  // Scalars first, since any buffer's shape may use them.
  for (const bool wants_names : {true, false}) {
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Node& annotation = (*parameters[i])[0];
      if ((annotation.kind == Syntax::kAttribute) != wants_names) continue;
      report_.attempt(evaluator_, annotation, [&] {
        evaluator_.pending_names = {parameters[i]->text};
        const Value value = evaluator_.evaluate(annotation);
        if (const auto* buffer = value.as<Buffer>()) {
          builder_.params[i] = buffer_param(*buffer);
          builder_.buffer_data.insert((*buffer)->data);
          return evaluator_.define(parameters[i]->text, value);
        }
        if (!value.as<ScalarType>() && !value.as<Declaration>())
          throw wrong_value("`T.Buffer(...)`, `T.handle` or a scalar type", value);
        builder_.params[i].var = declare_scalar(*parameters[i], to_dtype(value));
      });
    }
  }
  if (definition_.result()) result_dtype_ = to_dtype(evaluator_.evaluate(*definition_.result()));
  if (std::ranges::any_of(builder_.params, [](const PrimParam& param) { return !param.var; })) return {};
  const Type type = make_prim_func(builder_.params, {}, {}, result_dtype_)->type;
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
  Body body = builder_.statements();
  report_.attempt(evaluator_, *definition_.node, [&] { body = builder_.function_body(); });
  attrs_ = builder_.attrs;
  if (definition_.options.is_private && attrs_.contains(attr::kGlobalSymbol))
    throw Error(codes::kInvalidSignature, {}, "`{}` is private, so it cannot have a global_symbol", definition_.name);
  return make_prim_func(builder_.params, std::move(body), attrs(!definition_.options.is_private), result_dtype_,
                        evaluator_.span_of(*definition_.node));
}

void TirReader::read_suite(Nodes statements, FunctionRef<void()> enter) {
  try {
    const Override scope(evaluator_.scope, evaluator_.inner_scope());
    enter();
    read_statements(statements);
  } catch (...) {
    builder_.abandon();
    throw;
  }
  builder_.close();
}

void TirReader::read(const Node& statement, Nodes& rest) {
  const Override place(builder_.span, evaluator_.span_of(statement));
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
      return builder_.emit(jump(JumpStmt::Target::kReturn, statement.children[0]
                                                               ? to_prim(evaluator_, evaluator_.evaluate(statement[0]))
                                                               : PrimExpr()));
    case Syntax::kJump:
      if (statement.text != "pass")
        builder_.emit(jump(statement.text == "break" ? JumpStmt::Target::kBreak : JumpStmt::Target::kContinue));
      return;
    case Syntax::kWhile: {
      if (statement.children[2]) throw Error(codes::kInvalidStatement, {}, "a loop cannot have an `else`");
      builder_.open_while(to_prim(evaluator_, evaluator_.evaluate(statement[0])));
      return read_suite(statement[1].children);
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
  if (const auto* expr = value.as<PrimExpr>()) return builder_.emit(evaluate(*expr));
  if (const auto* opener = value.as<Opener>(); opener && opener->kind == Opener::Kind::kAttr) {
    return read_opened(*opener, nullptr, [&] { read_statements(std::exchange(rest, {})); });
  }
  if (value.as<Alias>() && value.as<Alias>()->value.as<Buffer>() && rest.empty())
    throw Error(codes::kInvalidStatement, {}, "the statements after this are its body, but there are none");
  if (!value.as<Item>() || value.as<Alias>()) return;
  throw Error(codes::kUnusedValue, {}, "this gives {}, which is not used", describe(value));
}

void TirReader::read_assignment(const Node& target, const Node& source, const Node* annotation, Nodes& rest) {
  for_each_target(target, [&](const Node& name) { evaluator_.pending_names.push_back(name.text); });
  std::ranges::reverse(evaluator_.pending_names);
  const Value value = evaluator_.evaluate(source);
  if (const auto* opener = value.as<Opener>(); opener && opener->kind == Opener::Kind::kAttr) {
    return read_opened(*opener, &target, [&] { read_statements(std::exchange(rest, {})); });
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
      return builder_.emit(
          store(*buffer, to_indices(evaluator_, *buffer, evaluator_.evaluate(place[1])), to_prim(evaluator_, part)));
    }
    if (place.kind != Syntax::kName)
      throw Error(codes::kInvalidStatement, evaluator_.span_of(place), "this cannot be assigned to");
    if (const auto* alias = part.as<Alias>()) return define_once(place, alias->value);
    if (const auto* declaration = part.as<Declaration>()) {
      const PrimVar known = symbols_.find(place.text);
      const bool is_parameter = std::ranges::count(builder_.params, known, &PrimParam::var) != 0;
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
      return builder_.emit(store(scalar->cell, {first_element()}, given));
    const DType held = dtype.is_void() ? given->dtype : dtype;
    // A variable that is never assigned again is as good as a let, which the compiler can see through.
    if (!held.is_handle() && (in_macro() || assignments_[name.text] > 1))
      return builder_.emit(store(new_cell(name, held), {first_element()}, given));
    return evaluator_.define(name.text, builder_.let(evaluator_, std::string(name.text), cast(held, given), held));
  }
  define_once(name, builder_.let(evaluator_, std::string(name.text), value, dtype));
}

Buffer TirReader::new_cell(const Node& name, DType dtype) {
  Buffer cell = make_buffer(std::string(name.text), dtype, {prim_const(kInt32, 1)}, "local");
  builder_.emit(allocate(cell));
  evaluator_.define(name.text, make_item<MutableScalar>(cell));
  return cell;
}

void TirReader::read_assert(const Node& statement) {
  AssertStmt stmt;
  const PrimExpr condition = to_prim(evaluator_, evaluator_.evaluate(statement[0]));
  stmt.condition = condition->dtype.is_integer() ? ne(condition, 0) : condition;
  const Value message = statement.children[1] ? evaluator_.evaluate(statement[1]) : std::string();
  const Values parts = as_values(message);
  if (parts.size() == 2 && parts[1].as<Sequence>()) stmt.error_kind = to_text(parts[0]);
  for (const Value& part : parts.size() == 2 && parts[1].as<Sequence>() ? to_values(parts[1]) : parts)
    stmt.message += to_text(part);
  builder_.emit(make(std::move(stmt)));
}

void TirReader::read_if(const Node& statement) {
  const Nodes otherwise = statement.children[2] ? statement[2].children : Nodes();
  const Value value = evaluator_.evaluate(statement[0]);
  if (const std::optional<bool> holds = python_truth(value)) {
    const Override scope(evaluator_.scope, evaluator_.inner_scope());
    return read_statements(*holds ? statement[1].children : otherwise);
  }
  builder_.open_then(to_prim(evaluator_, value));
  read_suite(statement[1].children);
  builder_.open_else();
  read_suite(otherwise);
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

  const Node& target = statement[0];
  const bool names_each = target.kind != Syntax::kName && target.children.size() == loops->nest.size();
  PrimExprs vars;
  for (const ForStmt& loop : loops->nest) {
    const Node& name = names_each ? target[vars.size()] : target;
    vars.push_back(prim_var(name.kind == Syntax::kName ? std::string(name.text) : "i", loop.extent->dtype,
                            evaluator_.span_of(name)));
  }
  builder_.open(*loops, vars);
  read_suite(statement[2].children, [&] {
    const bool is_single = vars.size() == 1 && target.kind == Syntax::kName;
    evaluator_.unpack(target, is_single ? Value(vars[0]) : list_from(vars),
                      [&](const Node& name, const Value& var) { evaluator_.define(name.text, var); });
  });
}

void TirReader::read_with(Nodes items, const Node& suite) {
  if (items.empty()) return read_statements(suite.children);
  const Evaluator::Nested nested(evaluator_, 4);
  const Node* target = items[0]->kind == Syntax::kAs ? items[0]->children[1] : nullptr;
  if (target) evaluator_.pending_names = {target->text};
  const Value value = evaluator_.evaluate(target ? (*items[0])[0] : *items[0]);
  const auto* opener = value.as<Opener>();
  if (!opener) {
    // A definition lasts to the end of its list of statements, so these need no nesting.
    if (!value.as<Buffer>() && !value.as<Alias>())
      throw wrong_value("`T.block` or another construct with a body", value);
    const Override scope(evaluator_.scope, evaluator_.inner_scope());
    if (target) assign(*target, value, {});
    return read_with(items.subspan(1), suite);
  }
  read_opened(*opener, target, [&] { read_with(items.subspan(1), suite); });
}

void TirReader::read_opened(const Opener& opener, const Node* target, FunctionRef<void()> read_inside) {
  if (target && !opener.attribute.thread_var)
    throw Error(codes::kInvalidStatement, evaluator_.span_of(*target), "this gives nothing that could be named");
  builder_.open(opener);
  read_suite({}, [&] {
    if (target) evaluator_.define(target->text, opener.attribute.thread_var);
    read_inside();
  });
}

}  // namespace relaxc::script
