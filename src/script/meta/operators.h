#pragma once

#include "script/meta/evaluator.h"

// What Python's operators, attributes and subscripts mean on parse-time values and on IR.

namespace relaxc::script {

// operators.cpp
Value apply_unary(Evaluator& evaluator, std::string_view symbol, const Value& operand);
Value apply_binary(Evaluator& evaluator, std::string_view symbol, const Value& a, const Value& b);
Value apply_comparison(Evaluator& evaluator, std::string_view symbol, const Value& a, const Value& b);
/// Missing for IR, whose truth is only known at run time.
std::optional<bool> python_truth(const Value& value);
bool python_equal(const Value& a, const Value& b);
/// As `str` gives it.
std::string python_text(const Value& value);

// members.cpp
Value get_attribute(Evaluator& evaluator, const Value& object, std::string_view name);
Value get_item(Evaluator& evaluator, const Value& object, const Value& index);

// calls.cpp
/// A call of a Relax function or a PrimFunc.
Value call_function(Evaluator& evaluator, const Expr& callee, const Arguments& arguments);
/// `R.<name>(...)`.
Value call_operator(Evaluator& evaluator, std::string_view name, Values arguments);

}  // namespace relaxc::script
