#pragma once

#include "script/meta/builtin.h"

// Everything that a script can name without defining it.

namespace relaxc::script {

/// The names that need no import: `I`, `R`, `T`, `X`, `tvm` and some of Python's built-ins.
const Namespace& predefined_names();

/// What importing the dotted `path` gives, if it can be had without running Python.
std::optional<Value> find_import(Evaluator& evaluator, std::string_view path);

/// The namespaces while they are filled.
struct Library {
  Namespace ir{"I"};
  Namespace relax{"R"};
  Namespace tir{"T"};
  /// What TVMScript has no spelling for.
  Namespace extra{"X"};
};

void add_operators(Namespace& relax);
void add_module_names(Library& library);
void add_relax_names(Library& library);
void add_relax_statements(Library& library);
void add_tir_expressions(Library& library);
void add_tir_statements(Library& library);
void add_python_builtins(Namespace& builtins);
Namespace math_module();
Namespace numpy_module();

/// `tvm.ir.load_json`, for the table of constants that TVM prints before a module.
Value load_constants(const std::string& json);

/// A tensor with a copy of `bytes`. Raises an `Error` if their number does not suit.
Tensor tensor_from_bytes(DType dtype, const Extents& shape, std::string_view bytes);
Extents to_constant_shape(const Value& value);

}  // namespace relaxc::script
