// Calls of kernels, of registered functions and of closures.

#include "ir/lattice.h"
#include "ir/type_context.h"
#include "ops/families.h"
#include "ops/registry.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

const Attr<Ints> kInplaceIndices("inplace_indices");
const Attr<std::string> kGradName("te_grad_name");
const Attr<AttrValue> kGradKeywords("te_grad_kwargs", AttrValue());
const Param kArgs("args", Kind::kTuple);
const Param kOutType("out_sinfo", Kind::kOutType);
const Param kTypeArgs("sinfo_args", Kind::kTypes, AttrValue());
const Param kTirVars = optional_input("tir_vars", Kind::kShape);

/// The arguments of a destination-passing call are a written-out tuple.
Expr write_out_arguments(TypeContext& c) {
  const Expr& given = c.arg(1);
  if (given->is<TupleNode>()) return {};
  Exprs fields = {given};
  if (const auto* tuple = given->type->as<TupleType>()) {
    fields.clear();
    for (int64_t i = 0; i < std::ssize(tuple->fields); ++i) fields.push_back(make_tuple_item(given, i));
  }
  return edit(c.call(), [&](CallNode& call) {
    call.args[1] = make_tuple(fields);
    call.type = {};
  });
}

const Type& declared_outputs(TypeContext& c) {
  if (c.call().type_args.size() != 1) throw c.error(codes::kArgumentCount, "{} needs one output type", c.op_name());
  const Type& declared = c.call().type_args[0];
  for (const Type& output : flatten_once(declared)) {
    const auto* tensor = output->is<DTensorType>() ? output->to<DTensorType>().tensor.get() : output->as<TensorType>();
    if (tensor && (tensor->shape || tensor->shape_var)) continue;
    throw c.error(codes::kUnknownShape, "{} allocates its outputs, so each must be a tensor with a shape, not {}",
                  c.op_name(), output);
  }
  return declared;
}

void check_in_place(TypeContext& c, const Types& inputs, const Types& outputs) {
  const Ints indices = c.attr(kInplaceIndices);
  if (indices.size() != outputs.size()) {
    throw c.error(codes::kArgumentCount, "{} has {}, but {}", c.op_name(), counted(outputs.size(), "output"),
                  counted(indices.size(), "in-place index", "in-place indices"));
  }
  if (std::ranges::count(indices, -1) == std::ssize(indices)) {
    throw c.error(codes::kInvalidArgument, "{} must overwrite at least one input", c.op_name());
  }
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t index = indices[i];
    if (index == -1) continue;
    if (index < 0 || index >= std::ssize(inputs) || std::ranges::count(indices, index) > 1) {
      throw c.error(codes::kInvalidArgument, "in-place index {} must be -1, or name one of the {} once", index,
                    counted(inputs.size(), "input"));
    }
    if (!is_base_of(outputs[i], inputs[index])) {
      throw c.error(mismatch_code(outputs[i], inputs[index]), "output {} is {}, so it cannot overwrite {}", i,
                    outputs[i], inputs[index]);
    }
  }
}

