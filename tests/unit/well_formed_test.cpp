// The rules that no script can break, broken by building IR by hand.

#include "analysis/well_formed.h"

#include <gtest/gtest.h>

#include "analysis/codes.h"
#include "arith/build.h"
#include "ops/registry.h"
#include "support/containers.h"

namespace relaxc {
namespace {

class WellFormed : public testing::Test {
 protected:
  Var var(const std::string& name, bool is_dataflow = false) const { return make_var(name, vector, is_dataflow); }
  Expr exp(const Expr& operand) const { return with_type(call_op("exp", {operand}), vector); }
  Expr sequence(std::vector<Binding> bindings, const Expr& result, bool is_dataflow = false) const {
    return with_type(make_seq({{is_dataflow, std::move(bindings)}}, result), vector);
  }
  Expr function(const Expr& body) const { return make_function({x, flag}, body, vector); }
  /// A function that binds `y` to `value` and returns it.
  Expr computing(const Expr& value) const { return function(sequence({{y, value}}, y)); }

  static void expect(const Module& module, const std::vector<Code>& wanted, bool check_types = true) {
    const std::vector<Diagnostic> found = check_well_formed(module, check_types);
    EXPECT_EQ(mapped(found, [](const Diagnostic& each) { return each.code.name; }),
              mapped(wanted, [](Code code) { return code.name; }))
        << Error(found).what();
  }
  static void expect(const Expr& main, const std::vector<Code>& wanted, bool check_types = true) {
    expect(Module{{{"main", main}}}, wanted, check_types);
  }

