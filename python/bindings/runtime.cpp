// Compiling, and calling what was compiled.

#include <nanobind/stl/string.h>

#include "bridge.h"
#include "driver/compile.h"
#include "runtime/registry.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

using namespace nb::literals;

struct LoadedProgram {
  std::shared_ptr<const Executable> executable;
};

struct LoadedFunction {
  std::shared_ptr<const Executable> executable;
  const ProgramFunction* function;
};

nb::object call(const Executable& executable, const ProgramFunction& function, const nb::args& args,
                const nb::kwargs& kwargs) {
  const Values values = bind_arguments(function.name, function.params, args, kwargs);
  Value result;
  {
    const nb::gil_scoped_release unlocked;
    result = executable.call(function, values);
  }
  return to_python(result);
}

std::string signature(const ProgramFunction& function) {
  return strf("{}({})", function.name,
              join(mapped(function.params, [](const Parameter& p) { return p.name + ": " + p.type; })));
}

}  // namespace

void bind_runtime(nb::module_& module) {
  nb::class_<LoadedFunction>(module, "Function", "A compiled function. It takes its arguments by position or by name.")
      .def("__call__", [](const LoadedFunction& self, const nb::args& args,
                          const nb::kwargs& kwargs) { return call(*self.executable, *self.function, args, kwargs); })
      .def("__repr__",
           [](const LoadedFunction& self) { return strf("<relaxc.Function {}>", signature(*self.function)); });

  nb::class_<LoadedProgram>(module, "Executable",
                            "A compiled module. Calling it calls `main`, or its only public function.")
      .def("__call__",
           [](const LoadedProgram& self, const nb::args& args, const nb::kwargs& kwargs) {
             return call(*self.executable, self.executable->entry(), args, kwargs);
           })
      .def("__getitem__",
           [](const LoadedProgram& self, const std::string& name) {
             return LoadedFunction{self.executable, &self.executable->function(name)};
           })
      .def_prop_ro("threads", [](const LoadedProgram& self) { return self.executable->threads(); })
      .def("__repr__", [](const LoadedProgram& self) {
        std::vector<std::string> signatures;
        for (const ProgramFunction& function : self.executable->program().functions) {
          if (function.is_public) signatures.push_back(signature(function));
        }
        return strf("<relaxc.Executable {}>", join(signatures, "; "));
      });

  module.def("compile", [](nb::handle model, const std::string& target, int threads, bool runs_pipeline) {
    const Module input = to_module(from_python(model));
    const CompileOptions options{.passes = {.target = Target::named(target)}, .runs_pipeline = runs_pipeline};
    const nb::gil_scoped_release unlocked;
    return LoadedProgram{compile(input, options, threads)};
  });

  module.def(
      "register_function",
      [](const std::string& name, nb::handle function) {
        register_function(name, function.is_none() ? Callable() : to_value(function, {.name = name}).function());
      },
      "name"_a, "function"_a.none());
}

}  // namespace relaxc::python
