#pragma once

#include "transform/graph_rewriter.h"

// Products of 8-bit tensors with zero points, as products of the bytes themselves and a few corrections.

namespace relaxc {

/// The integers `codes - zero`, where `zero` broadcasts to `codes`.
struct Centered {
  Expr codes;
  Expr zero;
};

/// Whether the codes are int8 or uint8 of a known shape, with a zero point of the same dtype.
bool is_in_bytes(const Centered& x);

/// The same integers in the other dtype of a byte, unless they are in `dtype` already.
Centered with_dtype(const Graph& graph, const Centered& x, DType dtype);
/// The bytes that differ from `codes` by 128, in the other dtype. Doing this twice gives `codes` itself.
Expr flipped(const Graph& graph, const Expr& codes);
/// What `flipped` made `codes` from, or null.
Expr unflipped(const Graph& graph, const Expr& codes);

/// Whether `parameter`, which broadcasts to the data or the weights of `product`, is the same for all the terms of a
/// sum.
bool is_same_in_sum(const CallNode& product, const Expr& parameter, bool is_of_weights);

/// `product`, a matmul or a convolution, of these operands in int32. The data is given `data_dtype`, and the weights
/// int8. Null if a zero point varies within a sum.
Expr integer_product(const Graph& graph, const CallNode& product, const Centered& data, const Centered& weights,
                     DType data_dtype);

}  // namespace relaxc
