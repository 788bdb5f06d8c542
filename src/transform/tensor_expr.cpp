#include "transform/tensor_expr.h"

#include <unordered_set>

#include "ir/codes.h"
#include "ir/stmt_traverse.h"
#include "support/containers.h"
#include "transform/kernel_joiner.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

using Buffers = std::vector<Buffer>;

Buffer like(const Buffer& buffer) { return make_buffer(buffer->name, buffer->dtype, buffer->shape); }

struct Definition : Object {
  /// The tensors that it reads.
  Buffers inputs;
  Body body;
  /// If a reduction may have no terms, `body` starts with a nest of its own. This has an init instead, which is what
  /// schedules work on, and so refuses to run with none.
  Body body_with_init;
  /// All that the body fills. They stand in for the tensors, which could not hold it if it held them.
  Buffers filled;
  bool is_in_bounds = false;
};

struct ComputedTensor : BufferNode {
  ComputedTensor(Ref<Definition> definition, const Buffer& stand_in)
      : BufferNode(*like(stand_in)), definition(std::move(definition)), stand_in(stand_in) {}

  Ref<Definition> definition;
  Buffer stand_in;
};

const ComputedTensor* as_computed(const Buffer& tensor) { return dynamic_cast<const ComputedTensor*>(tensor.get()); }

Buffers defined_by(const Body& body, const Buffers& filled, const Buffers& results, bool is_in_bounds,
                   const Body& body_with_init = {}) {
  Definition definition;
  definition.body_with_init = body_with_init;
  definition.body = body;
  definition.filled = filled;
  definition.is_in_bounds = is_in_bounds;
  std::unordered_set<Buffer> own(filled.begin(), filled.end());
  walk(body, [&](const Stmt& stmt) {
    if (const auto* local = stmt->as<BufferStmt>()) own.insert(local->buffer);
    if (const auto* block = stmt->as<BlockStmt>()) own.insert(block->allocations.begin(), block->allocations.end());
  });
  walk_exprs(body, [&](const PrimExpr& expr) {
    if (expr->buffer && own.insert(expr->buffer).second) definition.inputs.push_back(expr->buffer);
  });
  const Ref<Definition> shared = make(std::move(definition));
  return mapped(results, [&](const Buffer& result) -> Buffer {
    if (!contains(filled, result)) return result;
    return make(ComputedTensor(shared, result));
  });
}

Substitution paired(const PrimExprs& vars, const PrimExprs& values) {
  Substitution pairs;
  for (size_t i = 0; i < vars.size(); ++i) pairs[vars[i]] = cast(vars[i]->dtype, values[i]);
  return pairs;
}

/// Puts the definitions of some tensors, and of all that those read, in one body.
class Assembler {
 public:
  Assembler(const Buffers& inputs, const Buffers& outputs, bool prefers_inits) : prefers_inits_(prefers_inits) {
    for (const Buffer& input : inputs) buffers_[input] = input;
    for (const Buffer& output : outputs) {
      const Buffer result = results.emplace_back(like(output));
      // A result that is an input, or is given twice, is a copy.
      if (as_computed(output) && buffers_.try_emplace(as_computed(output)->stand_in, result).second) continue;
      copies_.emplace_back(output, result);
    }
    for (const Buffer& output : outputs) buffer_of(output);
    for (const auto& [from, to] : copies_) body_.push_back(copy_nest(buffer_of(from), to));
  }

  Body body() const { return rooted(allocations_, body_); }

  Buffers results;
  bool is_in_bounds = true;

 private:
  Buffer buffer_of(const Buffer& tensor) {
    if (buffers_.contains(tensor)) return buffers_[tensor];
    const ComputedTensor* computed = as_computed(tensor);
    if (!computed)
      throw Error(codes::kUndefinedName, {}, "the placeholder `{}` is read, but is not a parameter", tensor->name);
    if (added_.insert(computed->definition).second) add(*computed->definition);
    return buffers_[tensor] = buffers_.at(computed->stand_in);
  }

  void add(const Definition& definition) {
    std::unordered_map<Buffer, Buffer> own;
    for (const Buffer& input : definition.inputs) own[input] = buffer_of(input);
    for (const Buffer& filled : definition.filled) {
      if (!buffers_.contains(filled)) buffers_[filled] = allocations_.emplace_back(like(filled));
      own[filled] = buffers_[filled];
    }
    append(body_, instantiate(prefers_inits_ && !definition.body_with_init.empty() ? definition.body_with_init
                                                                                   : definition.body,
                              {}, std::move(own)));
    is_in_bounds &= definition.is_in_bounds;
  }

