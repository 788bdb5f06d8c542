// Compiling, saving, loading, and calling what was compiled.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bridge.h"
#include "driver/build_id.h"
#include "driver/compile.h"
#include "driver/targets.h"
#include "interrupts.h"
#include "pass_context.h"
#include "runtime/allocator.h"
#include "runtime/fence.h"
#include "runtime/random_state.h"
#include "runtime/registry.h"
#include "support/containers.h"
#include "support/file.h"
#include "support/version.h"

namespace relaxc::python {
namespace {

using namespace nb::literals;

struct LoadedFunction {
  std::shared_ptr<const Executable> executable;
  /// The Python object that holds `executable`, so that a pickle of several functions holds it once.
  nb::object owner;
  const ProgramFunction* function;
};

nb::object call(const Executable& executable, const ProgramFunction& function, const nb::args& args,
                const nb::kwargs& kwargs) {
  const Values values = bind_arguments(function.name, function.params, args, kwargs);
  Value result;
  {
    const Unlocked unlocked;
    result = executable.call(function, values);
  }
  return to_python(result);
}

std::string signature(const ProgramFunction& function) {
  return strf("{}({})", function.name,
              join(mapped(function.params, [](const Parameter& p) { return p.name + ": " + p.type; })));
}

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

std::string path_of(nb::handle path) {
  if (!nb::isinstance<nb::str>(path) && !nb::hasattr(path, "__fspath__"))
    throw Error(codes::kInvalidArgument, {}, "a path is a string or a path object, not {}",
                nb::inst_name(path).c_str());
  std::string text(view_of(nb::bytes(nb::module_::import_("os").attr("fsencode")(path))));
  if (contains(text, '\0')) throw Error(codes::kInvalidArgument, {}, "a path cannot hold a null character");
  return text;
}

nb::bytes artifact_of(const Executable& executable) {
  const std::vector<Bytes> pieces = encode_artifact(executable.programs());
  size_t size = 0;
  for (const Bytes& piece : pieces) size += piece.size();
  const auto artifact = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
  if (!artifact) throw nb::python_error();
  char* next = PyBytes_AsString(artifact.ptr());
  for (const Bytes& piece : pieces) next = std::ranges::copy(piece.view(), next).out;
  return artifact;
}

/// A pickle holds the whole artifact, so that it can be read on another machine.
void unpickle(LoadedProgram& self, const nb::tuple& state) {
  const Bytes artifact = Bytes::copy_of(view_of(nb::cast<nb::bytes>(state[0])));
  const int threads = nb::cast<int>(state[1]);
  const Unlocked unlocked;
  new (&self) LoadedProgram{Executable::load(artifact, "", threads), threads};
}

LoadedProgram compile_module(nb::handle model, const std::string& targets, const std::optional<std::string>& quantize,
                             int threads, nb::handle context) {
  const Module input = to_module(from_python(model));
  const BridgedContext bridged(context);
  CompileOptions options{
      .passes = {.plan_seed = bridged.plan_seed}, .context = bridged.context, .targets = targets_named(targets)};
  if (quantize) options.passes.quantization = quantization_named(*quantize);
  // Each hook would wait for the interpreter's lock.
  if (nb::list(context.attr("instruments")).size() == 0) options.context.instruments.clear();
  const Unlocked unlocked;
  return {compile(input, options, threads), threads};
}

}  // namespace

void bind_runtime(nb::module_& module) {
  nb::class_<LoadedFunction>(module, "Function", "A compiled function. It takes its arguments by position or by name.")
      .def("__call__", [](const LoadedFunction& self, const nb::args& args,
                          const nb::kwargs& kwargs) { return call(*self.executable, *self.function, args, kwargs); })
      .def("__reduce__",
           [](const LoadedFunction& self) {
             return nb::make_tuple(nb::module_::import_("operator").attr("getitem"),
                                   nb::make_tuple(self.owner, self.function->name));
           })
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
             return LoadedFunction{self.executable, nb::find(self), &self.executable->function(name)};
           })
      .def(
          "save",
          [](const LoadedProgram& self, nb::handle path) {
            const std::string file = path_of(path);
            const Unlocked unlocked;
            save_artifact(self.executable->programs(), file);
          },
          "path"_a.none(), "Writes an artifact for `relaxc.load`. If that fails, an earlier file stays as it was.")
      .def("__getstate__",
           [](const LoadedProgram& self) { return nb::make_tuple(artifact_of(*self.executable), self.threads); })
      .def("__setstate__", unpickle)
      .def_prop_ro("threads", [](const LoadedProgram& self) { return self.executable->threads(); })
      .def_prop_ro(
          "target", [](const LoadedProgram& self) { return self.executable->program().cpu.name; },
          "The instruction set of the code that a call runs. If this machine can run none, the most portable.")
      .def("__repr__", [](const LoadedProgram& self) {
        std::vector<std::string> signatures;
        for (const ProgramFunction& function : self.executable->program().functions) {
          if (function.is_public) signatures.push_back(signature(function));
        }
        return strf("<relaxc.Executable {}>", join(signatures, "; "));
      });

  module.def("compile", compile_module, "module"_a, "targets"_a, "quantize"_a.none(), "threads"_a, "context"_a);

  module.def("compiler", [] {
    const Target host = Target::host();
    return strf("relaxc {}, build {}, for {} with {} bytes of L2", version(), build_id(), host.name(), host.l2_bytes);
  });

  module.def("load_artifact", [](nb::handle artifact, int threads, bool huge_pages, bool verify_weights) {
    const bool is_content = nb::isinstance<nb::bytes>(artifact);
    const std::string path = is_content ? "" : path_of(artifact);
    const Bytes content = is_content ? Bytes::copy_of(view_of(nb::borrow<nb::bytes>(artifact))) : read_file(path);
    const Unlocked unlocked;
    return LoadedProgram{Executable::load(content, path, threads, {huge_pages, verify_weights}), threads};
  });

  module.def("load_checked_copy", [](nb::handle artifact, int threads) {
    const std::string path = path_of(artifact);
    const Unlocked unlocked;
    return LoadedProgram{Executable::load(copy_file(path), path, threads, {.verify_weights = true}), threads};
  });

  nb::enum_<Fence>(module, "Fence")
      .value("NONE", Fence::kNone)
      .value("BEFORE", Fence::kBefore)
      .value("AFTER", Fence::kAfter);
  module.def("set_fence", set_fence);
  module.def("set_seed", set_random_seed, "seed"_a.none(),
             "Seeds the random numbers of the executables and sessions that are made from now on. With None, each\n"
             "takes a seed from the system.");
  module.def("release_memory", release_cached_memory, nb::call_guard<nb::gil_scoped_release>(),
             "Gives the memory that is being kept for later calls back to the system.");

  module.def(
      "register_function",
      [](const std::string& name, nb::handle function) {
        register_function(name, function.is_none() ? Callable() : to_value(function, {.name = name}).function());
      },
      "name"_a, "function"_a.none());
}

}  // namespace relaxc::python
