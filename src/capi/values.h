#pragma once

#include <relaxc/runtime.h>

#include "runtime/program.h"

// Run-time values to and from C.

namespace relaxc::capi {

DLDataType to_dlpack(DType dtype);
DLDevice to_dlpack(Device device);
RelaxcKind kind_of_number(DType dtype);

/// `value` as an argument for `parameter`, whose dtype a number takes if it fits. Dense tensors are borrowed.
Value borrow(const RelaxcValue& value, const Parameter& parameter);

/// `value` with copies of the tensors that it has borrowed.
Value owned(const Value& value);

/// A description of `value` that keeps it alive until `release`.
RelaxcValue hand_over(Value value);
void release(RelaxcValue& value);

}  // namespace relaxc::capi
