#include "arith/analyzer.h"

#include <gtest/gtest.h>

#include <random>

#include "arith/build.h"
#include "arith/evaluate.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

class AnalyzerTest : public testing::Test {
 protected:
  AnalyzerTest() {
    analyzer.assume_extents({n, m});
    analyzer.bind_range(i, 0, n);
    analyzer.bind_range(j, 0, m);
    analyzer.bind_range(k, 0, 4);
  }

  std::string simplified(const PrimExpr& expr) { return to_string(analyzer.simplify(expr)); }

  /// Calls `check` at every small point that meets what the analyzer was told.
  void for_each_point(FunctionRef<void(const std::unordered_map<PrimVar, int64_t>&)> check) const {
    for (const int64_t vn : {1, 2, 5}) {
      for (const int64_t vm : {1, 3, 4}) {
        for (int64_t point = 0; point < vn * vm * 4; ++point) {
          for (const int64_t vx : {-7, 0, 6}) {
            check({{n, vn}, {m, vm}, {i, point % vn}, {j, point / vn % vm}, {k, point / vn / vm}, {x, vx}});
          }
        }
      }
    }
  }

  PrimExpr random_index(int depth) {
    if (depth == 0 || pick(5) == 0) return pick(3) == 0 ? PrimExpr(pick(13) - 4) : PrimExprs{n, m, i, j, k, x}[pick(6)];
    const PrimExpr a = random_index(depth - 1);
    if (pick(12) == 0) return select(random_condition(depth - 1), a, random_index(depth - 1));
    constexpr PrimKind kKinds[] = {kAdd, kAdd, kAdd, kSub, kMul, kMul, kFloorDiv, kFloorMod, kDiv, kMod, kMin, kMax};
    const PrimKind kind = kKinds[pick(std::size(kKinds))];
    return exact_op(kind, {a, random_index(kind >= kMul && kind <= kFloorMod && pick(4) != 0 ? 0 : depth - 1)});
  }

  PrimExpr random_condition(int depth) {
    if (depth > 1 && pick(4) == 0) {
      return exact_op(pick(2) == 0 ? kAnd : kOr, {random_condition(depth - 1), random_condition(depth - 1)});
    }
    return exact_op(static_cast<PrimKind>(static_cast<int>(kEq) + pick(6)), {random_index(depth), random_index(depth)});
  }

  int pick(int count) { return static_cast<int>(random() % count); }

  const PrimVar n = prim_var("n"), m = prim_var("m"), i = prim_var("i"), j = prim_var("j"), k = prim_var("k");
  const PrimVar x = prim_var("x");
  Analyzer analyzer;
  std::mt19937 random{7};
};

/// Nothing if a division by zero is met.
std::optional<Scalar> value_at(const PrimExpr& expr, const std::unordered_map<PrimVar, int64_t>& point) {
  if (expr->kind == kConst) return expr->value;
  if (expr.is_var()) return Scalar::of(kInt64, point.at(expr));
  std::vector<Scalar> operands;
  for (const PrimExpr& operand : expr->operands) {
    const std::optional<Scalar> value = value_at(operand, point);
    if (!value) return std::nullopt;
    operands.push_back(*value);
  }
  if (expr->kind == kSelect) return operands[operands[0].is_zero() ? 2 : 1];
  return evaluate_op(expr->kind, operands.front(), operands.back());
}

TEST_F(AnalyzerTest, EqualPolynomialsGetOneForm) {
  EXPECT_EQ(simplified((n + 1) * (n - 1) + 1), "n * n");
  EXPECT_EQ(simplified(m * 2 + n - m), "n + m");
  EXPECT_EQ(simplified(3 - n + m), "m - n + 3");
}

TEST_F(AnalyzerTest, UndoesSplitsAndFlattening) {
  EXPECT_EQ(simplified(floordiv(i * m + j, m)), "i");
  EXPECT_EQ(simplified(floormod(i * m + j, m)), "j");
  EXPECT_EQ(simplified(floordiv(i * 4 + k, 8)), "i // 2");
  EXPECT_EQ(simplified(floordiv(n * m * 384, m * 32)), "n * 12");
  EXPECT_EQ(simplified(floordiv((n + 1) * j + i, n + 1)), "j");
  EXPECT_EQ(simplified(flatten(unflatten(x, {n, m, 12, 32}), {n, m, 12, 32})), "x");
}

TEST_F(AnalyzerTest, ProvesWithSymbolicBounds) {
  EXPECT_TRUE(analyzer.can_prove(i * m + j < n * m));
  EXPECT_TRUE(analyzer.can_prove(minimum(n, 512) <= n));
  EXPECT_TRUE(analyzer.can_prove(floordiv(n, 4) * 4 <= n));
  EXPECT_TRUE(analyzer.can_prove(floordiv(i, 4) < ceildiv(n, 4)));
  EXPECT_TRUE(analyzer.can_prove_different(n * 2, m * 2 + 1));
  EXPECT_FALSE(analyzer.can_prove(i < m));
  {
    const Analyzer::Assumption assumption(analyzer, n <= m);
    EXPECT_TRUE(analyzer.can_prove(i < m));
  }
  EXPECT_FALSE(analyzer.can_prove(i < m));
}

TEST_F(AnalyzerTest, GivesUpOnOverflow) {
  const PrimExpr huge = (x * INT64_MAX) * (x * INT64_MAX);
  EXPECT_EQ(analyzer.simplify(huge), huge);
}

TEST_F(AnalyzerTest, SimplifyAndBoundsAgreeWithBruteForce) {
  for (int round = 0; round < 2500 && !HasFailure(); ++round) {
    const PrimExpr expr = round % 3 == 0 ? random_condition(2) : random_index(3);
    const PrimExpr assumed = round % 2 == 0 ? random_condition(1) : prim_bool(true);
    const Analyzer::Assumption assumption(analyzer, assumed);
    const PrimExpr simple = analyzer.simplify(expr);
    const Interval bounds = analyzer.bounds(expr);
    for_each_point([&](const auto& point) {
      const std::optional<Scalar> expected = value_at(expr, point);
      if (HasFailure() || !expected || value_at(assumed, point).value_or(Scalar()).is_zero()) return;
      const std::optional<Scalar> actual = value_at(simple, point);
      ASSERT_TRUE(actual && actual->integer == expected->integer) << strf("{} became {} if {}", expr, simple, assumed);
      ASSERT_TRUE(bounds.min <= expected->integer && expected->integer <= bounds.max)
          << strf("{} if {}", expr, assumed);
    });
  }
}

}  // namespace
}  // namespace relaxc
