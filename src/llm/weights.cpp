#include "llm/weights.h"

#include "frontend/codes.h"

namespace relaxc::llm {

Error Weights::error(Code code, const std::string& complaint) const {
  return {code, Span::named(file->path()), "the tensor `{}` {}", name, complaint};
}

size_t Weights::size() const {
  return blocks ? shape.volume() / blocks->elements * blocks->bytes : Tensor::size_in_bytes(dtype, shape);
}

void Weights::check() const {
  constexpr double kMostElements = 1e13;
  double elements = 1;
  for (const int64_t extent : shape)
    elements *= extent < 0 ? kMostElements + 1 : static_cast<double>(std::max<int64_t>(extent, 1));
  if (elements > kMostElements) throw error(codes::kInvalidModel, strf("has the impossible shape {}", shape));
  if (blocks && (shape.empty() || shape.end()[-1] % blocks->elements != 0))
    throw error(codes::kInvalidModel, strf("has the shape {}, but {} needs rows of whole blocks of {}", shape,
                                           blocks->name, blocks->elements));
  if (offset > file->size() || size() > file->size() - offset) {
    throw error(codes::kInvalidModel,
                strf("has {} bytes from {} on, but the file ends at {}", size(), offset, file->size()))
        .help("the file is truncated, so copy or download it again");
  }
}

Bytes Weights::read() const {
  Bytes stored = file->map(offset, size());
  if (interleaved == 0) return stored;
  Bytes sorted = Bytes::allocate(stored.size());
  const size_t length = stored.size() / shape[0];
  for (int64_t row = 0; row < shape[0]; ++row) {
    const int64_t within = row % interleaved;
    const int64_t home = row - within + within % 2 * (interleaved / 2) + within / 2;
    std::copy_n(stored.data() + row * length, length, sorted.data() + home * length);
  }
  return sorted;
}

void require_apart(const WeightsByName& tensors) {
  std::multimap<size_t, const Weights*> by_offset;
  for (const auto& [name, weights] : tensors) {
    if (weights.size() > 0) by_offset.emplace(weights.offset, &weights);
  }
  const Weights* before = nullptr;
  for (const auto& [offset, weights] : by_offset) {
    if (before && before->offset + before->size() > offset)
      throw weights->error(codes::kInvalidModel, strf("overlaps `{}`", before->name));
    before = weights;
  }
}

}  // namespace relaxc::llm
