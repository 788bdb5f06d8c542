// Modules: reading, printing, comparing, transforming and evaluating them.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "analysis/well_formed.h"
#include "bindings.h"
#include "codegen/signature.h"
#include "driver/load.h"
#include "driver/pipeline.h"
#include "eval/evaluator.h"
#include "ir/equal.h"
#include "onnx/import.h"
#include "script/parse.h"
#include "script/print.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

using namespace nb::literals;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

Dialect dialect_named(const std::string& name) {
  if (name == "auto") return Dialect::kAuto;
  if (name == "classic") return Dialect::kClassic;
  if (name == "current") return Dialect::kCurrent;
  throw Error(codes::kInvalidArgument, {}, "there is no dialect `{}`", name)
      .help("use \"auto\", \"classic\" or \"current\"");
}

std::string script_of(const Module& module, const std::string& dialect, bool show_meta) {
  const Dialect chosen = dialect_named(dialect);
  return print_script(module,
                      {.dialect = chosen == Dialect::kAuto ? Dialect::kClassic : chosen, .with_constants = show_meta});
}

nb::object evaluate_function(const Module& module, const std::string& name, const nb::args& args,
                             const nb::kwargs& kwargs) {
  const Expr function = module.find(name);
  if (!function || function->is<ExternFuncNode>()) {
    throw Error(codes::kUndefinedName, {}, "the module has no function `{}`", name).suggest(name, module.names());
  }
  if (std::vector<Diagnostic> faults = check_well_formed(module); !faults.empty()) throw Error(std::move(faults));
  const Values values = bind_arguments(name, parameters_of(function), args, kwargs);
  Value result;
  {
    const nb::gil_scoped_release unlocked;
    result = evaluate(module, name, values);
  }
  return to_python(result);
}

}  // namespace

void bind_ir(nb::module_& module) {
  nb::class_<Module>(module, "IRModule", "Relax functions and PrimFuncs, by name.")
      .def("script", script_of, nb::kw_only(), "dialect"_a = "classic", "show_meta"_a = false,
           "The module as TVMScript. Large constants are included only with `show_meta`.")
      .def("__str__", [](const Module& self) { return print_script(self); });

  module.def(
      "parse",
      [](const std::string& text, const std::string& dialect, bool check) {
        return parse_module(make(Source("<string>", text)), {.dialect = dialect_named(dialect), .check = check});
      },
      Unlocked());
  module.def("load", [](const nb::bytes& path) {
    const std::string name(path.c_str(), path.size());
    const nb::gil_scoped_release unlocked;
    return load_modules(name).back();
  });
  module.def("import_onnx", [](const nb::bytes& model) {
    const Bytes content = Bytes::copy_of({model.c_str(), model.size()});
    const nb::gil_scoped_release unlocked;
    return import_onnx(content, "<bytes>");
  });
  module.def("structural_equal", [](const Module& a, const Module& b) { return structural_equal(a, b); }, Unlocked());
  module.def("first_difference", [](const Module& a, const Module& b) {
    const std::optional<Difference> difference = first_difference(a, b);
    return difference ? std::optional(difference->where) : std::nullopt;
  });
  module.def("evaluate", evaluate_function);
  module.def("pipeline", [] { return mapped(cpu_pipeline({}), [](const Pass& pass) { return pass.name; }); });
  module.def(
      "run_passes",
      [](const Module& input, const std::vector<std::string>& names, const std::string& target) {
        WellFormedInstrument checker;
        PassInstrument* const instruments[] = {&checker};
        return run_passes(input, passes_named(names, {.target = Target::named(target)}), instruments);
      },
      "module"_a, "names"_a, "target"_a = "host", Unlocked());
}

}  // namespace relaxc::python