/// Checks the call against the kernel's signature, as if the outputs were passed like any other argument.
void check_kernel_call(TypeContext& c, const Types& allocated) {
  const auto* callee = c.arg(0)->type->as<FuncType>();
  if (!c.arg(0)->is<GlobalNode>() || !callee) {
    throw c.wrong_argument(0, codes::kTypeMismatch, "a PrimFunc of the module")
        .help("a registered function is called with `R.call_dps_packed`");
  }
  if (c.arg_count() > 2 && c.shape(2).rank == kUnknownRank) return;
  const auto* written = c.arg(1)->as<TupleNode>();
  Exprs args =
      written ? written->fields
              : mapped(flatten_once(c.arg(1)->type), [](const Type& type) { return Expr(make_var("an input", type)); });
  for (const Type& output : allocated) args.emplace_back(make_var("out_sinfo", output));
  for (int i = 0; c.arg_count() > 2 && i < c.shape(2).rank; ++i) {
    const size_t position = args.size();
    const bool has_param =
        callee->params && position < callee->params->size() && (*callee->params)[position]->is<PrimType>();
    args.emplace_back(make_var("tir_vars", has_param ? (*callee->params)[position] : prim_type(kInt64)));
  }
  // What only run time can tell about an argument is checked then.
  for (size_t i = 0; callee->params && i < std::min(args.size(), callee->params->size()); ++i) {
    const Type& param = (*callee->params)[i];
    const auto* tensor = args[i]->type->as<TensorType>();
    const auto* wanted = param->as<TensorType>();
    // Nothing is vague about such a one, and comparing its extents takes long.
    if (tensor && wanted && tensor->shape && !tensor->dtype.is_void() && !wanted->device) continue;
    const bool is_distributed = args[i]->type->is<DTensorType>();
    if (is_distributed || base_check(param, args[i]->type, c.analyzer()) == BaseCheck::kTooVague) {
      args[i] = make_var(
          "an argument",
          erase_to_well_defined(param, [](const PrimVar&) { return PrimExpr(); }, [](const Var&) { return Var(); }));
    }
  }
  derive_call_result(*callee, *make_call(c.arg(0), args, {}, {}, c.call().span), c.analyzer());
}

Type infer_call_tir(TypeContext& c) {
  const Type& declared = declared_outputs(c);
  check_kernel_call(c, flatten_once(declared));
  return declared;
}

Type infer_call_tir_inplace(TypeContext& c) {
  const Type& declared = declared_outputs(c);
  const Types outputs = flatten_once(declared);
  check_in_place(c, flatten_once(c.arg(1)->type), outputs);
  Types allocated;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (c.attr(kInplaceIndices)[i] == -1) allocated.push_back(outputs[i]);
  }
  check_kernel_call(c, allocated);
  return declared;
}

Type from_type_args(TypeContext& c) {
  const Types& types = c.call().type_args;
  return types.empty() ? object_type() : (types.size() == 1 ? types[0] : tuple_type(types));
}

Type infer_packed(TypeContext& c) {
  const auto* callee = c.arg(0)->type->as<FuncType>();
  if (!callee || callee->params) throw c.wrong_argument(0, codes::kTypeMismatch, "an opaque function");
  return callee->derivation == FuncType::Derivation::kTypeArgs ? from_type_args(c) : callee->result;
}

Type infer_inplace_packed(TypeContext& c) {
  Type result = infer_packed(c);
  const Exprs args(c.call().args.begin() + 1, c.call().args.end());
  check_in_place(c, mapped(args, [](const Expr& arg) { return arg->type; }), flatten_once(result));
  return result;
}

}  // namespace

