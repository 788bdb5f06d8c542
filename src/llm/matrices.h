#pragma once

#include <set>

#include "llm/checkpoint.h"
#include "transform/passes.h"

namespace relaxc::llm {

/// A matrix with a row for each output.
struct Matrix {
  /// In float32, as it is decoded from what is stored.
  frontend::Term weights;
  /// Whether that is in blocks. Whatever it multiplies is then rounded to blocks of bytes too.
  bool is_coded;

  frontend::Term applied_to(const frontend::Term& x) const;
};

/// Brings the tensors of a checkpoint into a graph, by Hugging Face's names. Each must have the shape that is asked
/// for.
class MatrixReader {
 public:
  /// A projection, by its name without `.weight`, and its number of rows.
  struct Part {
    std::string name;
    int64_t rows;
  };

  MatrixReader(frontend::GraphBuilder& graph, const Checkpoint& model, Quantization quantization)
      : graph_(graph), model_(model), quantization_(quantization) {}

  /// How many of `parts`, from the first on, are stored alike.
  size_t count_alike(std::span<const Part> parts, int64_t columns);
  /// Those, one above the other. The logits follow the head most closely, so it is rounded less.
  Matrix stacked(std::span<const Part> parts, int64_t columns, bool is_head = false);
  /// In float32, plus `offset`.
  frontend::Term vector(const std::string& name, int64_t length, double offset = 0);

  /// Raises an `Error` if a tensor has not been asked for, or if there was nothing to round.
  void require_all_used() const;

 private:
  const Weights& take(const std::string& name, const Extents& shape);

  frontend::GraphBuilder& graph_;
  const Checkpoint& model_;
  Quantization quantization_;
  std::set<const Weights*> used_;
  bool has_floats_ = false;
};

}  // namespace relaxc::llm
