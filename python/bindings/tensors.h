#pragma once

#include <optional>
#include <string>

#include "bindings.h"

// Tensors to and from other libraries, by DLPack. One that is read-only stays so, in both directions.

namespace relaxc::python {

/// Empty if DLPack cannot describe `object`. Errors call it `name`.
std::optional<Tensor> import_tensor(nb::handle object, const std::string& name, bool is_state = false);

/// `__dlpack__`, with the keywords of the array API standard.
nb::object to_capsule(const Tensor& tensor, const nb::kwargs& options);

/// The capsule that DLPack had before its version 1.0, which cannot say that a tensor is read-only.
nb::object to_plain_capsule(const Tensor& tensor);

/// `__array__`, where `copy` is true, false, or None to copy only if need be. NumPy has no bfloat16, so that comes as
/// float32.
nb::object to_numpy(const Tensor& tensor, nb::handle dtype, nb::handle copy);

}  // namespace relaxc::python
