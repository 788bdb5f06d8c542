#include "onnx/symbolic.h"

#include "arith/evaluate.h"
#include "ops/loop_context.h"
#include "support/containers.h"

namespace relaxc::onnx {
namespace {

/// Thrown on meeting what only run time can tell.
struct Undecided {};

/// Whether `expr` is more like a hash of extents than a size. Elements wrap, but a formula for one is taken as exact.
bool may_overflow(const PrimExpr& expr) {
  if (!is_index_dtype(expr->dtype) || expr->kind == PrimKind::kConst) return false;
  const int bits = expr->dtype.bits;
  const auto is_large = [&](const Polynomial::Term& term) {
    const int64_t largest = int64_t{1} << (term.atoms.empty() ? bits - 2 : bits / 2 - 1);
    return std::abs(term.coefficient) > largest || std::ssize(term.atoms) > bits / 8;
  };
  try {
    return std::ranges::any_of(as_polynomial(expr).terms(), is_large);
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
    PrimExpr result = analyzer_.simplify(rebuild(expr, folded));
    const bool divides_by_zero = is_division(result->kind) && result->operands[1].is_int(0);
    if (result->size > kLargestExpression || divides_by_zero || may_overflow(result)) throw Undecided();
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

}  // namespace relaxc::onnx
