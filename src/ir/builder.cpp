#include "ir/builder.h"

#include <algorithm>

#include "ir/codes.h"
#include "ir/lattice.h"
#include "ir/mutator.h"
#include "support/containers.h"

namespace relaxc {

Expr Builder::add_function(const std::string& hint, const Expr& function) {
  if (!std::exchange(knows_function_names_, true)) {
    for (const auto& [name, existing] : module_.functions) function_names_.reserve(name);
  }
  const auto [entry, is_new] = added_.try_emplace(function);
  if (is_new) {
    do {
      entry->second = function_names_.fresh(hint);
    } while (!module_.functions.try_emplace(entry->second, function).second);
  }
  return module_.global(entry->second);
}

Builder::Sequence& Builder::current() {
  if (sequences_.empty()) throw Error(codes::kInvalidArgument, span_, "nothing can be bound outside a function");
  return sequences_.back();
}

void Builder::begin_sequence(const Vars& params) {
  sequences_.emplace_back();
  for (const Var& param : params) {
    for (const PrimVar& symbol : definable_symbols(param->type)) current().symbols.insert(symbol);
  }
}

Expr Builder::end_sequence(const Expr& result, Span span) {
  if (in_dataflow()) end_dataflow();
  return close_sequence(leaf(result), std::move(span));
}

Expr Builder::close_sequence(const Expr& result, Span span) {
  Sequence& sequence = current();
  SeqNode node;
  node.blocks = std::move(sequence.blocks);
  node.result = result;
  node.span = std::move(span);
  if (result->type) {
    node.type = erase_to_well_defined(
        result->type,
        [&](const PrimVar& symbol) { return sequence.cast_symbols.contains(symbol) ? PrimExpr() : symbol; },
        [&](const Var& var) { return sequence.vars.contains(var) ? Var() : var; });
  }
  abandon_sequence();
  return make(std::move(node));
}

Function Builder::end_function(Vars params, const Expr& result, const Type& result_type, bool pure, Attrs attrs,
                               Span span) {
  const Expr body = end_sequence(result, span);
  return make_function(std::move(params), body, settle_result_type(result_type, body->type), pure, std::move(attrs),
                       std::move(span));
}

void Builder::abandon_sequence() {
  for (const Var& var : current().vars) values_.erase(var);
  sequences_.pop_back();
}

void Builder::begin_dataflow() { current().in_dataflow = true; }

void Builder::end_dataflow() {
  Sequence& sequence = current();
  if (!std::exchange(sequence.in_dataflow, false) || sequence.blocks.empty() || !sequence.blocks.back().is_dataflow)
    return;
  // Their values mention dataflow variables, which end here. Earlier ones in a merged block are gone already.
  for (const Binding& binding : reversed(sequence.blocks.back().bindings)) {
    if (values_.erase(binding.var) == 0 && !binding.cast) break;
  }
}

bool Builder::in_dataflow() const { return !sequences_.empty() && sequences_.back().in_dataflow; }

Expr Builder::normalize(const Expr& expr) { return Mutator(*this).mutate(expr); }

Expr Builder::leaf(const Expr& expr) { return Mutator(*this).mutate_to_leaf(expr); }

Var Builder::emit(const Expr& value, std::string name) {
  return bind(normalize(value), std::move(name), in_dataflow());
}

Var Builder::emit_output(const Expr& value, std::string name) { return bind(normalize(value), std::move(name), false); }

Var Builder::match_cast(const Expr& value, const Type& type, std::string name) {
  const Expr normal = normalize(value);
  Analyzer analyzer;
  if (normal->type && base_check(type, normal->type, analyzer) == BaseCheck::kContradiction) {
    throw Error(mismatch_code(type, normal->type), span_, "{} is {}, so it can never be cast to {}", describe(normal),
                normal->type, type);
  }
  return bind(normal, std::move(name), in_dataflow(), type);
}

Var Builder::bind(const Expr& value, std::string name, bool is_dataflow, const Type& cast) {
  if (name.empty()) name = is_dataflow ? "lv" : "gv";
  const Span& span = value->is<VarNode>() ? span_ : value->span.or_else(span_);
  Var var = make_var(std::move(name), cast ? cast : value->type, is_dataflow, span);
  append({var, value, cast, span});
  return var;
}

void Builder::append(Binding binding) {
  Sequence& sequence = current();
  if (sequence.blocks.empty() || sequence.blocks.back().is_dataflow != sequence.in_dataflow) {
    sequence.blocks.push_back({sequence.in_dataflow, {}});
  }
  sequence.vars.insert(binding.var);
  if (binding.cast) {
    for (const PrimVar& symbol : definable_symbols(binding.cast)) {
      if (is_defined(symbol)) continue;
      sequence.symbols.insert(symbol);
      sequence.cast_symbols.insert(symbol);
    }
  } else {
    values_[binding.var] = binding.value;
  }
  sequence.blocks.back().bindings.push_back(std::move(binding));
}

Expr Builder::value_of(const Expr& expr) const {
  const Var var = expr->as<VarNode>();
  const Expr* value = var ? find_in(values_, var) : nullptr;
  if (!value) return {};
  // A local function cannot see the dataflow variables of the block that it stands in.
  const auto hides = [&](const Sequence& outer) { return outer.in_dataflow && outer.vars.contains(var); };
  return std::any_of(sequences_.begin(), std::prev(sequences_.end()), hides) ? Expr() : *value;
}

bool Builder::is_defined(const PrimVar& symbol) const {
  return std::ranges::any_of(sequences_, [&](const Sequence& sequence) { return sequence.symbols.contains(symbol); });
}

Type settle_result_type(const Type& annotation, const Type& body) {
  return body && (!annotation || is_base_of(annotation, body)) ? body : annotation;
}

}  // namespace relaxc
