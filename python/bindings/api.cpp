#include "api.h"

#include "ir/stmt_traverse.h"
#include "ir/traverse.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

constexpr int kMaxDepth = 500;
constexpr int64_t kMaxNodes = 20'000'000;

class Measurer {
 public:
  void add(const Expr& expr, int depth) {
    count(depth, 1);
    for_each_child(expr, [&](const Expr& child) { add(child, depth + 1); });
  }

  void add(const Type& type, int depth) {
    if (!type) return;
    count(depth, 1);
    if (const auto* function = type->as<FuncType>())
      add(tuple_type(concatenated(function->params.value_or(Types()), {function->result})), depth);
    for (const Type& field : type->is<TupleType>() ? type->to<TupleType>().fields : Types()) add(field, depth + 1);
  }

  void add(const Body& body, int depth) {
    count(depth, std::ssize(body));
    for (const Stmt& stmt : body) for_each_body(stmt, [&](const Body& inner) { add(inner, depth + 1); });
  }

  void count(int depth, int64_t nodes) {
    if (depth > kMaxDepth) {
      throw Error(codes::kLimit, {}, "the IR is nested more than {} levels deep", kMaxDepth)
          .help("bind parts of it to variables");
    }
    if ((nodes_ += nodes) > kMaxNodes) {
      throw Error(codes::kLimit, {}, "written out, the IR has more than {} nodes", kMaxNodes)
          .help("bind repeated parts to variables");
    }
  }

 private:
  int64_t nodes_ = 0;
};

}  // namespace

PrimVar to_symbol(Evaluator& e, const Meta& value) {
  PrimExpr symbol = to_prim(e, value);
  if (!symbol.is_var()) throw wrong_value("a symbolic variable", value);
  return symbol;
}

Span to_span(const Meta& value) { return value.is_none() ? Span() : unbox<Span>(value, "a span"); }

Meta from_attr(const AttrValue& value) {
  if (const auto* flag = value.as<bool>()) return *flag;
  if (const auto* integer = value.as<int64_t>()) return *integer;
  if (const auto* real = value.as<double>()) return *real;
  if (const auto* text = value.as<std::string>()) return *text;
  if (const auto* dtype = value.as<DType>()) return to_string(*dtype);
  if (const auto* expr = value.as<PrimExpr>()) return *expr;
  if (const auto* tensor = value.as<Tensor>()) return box(*tensor);
  if (const auto* list = value.as<AttrList>()) return script::list_of(mapped(*list, from_attr));
  if (const auto* attrs = value.as<Attrs>()) {
    script::Dict::Entries entries;
    for (const auto& [name, entry] : *attrs) entries.emplace_back(name, from_attr(entry));
    return script::make_item<script::Dict>(std::move(entries));
  }
  return value.is_none() ? Meta() : box(value);
}

std::string class_of(const Meta& value) {
  std::string name = relax_class_of(value);
  return name.empty() ? tir_class_of(value) : name;
}

Fields fields_of(const Meta& value) { return concatenated(relax_fields_of(value), tir_fields_of(value)); }

void check_extent(const Meta& value) {
  Measurer measurer;
  if (const auto* expr = value.as<Expr>()) {
    measurer.add(*expr, 0);
    measurer.add((*expr)->type, 0);
  }
  if (const auto* type = value.as<Type>()) measurer.add(*type, 0);
  if (const auto* prim = value.as<PrimExpr>()) measurer.count(0, (*prim)->size);
  if (const auto* body = boxed<Body>(value)) measurer.add(*body, 0);
}

Namespace api() {
  Namespace all("relaxc");
  add_relax_constructors(all);
  add_tir_constructors(all);
  add_modules(all);
  add_analyses(all);
  add_builder(all);
  return all;
}

}  // namespace relaxc::python
