// The one decoder that all the supported architectures are, in ordinary operators.

#include "llm/decoder.h"

#include <cmath>

#include "llm/matrices.h"
#include "ops/common.h"

namespace relaxc::llm {
namespace {

using frontend::Term;
using Part = MatrixReader::Part;

/// Of each token and pair, as [batch, count, 1, pairs].
struct Angles {
  Term cosines;
  Term sines;
};

class DecoderBuilder {
 public:
  DecoderBuilder(const Checkpoint& model, Quantization quantization, DType cache)
      : model_(model),
        step_({std::ssize(model.layers), model.key_heads, model.head_width, cache}, model.description.vocabulary,
              model.place, false),
        graph_(step_.graph()),
        reader_(graph_, model, quantization) {}

  Module build() {
    enter("model.", "embed_tokens");
    const Matrix embeddings = table("model.embed_tokens", model_.is_tied);
    Term x = embeddings.weights.take(step_.tokens(), 0);
    if (model_.family.is_gemma) x = x * std::sqrt(static_cast<double>(model_.width));
    for (const Rotation& rotation : model_.rotations) angles_.push_back(angles_of(rotation));
    for (size_t layer = 0; layer < model_.layers.size(); ++layer) x = gated_block(layer, attention_block(layer, x));

    enter("model.", "norm");
    const Matrix head = model_.is_tied ? embeddings : table("lm_head", true);
    Term logits = head.applied_to(normalised(x, "norm"));
    if (model_.logit_cap) logits = (logits / *model_.logit_cap).op("tanh") * *model_.logit_cap;
    reader_.require_all_used();
    Description description = model_.description;
    description.restart_length = model_.rotations[0].short_length;
    return step_.finish(logits, caches_, description);
  }

 private:
  /// Names of tensors start with `prefix` from now on.
  void enter(std::string prefix, const std::string& part) {
    prefix_ = std::move(prefix);
    graph_.set_origin(Span::named(strf("{}: {}{}", model_.place, prefix_, part)), part);
  }

  Matrix table(const std::string& name, bool is_head) {
    return reader_.stacked(std::array{Part{name, model_.description.vocabulary}}, model_.width, is_head);
  }

  Angles angles_of(const Rotation& rotation) {
    const auto constant = [&](const std::vector<float>& values) {
      return Term(graph_, frontend::constant_vector(kFloat32, std::vector<double>(values.begin(), values.end())));
    };
    Term frequencies = constant(rotation.frequencies);
    if (!rotation.long_frequencies.empty()) {
      const Term ends = step_.starts() + Term::scalar(graph_, step_.tokens().extent(1));
      const Term is_short = ends.with("less_equal", static_cast<double>(rotation.short_length));
      frequencies = frequencies.where(is_short.along(0, 4), constant(rotation.long_frequencies));
    }
    const Term angles = step_.positions().along(0, 4).astype(kFloat32) * frequencies;
    return {angles.op("cos") * rotation.magnitude, angles.op("sin") * rotation.magnitude};
  }

  Term normalised(const Term& x, const std::string& name) {
    const Term weights = reader_.vector(prefix_ + name + ".weight", x.extent(-1).as_int().value(), model_.norm_offset);
    return x.call("nn.rms_norm", {weights}, {{"epsilon", model_.epsilon}});
  }

  /// `x` through each of `parts`, with its last axis cut into heads if they have a width. Matrices that are stored
  /// alike make one product, since a small one costs little more than its launch. `sizes` are the widths of the
  /// results.
  std::vector<Term> projected(const Term& x, std::vector<Part> parts, const Ints& sizes, int64_t head_width = 0) {
    const int64_t columns = x.extent(-1).as_int().value();
    const int64_t unit = std::max<int64_t>(head_width, 1);
    for (Part& part : parts) part.name = prefix_ + part.name;
    std::vector<Term> results;
    for (std::span<const Part> rest = parts; !rest.empty();) {
      const std::span alike = rest.first(reader_.count_alike(rest, columns));
      rest = rest.subspan(alike.size());
      Term y = with_biases(reader_.stacked(alike, columns).applied_to(x), alike);
      if (head_width > 0) y = y.reshape({y.extent(0), y.extent(1), floordiv(y.extent(2), unit), unit});
      for (int64_t done = 0; done < y.extent(2).as_int(); done += results.back().extent(2).as_int().value())
        results.push_back(y.slice(2, done, done + sizes[results.size()] / unit));
    }
    return results;
  }

  Term projected(const Term& x, const std::string& name) {
    return projected(x, {{name, model_.width}}, {model_.width})[0];
  }

  Term with_biases(const Term& y, std::span<const Part> parts) {
    const auto has_bias = [&](const Part& part) {
      return model_.biased.contains(part.name.substr(part.name.rfind('.') + 1));
    };
    if (std::ranges::none_of(parts, has_bias)) return y;
    return y + frontend::concatenation(graph_,
                                       mapped(parts,
                                              [&](const Part& part) -> Expr {
                                                return has_bias(part) ? reader_.vector(part.name + ".bias", part.rows)
                                                                      : y.like(0).broadcast_to({part.rows});
                                              }),
                                       0);
  }

