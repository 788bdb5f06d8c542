#include "analysis/uses.h"
#include "ir/codes.h"
#include "ir/global_info.h"
#include "ir/mutator.h"
#include "ir/traverse.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/optional_passes.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// The device of the first tensor in `type` that has one.
Ref<VDevice> device_in(const Type& type) {
  if (const auto* tensor = type->as<TensorType>()) return tensor->device;
  for (const Type& field : type->is<TupleType>() ? type->to<TupleType>().fields : Types()) {
    if (Ref<VDevice> device = device_in(field)) return device;
  }
  return {};
}

/// `type` with each tensor that has no device on `device`.
Type placed(const Type& type, const Ref<VDevice>& device) {
  if (const auto* tuple = type->as<TupleType>())
    return tuple_type(mapped(tuple->fields, [&](const Type& field) { return placed(field, device); }));
  const auto* tensor = type->as<TensorType>();
  return !tensor || tensor->device ? type : Type(edit(*tensor, [&](TensorType& own) { own.device = device; }));
}

/// Sorts the tensors of a function into sets that must be on one device.
class Places {
 public:
  Places(const Function& function, const Module& module) : module_(module) {
    for (const Var& var : bound_vars(function)) put(var, device_in(var->type));
    std::vector<Binding> hints;
    for_each_binding(function, [&](const Binding& binding) {
      if (const Ref<VDevice> device = destination(binding.value)) {
        put(binding.var, device);
        if (as_op_call(binding.value, "hint_on_device")) hints.push_back(binding);
      } else if (as_op_call(binding.value, "call_tir") || !calls_out(binding.value)) {
        for_each_var_use(binding.value, [&](const Var& operand) { join(binding.var, operand); });
      }
    });
    if (const Ref<VDevice> device =
            function->result_type->is<TensorType>() ? device_in(function->result_type) : nullptr)
      for_each_var_use(function->sequence().result, [&](const Var& var) { put(var, device); });
    const Types fields = flatten_once(function->result_type);
    if (const auto* results = function->sequence().result->as<TupleNode>();
        results && results->fields.size() == fields.size()) {
      for (size_t i = 0; i < fields.size(); ++i)
        for_each_var_use(results->fields[i], [&](const Var& var) { put(var, device_in(fields[i])); });
    }
    // What is hinted at is there already, unless something says otherwise.
    for (const Binding& hint : hints) for_each_var_use(hint.value, [&](const Var& var) { put(var, of(hint.var)); });
  }

  Ref<VDevice> of(const Var& var) { return devices_[root(var)]; }

  /// Null unless `value` is a hint or a move.
  Ref<VDevice> destination(const Expr& value) const {
    if (!as_op_call(value, "hint_on_device") && !as_op_call(value, "to_vdevice")) return {};
    const AttrValue& given = value->to<CallNode>().attrs["dst_vdevice"];
    if (!given.as<std::string>()) throw Error(codes::kInvalidArgument, value->span, "{} is not a device", given);
    std::string name = *given.as<std::string>();
    return find_device(module_, name.starts_with("cpu") ? name.replace(0, 3, "llvm") : name);
  }

 private:
  /// A function may take its arguments on any device, and so may a tuple its fields.
  static bool calls_out(const Expr& value) {
    const auto* call = value->as<CallNode>();
    return call ? !call->op() || call->op()->is(Trait::kCallsOut)
                : !value->is<VarNode>() && !value->is<TupleItemNode>();
  }

  Var root(Var var) {
    while (const Var* parent = find_in(parents_, var)) var = *parent;
    return var;
  }

  void put(const Var& var, const Ref<VDevice>& device) {
    if (!of(var)) devices_[root(var)] = device;
  }

  void join(const Var& result, const Var& operand) {
    if (!operand->type->is<TensorType>() || root(result) == root(operand)) return;
    if (of(result) && of(operand) && !same_device(of(result), of(operand))) {
      throw Error(codes::kInvalidArgument, result->span, "`{}` would be on both {} and {}", result->name,
                  global_info_name(module_, of(result)), global_info_name(module_, of(operand)))
          .help("move an operand with `R.to_vdevice`");
    }
    put(operand, of(result));
    parents_[root(result)] = root(operand);
  }

  const Module& module_;
  std::unordered_map<Var, Var> parents_;
  std::unordered_map<Var, Ref<VDevice>> devices_;
};

class Realizer : public Mutator {
 public:
  Realizer(Builder& builder, const Function& function) : Mutator(builder), places_(function, builder.module()) {}

  Var placed_var(const Var& var, const Type& type) {
    const Var result = make_var(var->name, placed(type, places_.of(var)), var->is_dataflow, var->span);
    replace(var, result);
    return result;
  }

 private:
  void visit(const Binding& binding) override {
    if (binding.value->is<FunctionNode>()) return Mutator::visit(binding);
    Expr value = builder().normalize(mutate(binding.value));
    if (const CallNode* hint = as_op_call(value, "hint_on_device")) {
      const Ref<VDevice> source = device_in(hint->args[0]->type);
      const Ref<VDevice> wanted = places_.destination(value);
      const Attrs move = {{"dst_vdevice", global_info_name(builder().module(), wanted)}};
      value = !source || same_device(source, wanted) ? hint->args[0]
                                                     : builder().normalize(call_op("to_vdevice", hint->args, move));
    }
    const Type cast = binding.cast ? placed(mutate(binding.cast), places_.of(binding.var)) : Type();
    const Var var = placed_var(binding.var, cast ? cast : value->type);
    builder().append({var, value->is<CallNode>() && !cast ? with_type(value, var->type) : value, cast, binding.span});
  }

  Places places_;
};

}  // namespace

Module realize_vdevice(const Module& module) {
  if (!module.global_infos.contains("vdevice")) return module;
  return resolve_globals(map_functions(module, [](Builder& builder, const Function& function) {
    Realizer realizer(builder, function);
    return realizer.mutate(edit(*function, [&](FunctionNode& result) {
      for (Var& param : result.params) param = realizer.placed_var(param, param->type);
    }));
  }));
}

}  // namespace relaxc
