#pragma once

#include "target/target.h"
#include "transform/graph_rewriter.h"

// What the passes that keep numbers narrow have in common.

namespace relaxc {

/// So few weights are not worth keeping narrow.
inline constexpr int64_t kFewWeights = 4096;

/// Whether `call`, on constants, is one that folding leaves, because it would widen weights or hide that they are
/// codes.
bool decodes_weights(const CallNode& call);

/// The call that makes `expr` as float32 from 16-bit floats, or null.
const CallNode* as_float_widening(const Graph& graph, const Expr& expr);

/// The axis of a `quantize` or a `dequantize` of known rank, counted from the front.
int64_t converted_axis(const CallNode& conversion);

/// The bytes that the dot units of `target` multiply best by weights in int8.
DType data_dtype_for(const Target& target);

/// Whether `call` is a convolution, not a transposed one, with the channels first in all three tensors.
bool is_plain_convolution(const CallNode& call);

}  // namespace relaxc
