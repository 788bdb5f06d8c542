// A bias that depends on the distance between two positions, as T5's does, is constant along each diagonal. Its n x m
// elements take only n + m - 1 values, so those are computed, and the matrix becomes a cheap expansion of them.

#include <span>

#include "analysis/aliases.h"
#include "analysis/patterns.h"
#include "ir/mutator.h"
#include "ir/stmt_traverse.h"
#include "ops/kernel_builder.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/graph_rewriter.h"
#include "transform/kernel_binding.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// In nodes. A chain of maps that makes more is not followed.
constexpr uint32_t kLargestFormula = 2000;

/// The elements of a tensor, in terms of tensors that have no formula.
struct Formula {
  /// A variable for each axis, or 0 where the extent is 1.
  PrimExprs indices;
  PrimExpr value;
  /// What the kernels behind it demand of the symbols.
  Body checks;

  PrimExpr at(const PrimExprs& position) const {
    Substitution values;
    for (size_t i = 0; i < indices.size(); ++i) {
      if (indices[i].is_var()) values[indices[i]] = position[i];
    }
    return substitute(value, values);
  }
};

PrimExprs without_ones(PrimExprs shape) {
  std::erase_if(shape, [](const PrimExpr& extent) { return extent.is_int(1); });
  return shape;
}

PrimExprs indices_for(const PrimExprs& shape) {
  return mapped(shape, [](const PrimExpr& extent) { return extent.is_int(1) ? PrimExpr(0) : prim_var("i"); });
}

/// Where an element of a matrix of `shape` is among its diagonals, which start at the bottom left corner.
PrimExprs on_diagonals(Indices at, const PrimExprs& shape) {
  PrimExprs position(at.begin(), at.end() - 1);
  position.back() = at.back() - position.back() + (shape.end()[-2] - 1);
  return position;
}

PrimExpr map_loads(const PrimExpr& expr, FunctionRef<PrimExpr(const PrimExpr&)> fn) {
  return rewrite(expr, [&](const PrimExpr& e) { return e->kind == PrimKind::kLoad ? fn(e) : e; });
}

/// A kernel that fusion leaves alone, so that it runs once however many others read its result.
struct LoneKernel : KernelBuilder {
  Expr emit_call(Builder& builder, const std::string& name, const Array& result) const {
    Kernel kernel = finish({result.buffer()});
    kernel.func =
        with_attr(kernel.func, attr::kOpPattern, static_cast<int64_t>(OpPattern::kOpaque))->as<PrimFuncNode>();
    return builder.emit(call_kernel(builder, name, kernel, input_values_, tensor_type(result.shape(), result.dtype())),
                        name);
  }
};

class DiagonalFinder : public Mutator {
 public:
  DiagonalFinder(Builder& builder, const Function& function) : Mutator(builder), aliases_(function, builder.module()) {}

  bool has_changed = false;

 private:
  void visit(const BindingBlock& block) override {
    formulas_.clear();
    Mutator::visit(block);
    formulas_.clear();
  }

  void visit(const Binding& binding) override {
    if (binding.cast || !binding.value->is<CallNode>() || !builder().in_dataflow() || aliases_.touches_written(binding))
      return Mutator::visit(binding);
    Expr value = mutate(binding.value);
    const std::optional<PrimExprs> shape = extents_of(value->type);
    const CallNode* view = as_op_call(value, "reshape");
    std::optional<Formula> formula;
    if (shape) formula = view ? formula_of_view(view->args[0], *shape) : formula_of_map(value, *shape);
    // A cheap one is better computed where it is used, and a mask must stay a comparison for its keys to be skipped.
    if (formula && is_square(*shape) && !is_cheap(formula->value) &&
        follows_diagonals(formula->value, formula->indices.end()[-2], formula->indices.back())) {
      const Expr diagonals = emit_diagonals(*formula, *shape);
      value = expanded(diagonals, *shape);
      formula->value = element_of(diagonals, on_diagonals(formula->indices, *shape));
      has_changed = true;
    }
    const Var var = rebind(binding, value);
    if (formula) formulas_[var] = *formula;
  }

  /// Only axes of extent 1 may come and go.
  std::optional<Formula> formula_of_view(const Expr& source, const PrimExprs& shape) const {
    const Formula* formula = find_in(formulas_, source);
    if (!formula || !Analyzer().can_prove_equal(without_ones(known_extents(source)), without_ones(shape)))
      return std::nullopt;
    PrimExprs indices = indices_for(shape);
    auto theirs = formula->indices.begin();
    for (PrimExpr& index : indices) {
      if (!index.is_var()) continue;
      theirs = std::find_if(theirs, formula->indices.end(), [](const PrimExpr& other) { return other.is_var(); });
      index = *theirs++;
    }
    return Formula{indices, formula->value, formula->checks};
  }

  /// Chains start at kernels that read no tensor, as `arange` does, and at those that make a square of less.
  bool is_in_chain(const KernelCall& call, const PrimExprs& shape) const {
    bool reads_tensor = false;
    bool reads_formula = false;
    for (const Expr& input : call.inputs) {
      const bool has_formula = formulas_.contains(input);
      if (!has_formula && is_square(known_extents(input))) return false;
      reads_tensor |= input->type->is<TensorType>();
      reads_formula |= has_formula;
    }
    return reads_formula || !reads_tensor || is_square(shape);
  }