OpFamily call_ops() {
  static const OpDef ops[] = {
      {.name = "call_tir",
       .doc = "Allocates the outputs, and calls a PrimFunc with the inputs, the outputs and `tir_vars`.",
       .params = {"gvar", kArgs, kOutType, kTirVars},
       .trait = Trait::kCallsOut,
       .canonical = write_out_arguments,
       .infer = infer_call_tir},
      {.name = "call_tir_inplace",
       .doc = "As `call_tir`, but output i overwrites input `inplace_indices[i]`, unless that is -1.",
       .params = {"gvar", kArgs, kInplaceIndices, kOutType, kTirVars},
       .trait = Trait::kCallsOut,
       .canonical = write_out_arguments,
       .infer = infer_call_tir_inplace},
      {.name = "call_tir_with_grad",
       .doc = "As `call_tir`, with the name of a gradient function.",
       .params = {"gvar", kArgs, kOutType, kGradName, kGradKeywords, kTirVars},
       .trait = Trait::kCallsOut,
       .canonical = write_out_arguments,
       .infer = infer_call_tir,
       .expand = [](Builder&, const CallNode& call) -> Expr {
         return call_op("call_tir", call.args, {}, call.type_args);
       }},
      {.name = "dist.call_tir",
       .doc = "As `call_tir`, on distributed tensors.",
       .params = {"func", kArgs, kOutType, kTirVars},
       .trait = Trait::kCallsOut,
       .canonical = write_out_arguments,
       .infer = [](TypeContext& c) { return declared_outputs(c); }},
      {.name = "dist.call_tir_local_view",
       .doc = "As `dist.call_tir`, for a PrimFunc that sees one shard of each tensor.",
       .params = {"gvar", kArgs, kOutType, kTirVars},
       .trait = Trait::kCallsOut,
       .canonical = write_out_arguments,
       .infer = [](TypeContext& c) { return declared_outputs(c); }},
      {.name = "call_dps_packed",
       .doc = "Allocates the outputs, and calls a registered function with the inputs and the outputs.",
       .params = {{"func", Kind::kExtern}, kArgs, kOutType},
       .trait = Trait::kCallsOut,
       .canonical = write_out_arguments,
       .infer = [](TypeContext& c) { return declared_outputs(c); }},
      {.name = "call_packed",
       .doc = "Calls a registered function, which may have effects.",
       .params = {{"func", Kind::kExtern}, {"args", Kind::kRest}, kTypeArgs},
       .effect = Effect::kImpure,
       .takes_any_attrs = true,
       .trait = Trait::kCallsOut,
       .canonical = [](TypeContext& c) -> Expr {
         const CallNode& call = c.call();
         return make_call(c.arg(0), {call.args.begin() + 1, call.args.end()}, call.attrs, call.type_args, call.span);
       }},
      {.name = "call_pure_packed",
       .doc = "Calls a registered function that is trusted to have no effects.",
       .params = {{"func", Kind::kExtern}, {"args", Kind::kRest}, kTypeArgs},
       .trait = Trait::kCallsOut,
       .infer = infer_packed},
      {.name = "call_inplace_packed",
       .doc = "As `call_pure_packed`, but result i is argument `inplace_indices[i]`, overwritten, unless that is -1.",
       .params = {{"func", Kind::kExtern}, {"args", Kind::kRest}, kInplaceIndices, kTypeArgs},
       .trait = Trait::kCallsOut,
       .infer = infer_inplace_packed},
      {.name = "call_builtin_with_ctx",
       .doc = "Calls a registered function, which may have effects. No context is passed to it.",
       .params = {{"func", Kind::kExtern}, kArgs, kTypeArgs},
       .effect = Effect::kImpure,
       .trait = Trait::kCallsOut,
       .infer = [](TypeContext& c) { return c.call().type_args.empty() ? void_type() : from_type_args(c); }},
      {.name = "call_py_func",
       .doc = "Calls the Python function that is registered as `func_name`, which is trusted to have no effects.",
       .params = {{"func_name", Kind::kLeaf}, kArgs, kOutType},
       .trait = Trait::kCallsOut,
       .canonical = write_out_arguments,
       .infer = from_type_args},
      {.name = "make_closure",
       .doc = "A global function with its last arguments supplied.",
       .params = {"func", kArgs},
       .trait = Trait::kCallsOut,
       .infer = [](TypeContext&) { return object_type(); }},
      {.name = "invoke_closure",
       .doc = "Calls a closure, which may have effects.",
       .params = {"closure", kArgs, kTypeArgs},
       .effect = Effect::kImpure,
       .trait = Trait::kCallsOut,
       .infer = from_type_args},
      {.name = "invoke_pure_closure",
       .doc = "Calls a closure that is trusted to have no effects.",
       .params = {"closure", kArgs, kTypeArgs},
       .trait = Trait::kCallsOut,
       .infer = from_type_args},
  };
  return ops;
}

}  // namespace relaxc