  bool prefers_inits_;
  std::unordered_map<Buffer, Buffer> buffers_;
  std::unordered_set<Ref<Definition>> added_;
  std::vector<std::pair<Buffer, Buffer>> copies_;
  Buffers allocations_;
  Body body_;
};

/// Takes every reduction to have terms.
class HopefulBuilder : public KernelBuilder {
  bool can_prove(const PrimExpr& /*condition*/) override { return true; }
};

}  // namespace

Buffer reduced_tensor(const std::string& name, const PrimExprs& shape, const PrimExprs& indices, Reducer reducer,
                      const std::vector<ReductionAxis>& axes, const PrimExpr& term) {
  KernelBuilder builder;
  const PrimExprs extents = mapped(axes, [](const ReductionAxis& axis) { return cast(kInt64, axis.range.extent); });
  const auto term_at = [&](Indices at, Indices over) {
    Substitution values = paired(indices, at);
    for (size_t k = 0; k < axes.size(); ++k)
      values[axes[k].var] = cast(axes[k].var->dtype, axes[k].range.min + over[k]);
    return substitute(term, values);
  };
  const Buffer result = builder.reduce(name, shape, extents, reducer, term_at).buffer();
  Body with_init;
  if (builder.body().size() > 1) {
    HopefulBuilder hopeful;
    const Buffer twin = hopeful.reduce(name, shape, extents, reducer, term_at).buffer();
    const PrimExpr has_terms = logical_or(product(extents) > 0, eq(product(shape), 0));
    with_init = {evaluate(checked(has_terms, 0, codes::kShapeMismatch, "a reduction of this kernel has no terms"))};
    append(with_init, instantiate(hopeful.body(), {}, {{twin, result}}));
  }
  return defined_by(builder.body(), builder.allocations(), {result}, false, with_init)[0];
}

Buffers operator_results(const Expr& operators, const Vars& vars, const Buffers& tensors) {
  Builder builder;
  builder.begin_sequence(vars);
  Module module;
  module.functions["f"] = builder.end_function(vars, builder.leaf(operators));
  module = legalize_ops(module);
  const SeqNode& sequence = module.find("f")->to<FunctionNode>().sequence();
  KernelJoiner joiner(module);
  const bool has_kernels =
      std::ranges::all_of(vars, [&](const Var& var) { return joiner.define(var); }) && joiner.add(sequence);
  if (!has_kernels || !joiner.constants.empty() || joiner.buffers_of(sequence.result).empty())
    throw Error(codes::kUnsupported, {},
                "this operator is not made of loops alone, so it cannot be part of a tensor expression");
  std::unordered_map<Buffer, Buffer> given;
  for (size_t i = 0; i < vars.size(); ++i) given[joiner.buffers_of(vars[i])[0]] = tensors[i];
  const Buffers results =
      mapped(joiner.buffers_of(sequence.result), [&](const Buffer& b) { return given.contains(b) ? given[b] : b; });
  return defined_by(instantiate(joiner.body, {}, given), joiner.allocations, results, true);
}

PrimFunc function_of(const std::vector<std::variant<Buffer, PrimVar>>& params) {
  Buffers inputs;
  Buffers outputs;
  for (const auto& param : params) {
    if (const auto* tensor = std::get_if<Buffer>(&param)) (as_computed(*tensor) ? outputs : inputs).push_back(*tensor);
  }
  const Assembler assembler(inputs, outputs, true);
  auto next_result = assembler.results.begin();
  const std::vector<PrimParam> own = mapped(params, [&](const auto& param) {
    const auto* tensor = std::get_if<Buffer>(&param);
    return !tensor ? PrimParam{std::get<PrimVar>(param), {}}
                   : buffer_param(as_computed(*tensor) ? *next_result++ : *tensor);
  });
  StmtMutator copier;
  copier.refreshes = true;
  return copier.mutate(make_prim_func(
      own, assembler.body(), {{std::string(attr::kGlobalSymbol), "main"}, {std::string(attr::kNoAlias), true}}));
}

Kernel kernel_of(const Buffers& inputs, const Buffers& outputs) {
  const Assembler assembler(inputs, outputs, false);
  Kernel kernel = make_kernel(inputs, assembler.results, assembler.body());
  if (!assembler.is_in_bounds)
    kernel.func = edit(*kernel.func, [](PrimFuncNode& func) { func.attrs.erase(attr::kInBounds); });
  return kernel;
}

}  // namespace relaxc
