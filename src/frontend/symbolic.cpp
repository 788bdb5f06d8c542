#include "frontend/symbolic.h"

#include <cmath>

#include "arith/evaluate.h"
#include "ops/loop_context.h"
#include "support/containers.h"

namespace relaxc::frontend {
namespace {

/// Thrown on meeting what only run time can tell.
struct Undecided {};

/// How large `expr` may be expected to get. An extent is taken to be below 2^20, and a product of several below 2^40.
double magnitude(const PrimExpr& expr, Analyzer& analyzer) {
  constexpr double kExtent = 0x1p20;
  constexpr double kVolume = 0x1p40;
  double sum = 0;
  const Polynomial polynomial = as_polynomial(expr);
  for (const auto& [coefficient, atoms] : polynomial.terms()) {
    double volume = 1;
    double rest = std::abs(static_cast<double>(coefficient));
    for (const PrimExpr& atom : atoms) {
      const Interval known = analyzer.bounds(atom);
      if (known.min > -Interval::kInfinity && known.max < Interval::kInfinity) {
        rest *= static_cast<double>(std::max(-known.min, known.max));
        continue;
      }
      auto sizes = mapped(atom->operands, [&](const PrimExpr& operand) { return magnitude(operand, analyzer); });
      if (sizes.empty()) sizes = {kExtent};
      double largest =
          atom->kind == PrimKind::kMin && known.min >= 0 ? std::ranges::min(sizes) : std::ranges::max(sizes);
      if (is_wrapping(atom->kind)) largest = std::ldexp(1, atom->dtype.bits - 1);
      const bool is_power = std::ranges::count_if(atoms, [&](const PrimExpr& e) { return same_tree(e, atom); }) > 2;
      (largest < kVolume && !is_power ? volume : rest) *= largest;
    }
    sum += rest * std::min(volume, kVolume);
  }
  return sum;
}

/// Elements wrap, but a formula is taken to be exact. Extents fit an int64 with room to spare, though a hash of them
/// does not, and an int32 has to be proved large enough.
bool may_overflow(const PrimExpr& formula, Analyzer& analyzer) {
  if (formula->dtype == kInt32) {
    const Interval known = analyzer.bounds(formula);
    return known.min < INT32_MIN || known.max > INT32_MAX;
  }
  try {
    return formula->dtype == kInt64 && magnitude(formula, analyzer) >= 0x1p63;
  } catch (const Polynomial::TooLarge&) {
    return true;
  }
}

/// Runs a kernel whose shapes are constant, with an expression in each element of memory.
class SymbolicRun {
 public:
  explicit SymbolicRun(Analyzer& analyzer) : analyzer_(analyzer) {}

  void run(const Body& body) {
    if (++steps_ > kMostSteps) throw Undecided();
    for (const Stmt& stmt : body) {
      if (const auto* write = stmt->as<StoreStmt>()) {
        const PrimExpr value = fold(write->value);
        element(write->buffer, write->indices) = value;
      } else if (const auto* nest = stmt->as<ForStmt>()) {
        for (int64_t i = 0; i < number(nest->extent); ++i) {
          values[nest->var] = fold(nest->min + i);
          run(nest->body);
        }
      } else if (const auto* block = stmt->as<BlockStmt>()) {
        run(*block);
      } else if (const auto* check = stmt->as<EvaluateStmt>()) {
        fold(check->value);
      } else {
        throw Undecided();
      }
    }
  }

  Substitution values;
  std::unordered_map<Buffer, PrimExprs> memory;

 private:
  static constexpr uint32_t kLargestExpression = 200;
  /// A small result can still take long, or much memory, as a pool over a vast window does.
  static constexpr int64_t kMostSteps = 1 << 16;

  void run(const BlockStmt& block) {
    bool is_first = true;
    for (const BlockAxis& axis : block.axes) {
      values[axis.var] = fold(axis.value);
      is_first &= axis.kind != AxisKind::kReduce || values[axis.var].is_int(0);
    }
    if (block.init && is_first) run(*block.init);
    run(block.body);
  }

  int64_t number(const PrimExpr& expr) {
    if (const std::optional<int64_t> value = fold(expr).as_int()) return *value;
    throw Undecided();
  }

  PrimExpr& element(const Buffer& buffer, const PrimExprs& indices) {
    const int64_t position = number(flatten(indices, buffer->shape));
    const int64_t size = number(product(buffer->shape));
    if (position < 0 || position >= size || size > kMostSteps) throw Undecided();
    memory[buffer].resize(size);
    return memory[buffer][position];
  }

  PrimExpr fold(const PrimExpr& expr) {
    const PrimExprs& operands = expr->operands;
    switch (expr->kind) {
      case PrimKind::kConst: return expr;
      case PrimKind::kVar: return values.at(expr);
      case PrimKind::kLoad: return element(expr->buffer, operands);
      case PrimKind::kIfThenElse: return fold(operands[number(operands[0]) != 0 ? 1 : 2]);
      case PrimKind::kCheck: return number(operands[0]) != 0 ? fold(operands[1]) : throw Undecided();
      case PrimKind::kLet: throw Undecided();
      default: break;
    }
    const PrimExprs folded = mapped(operands, [&](const PrimExpr& e) { return fold(e); });
    const auto is_constant = [](const PrimExpr& e) { return e->kind == PrimKind::kConst; };
    // The constructors leave these alone, but models take roots of extents.
    if (is_transcendental(expr->kind) && std::ranges::all_of(folded, is_constant))
      return prim_const(*evaluate_op(expr->kind, folded.front()->value, folded.back()->value));
    PrimExpr result = rebuild(expr, folded);
    const bool wraps = wrapping_form(result->kind) != result->kind && may_overflow(result, analyzer_);
    result = wraps ? exact_op(wrapping_form(result->kind), result->operands) : analyzer_.simplify(result);
    const bool divides_by_zero = is_division(result->kind) && result->operands[1].is_int(0);
    if (result->size > kLargestExpression || divides_by_zero) throw Undecided();
    return result;
  }

  Analyzer& analyzer_;
  int64_t steps_ = 0;
};

}  // namespace

std::optional<PrimExprs> symbolic_result(const CallNode& call,
                                         FunctionRef<std::optional<PrimExprs>(const Expr&)> elements_of,
                                         Analyzer& analyzer) {
  const auto* type = call.type->as<TensorType>();
  const PrimExpr size = type && type->shape ? product(*type->shape) : PrimExpr(-1);
  const bool is_small = size.as_int() >= 0 && size.as_int() <= kMostSymbolicElements && constant_extents(*type->shape);
  const auto is_known = [&](const Expr& arg) { return !arg->type->is<TensorType>() || elements_of(arg); };
  if (!is_small || !call.op() || !call.op()->has_loops() || !std::ranges::all_of(call.args, is_known))
    return std::nullopt;

  const LoweredCall lowered = lower_call(call);
  if (!std::ranges::all_of(lowered.inputs, [&](const Expr& input) { return input->type && is_known(input); })) {
    return std::nullopt;
  }
  SymbolicRun run(analyzer);
  const std::vector<PrimParam>& params = lowered.kernel.func->params;
  auto param = params.begin();
  for (const Expr& input : lowered.inputs) run.memory[(param++)->buffer] = *elements_of(input);
  for (const PrimExpr& scalar : lowered.kernel.scalars) run.values[(param++)->var] = scalar;
  try {
    run.run(lowered.kernel.func->body);
  } catch (const Undecided&) {
    return std::nullopt;
  }
  return run.memory[params.back().buffer];
}

}  // namespace relaxc::frontend
