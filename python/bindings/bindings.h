#pragma once

#include <nanobind/nanobind.h>

#include "runtime/executable.h"

namespace relaxc::python {

namespace nb = nanobind;

/// What Python knows as an `Executable`.
struct LoadedProgram {
  std::shared_ptr<const Executable> executable;
  /// As it was asked for, so 0 for all that a process may use.
  int threads;
};

// One for each area.
void bind_errors(nb::module_& module);
void bind_interrupts(nb::module_& module);
void bind_values(nb::module_& module);
void bind_ir(nb::module_& module);
void bind_passes(nb::module_& module);
void bind_rewrites(nb::module_& module);
void bind_user_ops(nb::module_& module);
void bind_patterns(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_tir_builder(nb::module_& module);
void bind_onnx(nb::module_& module);
void bind_frontend(nb::module_& module);
void bind_guest(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_session(nb::module_& module);
void bind_session_file(nb::module_& module);
void bind_state(nb::module_& module);
void bind_cli(nb::module_& module);

inline std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// `object` as a value for `parameter`. A tensor is shared if it is contiguous, and copied if not.
Value to_value(nb::handle object, const Parameter& parameter);
nb::object to_python(const Value& value);

/// Matches a call's arguments to `params` as Python would, and converts them.
Values bind_arguments(const std::string& function, const std::vector<Parameter>& params, const nb::args& args,
                      const nb::kwargs& kwargs);

}  // namespace relaxc::python
