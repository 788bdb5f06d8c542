#include "script/meta/value.h"

#include "arith/build.h"
#include "ir/traverse.h"
#include "script/codes.h"
#include "script/meta/builtin.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

class Measure {
 public:
  void add(const Value& value, int depth) {
    step(depth);
    if (const auto* expr = value.as<PrimExpr>()) step(depth, (*expr)->size);
    if (const auto* text = value.as<std::string>()) step(depth, std::ssize(*text) / 64);
    if (const auto* expr = value.as<Expr>()) add(*expr, depth);
    if (const auto* type = value.as<Type>()) add(*type, depth);
    if (!value.as<Item>()) return;
    if (const auto* alias = value.as<Alias>()) add(alias->value, depth + 1);
    if (const auto* sequence = value.as<Sequence>()) {
      for (const Value& item : sequence->items) add(item, depth + 1);
    }
    if (const auto* dict = value.as<Dict>()) {
      for (const auto& [key, item] : dict->entries) add(tuple_of({key, item}), depth);
    }
  }

 private:
  static constexpr int kMaxDepth = 200;

  void step(int depth, int64_t size = 1) {
    size_ += size;
    if (depth > kMaxDepth) throw Error(codes::kLimit, {}, "this value is nested more than {} levels deep", kMaxDepth);
    if (size_ > 2 * kMaxSequenceLength) throw Error(codes::kLimit, {}, "this value has too many parts");
  }

  void add(const Expr& expr, int depth) {
    step(depth);
    if (const auto* prim = expr->as<PrimValueNode>()) step(depth, prim->value->size);
    if (!expr->is<FunctionNode>()) for_each_child(expr, [&](const Expr& child) { add(child, depth + 1); });
  }

  void add(const Type& type, int depth) {
    step(depth);
    if (const auto* tuple = type->as<TupleType>()) {
      for (const Type& field : tuple->fields) add(field, depth + 1);
    }
    if (const auto* func = type->as<FuncType>()) {
      for (const Type& part : concatenated(func->params.value_or(Types()), {func->result})) add(part, depth + 1);
    }
  }

  int64_t size_ = 0;
};

}  // namespace

std::optional<Value> Item::attribute(Evaluator& /*evaluator*/, std::string_view /*name*/) const { return {}; }
std::optional<Value> Item::subscript(Evaluator& /*evaluator*/, const Value& /*index*/) const { return {}; }
std::optional<Value> Item::call(Evaluator& /*evaluator*/, const Arguments& /*arguments*/) const { return {}; }

std::optional<int64_t> Value::as_int() const {
  if (const auto* integer = as<int64_t>()) return *integer;
  if (const auto* flag = as<bool>()) return *flag ? 1 : 0;
  return std::nullopt;
}

std::optional<double> Value::as_real() const {
  if (const auto* real = as<double>()) return *real;
  if (const auto* large = as<uint64_t>()) return static_cast<double>(*large);
  if (const std::optional<int64_t> integer = as_int()) return static_cast<double>(*integer);
  return std::nullopt;
}

std::string describe(const Value& value) {
  if (const auto* item = value.as<Item>()) return item->describe();
  if (const auto* text = value.as<std::string>()) return strf("the string \"{}\"", text->substr(0, 80));
  if (const auto* expr = value.as<PrimExpr>()) return strf("`{}`", *expr);
  if (const auto* buffer = value.as<Buffer>()) return strf("the buffer `{}`", (*buffer)->name);
  if (const auto* expr = value.as<Expr>()) return relaxc::describe(*expr);
  if (const auto* type = value.as<Type>()) return strf("the type {}", *type);
  return value.is_none() || value.as<bool>() ? python_text(value) : "the number " + python_text(value);
}

void check_size(const Value& value) { Measure().add(value, 0); }

std::optional<Value> Dict::subscript(Evaluator& /*evaluator*/, const Value& index) const {
  for (const auto& [key, value] : reversed(entries)) {
    if (python_equal(key, index)) return value;
  }
  throw Error(codes::kIndexOutOfRange, {}, "this dict has no entry for {}", script::describe(index));
}

std::optional<Value> Closure::call(Evaluator& evaluator, const Arguments& arguments) const {
  return function(evaluator, arguments);
}

std::optional<Value> ScalarType::call(Evaluator& evaluator, const Arguments& arguments) const {
  static const Signature kScalar("expr=, is_size_var=");
  static const Signature kPointer("dtype=, storage_scope=, is_size_var=");
  const Bound bound = (dtype.is_handle() ? kPointer : kScalar).bind("a scalar type", arguments);
  const Value& given = bound[0];
  if (dtype.is_handle() || given.is_none()) return make_item<Declaration>(prim_var("v", dtype, evaluator.span()));
  if (given.is_number() || given.as<std::string>()) {
    return broadcast(prim_const(to_scalar(given, dtype.element())), dtype.lanes);
  }
  return cast(dtype, to_prim(evaluator, given));
}

std::optional<Value> LetAnnotation::subscript(Evaluator& /*evaluator*/, const Value& index) const {
  return make_item<LetAnnotation>(to_dtype(index));
}

std::optional<Value> Decorator::call(Evaluator& /*evaluator*/, const Arguments& arguments) const {
  if (!arguments.positional.empty()) throw Error(codes::kArgumentCount, {}, "a decorator's options need keywords");
  std::vector<std::pair<std::string, bool Decorator::*>> options;
  if (kind == Kind::kFunction) options.emplace_back("pure", &Decorator::is_pure);
  if (kind == Kind::kFunction || kind == Kind::kPrimFunc) options.emplace_back("private", &Decorator::is_private);
  if (kind == Kind::kModule || kind == Kind::kPrimFunc) options.emplace_back("s_tir", nullptr);
  if (kind == Kind::kMacro || kind == Kind::kInline) options.emplace_back("hygienic", &Decorator::is_hygienic);
  if (kind <= Kind::kPrimFunc) options.emplace_back("check_well_formed", &Decorator::checks);
  const std::vector<std::string> names = mapped(options, [](const auto& option) { return option.first; });
  Decorator result = *this;
  for (const auto& [name, value] : arguments.keywords) {
    const int position = index_of(names, name);
    if (position < 0) {
      throw Error(codes::kInvalidArgument, {}, "this decorator has no option `{}`", name).suggest(name, names);
    }
    if (!value.as<bool>()) throw wrong_value("True or False", value);
    if (options[position].second) result.*options[position].second = *value.as<bool>();
  }
  return make(std::move(result));
}

}  // namespace relaxc::script
