#pragma once

#include <optional>
#include <set>

#include "llm/interface.h"
#include "llm/rotation.h"
#include "llm/weights.h"

namespace relaxc::llm {

/// How the decoders of one family differ from Llama's.
struct Family {
  /// Queries and keys are normalised in each head.
  bool norms_heads = false;
  /// Gemma's: embeddings are scaled by the root of their width, and what a block adds is normalised too.
  bool is_gemma = false;
  /// Queries, keys and values have one matrix, and so do gates and what they gate.
  bool is_stacked = false;
};

struct Layer {
  std::optional<int64_t> window;
  /// Into `Checkpoint::rotations`.
  size_t rotation = 0;
};

/// A decoder, as any file describes it.
struct Checkpoint {
  Span place;
  Description description;
  Family family;
  int64_t width = 0;
  int64_t inner_width = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_width = 0;
  std::vector<Layer> layers;
  std::vector<Rotation> rotations;
  /// The operator that gates.
  std::string activation = "nn.silu";
  double epsilon = 0;
  /// Is added to the weights of every norm.
  double norm_offset = 0;
  std::optional<double> score_scale;
  std::optional<double> score_cap;
  std::optional<double> logit_cap;
  /// The projections that have a bias, such as `q_proj`.
  std::set<std::string> biased;
  /// Whether the embeddings also serve as the head.
  bool is_tied = false;
  WeightsByName tensors;
  /// What the file calls the tensor that Hugging Face calls `name`.
  std::string (*spelling)(const std::string& name) = [](const std::string& name) { return name; };
};

/// From config.json and safetensors.
Checkpoint read_hugging_face(const std::string& folder);
Checkpoint read_gguf(const std::string& path);

}  // namespace relaxc::llm