  const Type vector = tensor_type({4}, kFloat32);
  const Var x = var("x");
  const Var y = var("y");
  const Var flag = make_var("flag", tensor_type({}, kBool));
};

TEST_F(WellFormed, AcceptsTheProgramThatTheOtherTestsBreak) { expect(computing(exp(x)), {}); }

TEST_F(WellFormed, NeedsTypesEvenIfToldNotToCheckThem) {
  expect(computing(call_op("exp", {x})), {codes::kMissingType});
  expect(computing(call_op("exp", {x})), {codes::kMissingType}, false);
  expect(make_function({x}, sequence({}, x), {}), {codes::kMissingType, codes::kMissingResultType}, false);
}

TEST_F(WellFormed, GlobalsAreFunctionsOfTheModule) {
  const Expr call = with_type(make_call(make_global("helper", func_type({vector}, vector)), {x}), vector);
  expect(computing(call), {codes::kUndefinedGlobal});
  EXPECT_TRUE(check_well_formed(computing(call)).empty());
  expect(computing(make_global("main", vector)), {codes::kInvalidGlobal});
  expect(make_string("no function"), {codes::kInvalidGlobal});
}

TEST_F(WellFormed, FunctionsShareNoVariables) {
  const auto twice = [](const Expr& first, const Expr& second) { return Module{{{"f", first}, {"g", second}}}; };
  const Expr identity = make_function({x}, sequence({}, x), vector);
  expect(twice(identity, identity), {codes::kSharedParameter});
  expect(twice(identity, make_function({}, sequence({}, x), vector)), {codes::kUndefinedVariable});
}

TEST_F(WellFormed, VariablesAreDefinedOnceAndBeforeUse) {
  expect(computing(exp(y)), {codes::kUndefinedVariable});
  expect(function(sequence({{y, exp(x)}, {y, exp(x)}}, y)), {codes::kRedefinedVariable});
  expect(make_function({x, x}, sequence({}, x), vector), {codes::kRedefinedVariable});
}

TEST_F(WellFormed, DataflowVariablesStayInTheirBlock) {
  const Var local = var("local", true);
  expect(function(sequence({{local, exp(x)}, {y, exp(local)}}, y, true)), {});
  expect(function(sequence({{local, exp(x)}}, local, true)), {codes::kDataflowScope});
  expect(function(sequence({{local, exp(x)}}, x)), {codes::kDataflowScope});
  expect(make_function({local}, sequence({}, local), vector), {codes::kDataflowScope});
}

TEST_F(WellFormed, NothingLeavesABranch) {
  const PrimVar n = prim_var("n");
  const Type sized = tensor_type({n}, kFloat32);
  const Var inner = make_var("inner", sized);
  const Expr branch = with_type(make_if(flag, sequence({{inner, x, sized}}, x), sequence({}, x)), vector);
  expect(function(sequence({{y, branch}}, y)), {});
  expect(function(sequence({{y, branch}}, inner)), {codes::kBranchScope});
  expect(function(sequence({{y, branch}}, make_shape({n}))), {codes::kBranchScope});
}

TEST_F(WellFormed, SequencesAreExactlyBodiesAndBranches) {
  expect(function(x), {codes::kMisplacedSequence});
  expect(computing(sequence({}, x)), {codes::kMisplacedSequence});
  expect(computing(with_type(make_if(flag, x, sequence({}, x)), vector)), {codes::kMisplacedSequence});
}

TEST_F(WellFormed, OperandsAreLeaves) {
  expect(computing(exp(exp(x))), {codes::kNotNormalForm});
  expect(function(sequence({}, exp(x))), {codes::kNotNormalForm});
  expect(function(sequence({}, make_tuple({x, make_tuple({exp(x)})}))), {codes::kNotNormalForm});
}

TEST_F(WellFormed, AVariableSaysNoMoreThanItsValue) {
  const Type vague = tensor_type_of_rank(1, kFloat32);
  expect(computing(with_type(exp(x), vague)), {codes::kBindingType});
  expect(function(sequence({{make_var("loose", vague), exp(x)}}, x)), {});
}

TEST_F(WellFormed, CallsAreCanonicalAndSuitTheirOperator) {
  const Expr fill = make_extern_func("fill");
  expect(computing(with_type(call_op("call_dps_packed", {fill, make_tuple({x})}, {}, {vector}), vector)), {});
  expect(computing(with_type(call_op("call_dps_packed", {fill, x}, {}, {vector}), vector)), {codes::kNonCanonicalCall});
  expect(computing(with_type(call_op("exp", {x, x}), vector)), {codes::kArgumentCount});
}

TEST_F(WellFormed, ExtentsAreIntegers) {
  ShapeNode shape;
  shape.extents = {prim_const(kFloat32, 2.5)};
  shape.type = shape_type_of_rank(1);
  expect(function(sequence({}, make(shape))), {codes::kInvalidExtent});
}

TEST_F(WellFormed, ReportsEveryViolation) {
  expect(function(sequence({{y, exp(exp(x))}, {y, exp(var("unbound"))}}, y)),
         {codes::kNotNormalForm, codes::kUndefinedVariable, codes::kRedefinedVariable});
}

TEST_F(WellFormed, SurvivesMissingPartsAndAnyDepth) {
  expect(computing(exp(Expr())), {codes::kIncompleteNode});
  expect(function(Expr()), {codes::kIncompleteNode});
  expect(function(sequence({{make_var("broken", tuple_type({Type()})), x}}, x)), {codes::kIncompleteNode});
  Expr deep = x;
  for (int i = 0; i < 100'000; ++i) deep = exp(deep);
  EXPECT_EQ(check_well_formed(computing(deep)).back().code, codes::kLimit);
}

TEST_F(WellFormed, TensorIRDefinesThingsOnceAndInScope) {
  const Buffer out = make_buffer("out", kInt64, {4});
  const PrimVar i = prim_var("i");
  const auto kernel = [&](Body body) { return Expr(make_prim_func({buffer_param(out)}, std::move(body))); };
  const Stmt fill = loop(i, 4, {store(out, {i}, i)});
  expect(kernel({fill}), {});
  expect(kernel({fill, fill}), {codes::kRedefinedVariable});
  expect(kernel({fill, store(out, {0}, i)}), {codes::kUndefinedVariable});
  expect(kernel({let_stmt(i, prim_const(kFloat32, 1))}), {codes::kDTypeMismatch});
  const Buffer scratch = make_buffer("scratch", kInt64, {1});
  expect(kernel({loop(i, 4, {allocate(scratch)}), store(scratch, {0}, 1)}), {codes::kUndefinedBuffer});
}

}  // namespace
}  // namespace relaxc
