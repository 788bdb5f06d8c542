#pragma once

#include "frontend/term.h"

namespace relaxc::frontend {

/// The first `bins` terms of the discrete Fourier transform of each of `signals`, which are [signal, sample, 1 or 2
/// parts] and are padded with zeros to `length`. The result is [signal, bin, 2], in their dtype but worked out in
/// float64. An inverse transform is not divided by the length.
///
/// It takes the length times the sum of its prime factors, which is n log n for a power of two.
Term fourier_transform(const Term& signals, const PrimExpr& length, const PrimExpr& bins, bool is_inverse);

}  // namespace relaxc::frontend
