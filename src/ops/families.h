#pragma once

#include <span>

#include "ir/op.h"

// Each family is one table, in the file of its name.

namespace relaxc {

using OpFamily = std::span<const OpDef>;

OpFamily attention_ops();
OpFamily binary_ops();
OpFamily cache_ops();
OpFamily call_ops();
OpFamily loop_ops();
OpFamily convolution_ops();
OpFamily creation_ops();
OpFamily foreign_ops();
OpFamily image_ops();
OpFamily indexing_ops();
OpFamily inspection_ops();
OpFamily layout_transform_ops();
OpFamily linear_algebra_ops();
OpFamily loss_ops();
OpFamily manipulation_ops();
OpFamily memory_ops();
OpFamily normalization_ops();
OpFamily pooling_ops();
OpFamily quantization_ops();
OpFamily random_ops();
OpFamily reduction_ops();
OpFamily scan_ops();
OpFamily slicing_ops();
OpFamily sorting_ops();
OpFamily unary_ops();
OpFamily vision_ops();

}  // namespace relaxc
