#pragma once

#include "frontend/term.h"
#include "llm/settings.h"

// What the module of every language model has, whatever it was read from. docs/language-models.md promises it.

namespace relaxc::llm {

/// Readers make something for each layer, and for each element of a head, before they see whether the tensors agree.
inline constexpr int64_t kMostLayers = 1024;
inline constexpr int64_t kWidestHead = 4096;

/// What users of a model need to know besides how to call it.
struct Description {
  /// The most tokens that a sequence can have.
  int64_t context = 0;
  int64_t vocabulary = 0;
  /// If not 0, a sequence that grows beyond this length has to be fed again from its start, and at once to beyond it.
  int64_t restart_length = 0;
  Ints end_tokens;
  /// The texts of the tokenizer's files by name, or its metadata under `gguf`.
  Json tokenizer = Json::object();
};

/// Adds to `description` what the folder's tokenizer and generation_config.json say.
void describe_from_folder(const std::string& folder, Description& description);

struct CacheShape {
  int64_t layers;
  int64_t heads;
  int64_t width;
  DType dtype;
};

/// Builds `main(tokens, starts, keys and values of each layer...)`.
class Step {
 public:
  Step(const CacheShape& cache, int64_t vocabulary, const Span& place, bool may_branch);

  frontend::GraphBuilder& graph() { return graph_; }
  /// [batch, count], checked to be in the vocabulary.
  frontend::Term tokens() { return {graph_, tokens_}; }
  /// [batch]: the position of each sequence's first token.
  frontend::Term starts() { return {graph_, params_[1]}; }
  /// [batch, count].
  frontend::Term positions() { return {graph_, positions_}; }
  /// Of the longest sequence, after this step.
  const PrimExpr& length() const { return length_; }
  /// The keys (0) or the values (1), as [batch, heads, capacity, width].
  frontend::Term cache(int64_t layer, int which) { return {graph_, params_[2 + 2 * layer + which]}; }

  /// `logits` are those after each sequence's last token, and `caches` are the updated ones in order.
  Module finish(const frontend::Term& logits, const Exprs& caches, const Description& description);

 private:
  Span place_;
  Vars params_;
  frontend::GraphBuilder graph_;
  Expr tokens_;
  Expr positions_;
  PrimExpr length_;
};

}  // namespace relaxc::llm
