// Reading, transforming and evaluating modules, with the interpreter's lock released.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bridge.h"
#include "codegen/signature.h"
#include "driver/load.h"
#include "driver/pipeline.h"
#include "eval/evaluator.h"
#include "interrupts.h"
#include "llm/import.h"
#include "onnx/import.h"
#include "pass_context.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

nb::object unlocked(FunctionRef<Module()> make_module) {
  Module module;
  {
    const Unlocked released;
    module = make_module();
  }
  return meta_to_python(box(std::move(module)));
}

nb::object evaluate_function(nb::handle model, const std::string& name, const nb::args& args,
                             const nb::kwargs& kwargs) {
  const Module module = to_module(from_python(model));
  const Expr function = module.find(name);
  if (!function || function->is<ExternFuncNode>()) {
    throw Error(codes::kUndefinedName, {}, "the module has no function `{}`", name).suggest(name, module.names());
  }
  const Interruptible interruptible;
  require_well_formed(module);
  const Values values = bind_arguments(name, parameters_of(function), args, kwargs);
  Value result;
  {
    const Unlocked released;
    result = evaluate(module, name, values);
  }
  return to_python(result);
}

nb::object transform(nb::handle model, nb::handle context, const std::string& name, const std::string& target,
                     const std::string& quantize) {
  const Module module = to_module(from_python(model));
  const PassOptions options{.target = Target::named(target),
                            .plan_seed = BridgedContext(context).plan_seed,
                            .quantization = quantize.empty() ? Quantization::kNone : quantization_named(quantize)};
  return unlocked([&] {
    const Pass pass = passes_named({name}, options).front();
    if (!accepts_ill_formed(pass)) require_well_formed(module);
    return pass.run(module);
  });
}

}  // namespace

void bind_passes(nb::module_& module) {
  using namespace nb::literals;
  using Texts = std::vector<std::string>;
  module.def(
      "load",
      [](const nb::bytes& path, const std::vector<nb::bytes>& allowed_folders, const Texts& state,
         const std::string& quantize, const std::string& cache) {
        const std::string name = text_of(path);
        const ReadOptions options{.allowed_folders = mapped(allowed_folders, text_of),
                                  .state = state,
                                  .quantization = quantize.empty() ? Quantization::kNone : quantization_named(quantize),
                                  .cache = cache.empty() ? kVoid : DType::parse(cache).value()};
        return unlocked([&] { return load_modules(name, options).back(); });
      },
      "path"_a, "allowed_folders"_a, "state"_a = Texts(), "quantize"_a = "", "cache"_a = "");
  module.def(
      "import_onnx",
      [](const nb::bytes& model, const Texts& state) {
        const std::string_view content(model.c_str(), model.size());
        return unlocked(
            [&] { return with_state(import_onnx({Bytes::copy_of(content), "<bytes>"}, {}, state), state); });
      },
      "model"_a, "state"_a = Texts());
  module.def("is_language_model", [](const nb::bytes& path) { return is_meant_as_language_model(text_of(path)); });
  module.def("with_state", [](nb::handle model, const Texts& state) {
    return meta_to_python(box(with_state(to_module(from_python(model)), state)));
  });
  module.def("evaluate", evaluate_function);
  module.def("pipeline", [] { return mapped(cpu_pipeline({}), [](const Pass& pass) { return pass.name; }); });
  module.def("transform", transform);
  module.def("run_passes", [](nb::handle model, const nb::list& passes, nb::handle context, bool only_enabled) {
    return BridgedContext(context).run(model, passes, only_enabled);
  });
}

}  // namespace relaxc::python
