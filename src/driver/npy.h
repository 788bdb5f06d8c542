#pragma once

#include <string>
#include <utility>
#include <vector>

#include "support/tensor.h"

namespace relaxc {

/// The array in a NumPy `.npy` file, of either order and endianness.
Tensor read_npy(const std::string& path);
/// The same from the file's bytes.
Tensor decode_npy(const Bytes& content);

/// The bytes of a `.npy` file.
std::string encode_npy(const Tensor& tensor);

/// The bytes of a `.npz` file. Names are kept, unless one is repeated, or holds `../` or a control character.
std::string encode_npz(const std::vector<std::pair<std::string, Tensor>>& arrays);

}  // namespace relaxc