  Term rotated(const Term& x, const Angles& angles) {
    const PrimExpr pairs = angles.sines.extent(3);
    const Term first = x.slice(3, 0, pairs);
    const Term second = x.slice(3, pairs, pairs * 2);
    Exprs parts = {first * angles.cosines - second * angles.sines, second * angles.cosines + first * angles.sines};
    if (!(pairs * 2).is_int(model_.head_width)) parts.push_back(x.slice(3, pairs * 2, model_.head_width));
    return frontend::concatenation(graph_, parts, 3);
  }

  /// Adds `rows` to a cache, and gives the part of it that is filled.
  Term remembered(size_t layer, int which, const Term& rows) {
    const Term cache = step_.cache(static_cast<int64_t>(layer), which);
    const Term stored = rows.permute({0, 2, 1, 3}).op("astype", {{"dtype", cache.dtype()}});
    const Term updated = cache.call("update_slice", {stored, step_.starts()}, {{"axis", 2}});
    caches_.push_back(updated);
    return updated.slice(2, 0, step_.length());
  }

  Term attention_block(size_t layer, Term x) {
    enter(strf("model.layers.{}.", layer), "self_attn");
    const int64_t queries = model_.heads * model_.head_width;
    const int64_t keys = model_.key_heads * model_.head_width;
    const std::vector<Part> parts =
        model_.family.is_stacked
            ? std::vector<Part>{{"self_attn.qkv_proj", queries + 2 * keys}}
            : std::vector<Part>{{"self_attn.q_proj", queries}, {"self_attn.k_proj", keys}, {"self_attn.v_proj", keys}};
    const std::vector<Term> heads =
        projected(normalised(x, "input_layernorm"), parts, {queries, keys, keys}, model_.head_width);
    const auto turned = [&](const Term& own, const std::string& norm) {
      return rotated(model_.family.norms_heads ? normalised(own, norm) : own, angles_[model_.layers[layer].rotation]);
    };
    const Term query = turned(heads[0], "self_attn.q_norm");
    const Term key = remembered(layer, 0, turned(heads[1], "self_attn.k_norm"));
    const Term value = remembered(layer, 1, heads[2]);
    Term y = query.call(
        "nn.cached_attention", {key, value, step_.starts()},
        {{"scale", model_.score_scale}, {"window_size", model_.layers[layer].window}, {"soft_cap", model_.score_cap}});
    y = y.reshape({y.extent(0), y.extent(1), queries});
    // From here on, only the last token matters.
    if (layer + 1 == model_.layers.size()) {
      for (Term* each : {&x, &y}) *each = each->slice(1, each->extent(1) - 1, each->extent(1));
    }
    y = projected(y, "self_attn.o_proj");
    return x + (model_.family.is_gemma ? normalised(y, "post_attention_layernorm") : y);
  }

  Term gated_block(size_t layer, const Term& x) {
    enter(strf("model.layers.{}.", layer), "mlp");
    const int64_t inner = model_.inner_width;
    const bool is_gemma = model_.family.is_gemma;
    const std::vector<Part> parts = model_.family.is_stacked
                                        ? std::vector<Part>{{"mlp.gate_up_proj", 2 * inner}}
                                        : std::vector<Part>{{"mlp.gate_proj", inner}, {"mlp.up_proj", inner}};
    const std::vector<Term> halves = projected(
        normalised(x, is_gemma ? "pre_feedforward_layernorm" : "post_attention_layernorm"), parts, {inner, inner});
    const Term y = projected(halves[0].op(model_.activation) * halves[1], "mlp.down_proj");
    return x + (is_gemma ? normalised(y, "post_feedforward_layernorm") : y);
  }

  const Checkpoint& model_;
  Step step_;
  frontend::GraphBuilder& graph_;
  MatrixReader reader_;
  std::string prefix_;
  std::vector<Angles> angles_;
  Exprs caches_;
};

}  // namespace

Module build_decoder(const Checkpoint& model, const LanguageModelOptions& options) {
  if (model.heads % model.key_heads != 0)
    throw Error(codes::kInvalidModel, model.place, "{} heads of keys cannot be shared evenly among {} of queries",
                model.key_heads, model.heads);
  for (const Rotation& rotation : model.rotations) rotation.check(model.head_width);
  const bool has_blocks =
      options.quantization == Quantization::kQ8 || options.quantization == Quantization::kQ4 ||
      std::ranges::any_of(model.tensors, [](const auto& entry) { return entry.second.blocks != nullptr; });
  return DecoderBuilder(model, options.quantization, or_else(options.cache, has_blocks ? kFloat16 : kFloat32)).build();
}

}  // namespace relaxc::llm
