#include "ir/codes.h"
#include "ir/mutator.h"
#include "ops/gradient.h"
#include "ops/registry.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// A call of a norm, whose data has a known rank and dtype.
struct Norm {
  static std::optional<Norm> of(const Expr& value, std::string_view name) {
    const CallNode* call = as_op_call(value, name);
    const auto* data = call ? call->args[0]->type->as<TensorType>() : nullptr;
    if (!data || data->rank == kUnknownRank || data->dtype.is_void()) return std::nullopt;
    return Norm{*call, *data};
  }

  Formula arg(size_t i) const { return {call.args[i], data.dtype}; }

  /// All but that of the channels.
  Ints batch_axes() const {
    const int64_t channels = (call.attrs["axis"].as_int().value_or(0) + data.rank) % data.rank;
    Ints axes;
    for (int64_t axis = 0; axis < data.rank; ++axis) {
      if (axis != channels) axes.push_back(axis);
    }
    return axes;
  }

  /// `aligned` lines up the statistics and the parameters with the data.
  Formula applied(const Formula& mean, const Formula& variance, FunctionRef<Formula(const Formula&)> aligned) const {
    Formula result = (arg(0) - aligned(mean)) / (aligned(variance) + *call.attrs["epsilon"].as<double>()).op("sqrt");
    if (call.attrs.flag("scale")) result = result * aligned(arg(1));
    return call.attrs.flag("center") ? result + aligned(arg(2)) : result;
  }

  Formula applied_by_channel(const Formula& mean, const Formula& variance) const {
    return applied(mean, variance, [&](const Formula& x) { return x.op("expand_dims", {{"axis", batch_axes()}}); });
  }

  const CallNode& call;
  const TensorType& data;
};

Expr for_inference(Builder& /*builder*/, const Expr& value) {
  const std::optional<Norm> norm = Norm::of(value, "nn.batch_norm");
  if (!norm) return {};
  return make_tuple({norm->applied_by_channel(norm->arg(3), norm->arg(4)), norm->arg(3), norm->arg(4)});
}

Expr for_training(Builder& builder, const Expr& value) {
  if (const std::optional<Norm> norm = Norm::of(value, "nn.layer_norm")) {
    const Ints axes = AttrTraits<Ints>::read(norm->call.attrs["axes"]);
    for (int64_t i = 0; i < std::ssize(axes); ++i) {
      // Only parameters for the last axes broadcast as they are.
      if ((axes[i] + norm->data.rank) % norm->data.rank != norm->data.rank - std::ssize(axes) + i) return {};
    }
    const Formula x = norm->arg(0);
    return norm->applied(x.reduce("mean", axes), x.reduce("variance", axes), [](const Formula& same) { return same; });
  }
  const std::optional<Norm> norm = Norm::of(value, "nn.batch_norm");
  if (!norm) return {};
  const auto statistic = [&](std::string_view name) {
    return Formula(builder.emit(norm->arg(0).op(name, {{"axis", norm->batch_axes()}})), norm->data.dtype);
  };
  const Formula mean = statistic("mean");
  const Formula variance = statistic("variance");
  const double momentum = *norm->call.attrs["momentum"].as<double>();
  const auto moved = [&](const Formula& old, const Formula& own) { return old * (1 - momentum) + own * momentum; };
  return make_tuple(
      {norm->applied_by_channel(mean, variance), moved(norm->arg(3), mean), moved(norm->arg(4), variance)});
}

Module decompose(const Module& module, const std::string& only, FunctionRef<Expr(Builder&, const Expr&)> rule) {
  if (only.empty()) return rewrite_values(module, rule);
  if (!module.find(only))
    throw Error(codes::kUndefinedName, {}, "the module has no function `{}`", only).suggest(only, module.names());
  Module result = module;
  result.functions[only] = rewrite_values({{{only, module.find(only)}}}, rule).find(only);
  return result;
}

}  // namespace

Module decompose_ops_for_inference(const Module& module, const std::string& only) {
  return decompose(module, only, for_inference);
}

Module decompose_ops_for_training(const Module& module, const std::string& only) {
  return decompose(module, only, for_training);
}

}  // namespace relaxc