  std::optional<Formula> formula_of_map(const Expr& value, const PrimExprs& shape) {
    const std::optional<BoundKernel> kernel = bind_kernel(builder().module(), value);
    if (!kernel || !kernel->func->attrs.flag(attr::kInBounds) || !is_in_chain(kernel->call, shape)) return std::nullopt;
    const std::optional<Stages> found = stages_as_written(*kernel->func);
    if (!found || found->stages.size() != 1 || found->stages[0].reduction) return std::nullopt;
    const Stage& stage = found->stages[0];
    const Exprs& inputs = kernel->call.inputs;
    const auto buffers = mapped(kernel->func->params, [](const PrimParam& param) { return param.buffer; });
    if (index_of(buffers, stage.output) != std::ssize(inputs)) return std::nullopt;

    Formula formula{indices_for(shape), {}, checks_behind(inputs)};
    append(formula.checks, instantiate(found->checks, kernel->symbols));
    Substitution own = kernel->symbols;
    for (size_t i = 0; i < shape.size(); ++i) {
      const int axis = index_of(vars_of(stage.axes), stage.indices[i]);
      const PrimExpr covered = axis < 0 ? 1 : substitute(stage.axes[axis].extent, kernel->symbols);
      if (!Analyzer().can_prove_equal(covered, shape[i])) return std::nullopt;
      if (axis >= 0 && !own.emplace(stage.indices[i], formula.indices[i]).second) return std::nullopt;
    }
    const auto reads_input = [&](const PrimExpr& load) {
      return contains(std::span(buffers).first(inputs.size()), load->buffer);
    };
    if (!std::ranges::all_of(loads_of(stage), reads_input)) return std::nullopt;
    formula.value = map_loads(substitute(stage.value, own), [&](const PrimExpr& read) {
      return element_of(inputs[index_of(buffers, read->buffer)], read->operands);
    });
    return formula.value->size <= kLargestFormula ? std::optional(formula) : std::nullopt;
  }

  Body checks_behind(const Exprs& tensors) const {
    Body checks;
    for (const Expr& tensor : tensors) {
      const Formula* formula = find_in(formulas_, tensor);
      if (!formula) continue;
      for (const Stmt& check : formula->checks) {
        if (!contains(checks, check)) checks.push_back(check);
      }
    }
    return checks;
  }

  /// A formula that is read where data says is not followed: it might ignore an index that has to be checked.
  PrimExpr element_of(const Expr& tensor, const PrimExprs& position) {
    const Formula* formula = find_in(formulas_, tensor);
    const auto is_plain = [](const PrimExpr& index) {
      return index->size < kLargestFormula && is_cheap(index) && !has_load(index);
    };
    if (formula && std::ranges::all_of(position, is_plain)) return formula->at(position);
    const Buffer buffer = make_buffer("source", tensor->type->to<TensorType>().dtype, known_extents(tensor));
    sources_[buffer] = tensor;
    return load(buffer, position);
  }

  /// The last row, continued to the right until it has crossed every diagonal.
  Expr emit_diagonals(const Formula& formula, PrimExprs shape) {
    const PrimExpr rows = shape.end()[-2];
    const PrimExpr columns = shape.back();
    shape.pop_back();
    // An empty matrix has none.
    shape.back() = Analyzer().simplify(select(minimum(rows, columns) > 0, rows + columns - 1, 0));
    LoneKernel kernel;
    kernel.emit(formula.checks);
    std::unordered_map<Expr, Array> inputs;
    const Array diagonals = kernel.compute("diagonals", shape, [&](Indices at) {
      PrimExprs position(at.begin(), at.end() - 1);
      append(position, PrimExprs{rows - 1, at.back()});
      return map_loads(formula.at(position), [&](const PrimExpr& read) {
        const Expr& source = sources_.at(read->buffer);
        if (!inputs.contains(source)) inputs[source] = kernel.read("source", source);
        return inputs.at(source)[read->operands];
      });
    });
    return kernel.emit_call(builder(), "diagonals", diagonals);
  }

  Expr expanded(const Expr& diagonals, const PrimExprs& shape) {
    KernelBuilder kernel;
    const Array values = kernel.read("diagonals", diagonals);
    const Array matrix = kernel.compute("matrix", shape, [&](Indices at) { return values[on_diagonals(at, shape)]; });
    return builder().normalize(kernel.call(builder(), "spread_diagonals", {matrix.buffer()}));
  }

  Aliases aliases_;
  std::unordered_map<Expr, Formula> formulas_;
  /// The tensor behind each buffer that a formula reads.
  std::unordered_map<Buffer, Expr> sources_;
};

}  // namespace

Module store_diagonals(const Module& module) {
  return map_functions(module, [](Builder& builder, const Function& function) {
    DiagonalFinder finder(builder, function);
    const Function result = finder.mutate(function);
    return finder.has_changed ? remove_dead_bindings(result) : function;
  });
}

}  // namespace relaxc
