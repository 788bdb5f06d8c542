#include "transform/write_back.h"

#include "analysis/uses.h"
#include "ir/codes.h"
#include "ops/kernel_builder.h"
#include "support/containers.h"
#include "transform/cleanup.h"

namespace relaxc {
namespace {

class Ending {
 public:
  Ending(Builder& builder, const Function& function) : builder_(builder), function_(function) {
    for (const BindingBlock& block : function->sequence().blocks) append(bindings_, block.bindings);
    for (const Binding& binding : bindings_) values_[binding.var] = binding.value;
  }

  Function run(const Vars& state) {
    const Expr result = resolved(function_->sequence().result);
    const bool is_tuple = result->is<TupleNode>();
    Exprs fields = is_tuple ? result->to<TupleNode>().fields : Exprs{result};
    if (fields.size() < state.size()) {
      throw Error(codes::kInvalidArgument, function_->span, "`{}` names {}, but the function has {}",
                  attr::kWrittenBack, counted(state.size(), "parameter"), counted(fields.size(), "result"));
    }
    const size_t first = fields.size() - state.size();
    const Exprs before(state.begin(), state.end());
    const VarSet showing_old = showing(before);
    const VarSet showing_any = showing(concatenated(before, Exprs(fields.end() - std::ssize(state), fields.end())));
    for (size_t i = 0; i < fields.size(); ++i) fields[i] = detached(fields[i], i < first ? showing_any : showing_old);
    for (size_t i = first; i < fields.size(); ++i) fields[i] = copied({state[i - first], fields[i]});
    const Expr output = is_tuple ? bound(make_tuple(fields)) : fields[0];
    return remove_dead_bindings(edit(*function_, [&](FunctionNode& node) {
      node.body = edit(node.sequence(), [&](SeqNode& body) {
        body.blocks = {{false, bindings_}};
        body.result = output;
      });
    }));
  }

 private:
  Expr resolved(const Expr& expr) const {
    const Expr* value = find_in(values_, expr);
    return value && ((*value)->is<VarNode>() || (*value)->is<TupleNode>()) ? resolved(*value) : expr;
  }

  /// The variables that may show the memory of one of `roots`.
  VarSet showing(const Exprs& roots) const {
    VarSet found;
    for (const Expr& root : roots) {
      if (const auto* var = resolved(root)->as<VarNode>()) found.emplace(var);
    }
    for (const Binding& binding : bindings_) {
      if (as_kernel_call(binding.value)) continue;
      for_each_var_use(binding, [&](const Var& var) {
        if (found.contains(var)) found.insert(binding.var);
      });
    }
    return found;
  }

  /// `value`, with a copy of each tensor in it that is among `shared`.
  Expr detached(const Expr& value, const VarSet& shared) {
    if (const auto* tuple = resolved(value)->as<TupleNode>())
      return bound(make_tuple(mapped(tuple->fields, [&](const Expr& field) { return detached(field, shared); })));
    const bool is_shared = value->is<VarNode>() && shared.contains(value->as<VarNode>());
    return is_shared && value->type->is<TensorType>() ? copied({value}) : value;
  }

  /// A copy of the last of `tensors`, by a kernel that takes them all.
  Expr copied(const Exprs& tensors) {
    const auto* first = tensors.front()->type->as<TensorType>();
    KernelBuilder k;
    Array last;
    for (const Expr& tensor : tensors) {
      const auto* type = tensor->type->as<TensorType>();
      if (!type || !type->shape || type->dtype.is_void() || type->dtype != first->dtype ||
          !Analyzer().can_prove_equal(type->shape.value(), first->shape.value())) {
        throw Error(codes::kTypeMismatch, function_->span,
                    "state and its new value must be tensors of one known shape and dtype, not {} and {}",
                    tensors.front()->type, tensors.back()->type);
      }
      last = k.read("x", tensor);
    }
    const Array copy = k.compute("copy", last.shape(), [&](Indices i) { return last[i]; });
    return bound(k.call(builder_, "copy", {copy.buffer()}));
  }

  Expr bound(const Expr& value) {
    const Expr typed = builder_.normalize(value);
    return bindings_.emplace_back(Binding{make_var("result", typed->type), typed, {}, function_->span}).var;
  }

  Builder& builder_;
  const Function& function_;
  std::vector<Binding> bindings_;
  std::unordered_map<Expr, Expr> values_;
};

}  // namespace

Function with_write_backs(Builder& builder, const Function& function, const Vars& state) {
  return state.empty() ? function : Ending(builder, function).run(state);
}

}  // namespace relaxc
