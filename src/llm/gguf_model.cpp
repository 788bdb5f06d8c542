// A model as llama.cpp's converter writes it.

#include <cmath>

#include "llm/checkpoint.h"
#include "llm/gguf_file.h"
#include "support/containers.h"

namespace relaxc::llm {
namespace {

const std::map<std::string, Family> kArchitectures = {
    {"llama", {}},
    {"qwen2", {}},
    {"qwen3", {.norms_heads = true}},
    {"gemma2", {.is_gemma = true}},
    {"gemma3", {.norms_heads = true, .is_gemma = true}},
    {"phi3", {.is_stacked = true}},
};

/// Each part of Hugging Face's names that GGUF spells otherwise. The first that fits counts.
constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
    {"model.embed_tokens.", "token_embd."},
    {"model.norm.", "output_norm."},
    {"lm_head.", "output."},
    {"model.layers.", "blk."},
    {"input_layernorm.", "attn_norm."},
    {"self_attn.qkv_proj.", "attn_qkv."},
    {"self_attn.q_proj.", "attn_q."},
    {"self_attn.k_proj.", "attn_k."},
    {"self_attn.v_proj.", "attn_v."},
    {"self_attn.o_proj.", "attn_output."},
    {"self_attn.q_norm.", "attn_q_norm."},
    {"self_attn.k_norm.", "attn_k_norm."},
    {"mlp.gate_proj.", "ffn_gate."},
    {"mlp.gate_up_proj.", "ffn_up."},
    {"mlp.up_proj.", "ffn_up."},
    {"mlp.down_proj.", "ffn_down."},
    {"pre_feedforward_layernorm.", "ffn_norm."},
    {"post_feedforward_layernorm.", "post_ffw_norm."},
};

/// Hugging Face has one name for the norm before the gates and, in Gemma, for the one after attention.
template <bool kIsGemma>
std::string spelled(const std::string& name) {
  std::string result = name;
  const auto replace = [&](std::string_view theirs, std::string_view own) {
    if (const size_t at = result.find(theirs); at != std::string::npos) result.replace(at, theirs.size(), own);
  };
  for (const auto& [theirs, own] : kSpellings) replace(theirs, own);
  replace("post_attention_layernorm.", kIsGemma ? "post_attention_norm." : "ffn_norm.");
  return result;
}

/// The metadata whose keys start with `prefix`, without that.
Settings settings_under(const Json& metadata, const std::string& prefix, const Span& place) {
  Json own = Json::object();
  for (const auto& entry : metadata.items()) {
    if (entry.key().starts_with(prefix)) own[entry.key().substr(prefix.size())] = entry.value();
  }
  return {std::move(own), place, prefix};
}

/// Takes a vector out of the tensors. It is empty if there is none.
std::vector<double> take_factors(WeightsByName& tensors, const std::string& name) {
  const auto found = tensors.extract(name);
  if (!found) return {};
  const Weights& stored = found.mapped();
  if (stored.blocks) throw stored.error(codes::kInvalidModel, "must hold floats");
  const Tensor factors{stored.dtype, {}, stored.shape, stored.read()};
  std::vector<double> values(factors.size());
  for (int64_t i = 0; i < factors.size(); ++i) values[i] = factors.get(i).real;
  return values;
}

void read_rotations(Settings& config, const std::string& architecture, Checkpoint& model) {
  const int64_t width = config.count("rope.dimension_count", model.head_width, model.head_width);
  // Its rows are put in order a whole head at a time.
  if (architecture == "llama") config.require("rope.dimension_count", model.head_width);
  Rotation rotation(width, config.positive("rope.freq_base", 1e4));
  const std::string kind = config.choice("rope.scaling.type", {"linear", "none", "yarn", "longrope"});
  const double given =
      config.positive_or_off("rope.scaling.factor").value_or(config.positive_or_off("rope.scale_linear").value_or(1));
  const double factor = kind == "none" ? 1 : given;
  const int64_t original = config.count("rope.scaling.original_context_length", model.description.context);
  if (kind == "yarn") {
    const double few = config.positive("rope.scaling.yarn_beta_slow", 1);
    const double many = config.positive("rope.scaling.yarn_beta_fast", 32);
    rotation.slow_down_by_ramp(factor, static_cast<double>(original), few, many,
                               config.get("rope.scaling.yarn_truncate", true));
    rotation.magnitude = config.positive("rope.scaling.yarn_attn_factor", yarn_magnitude(factor));
  } else if (kind == "linear") {
    rotation.slow_down(factor);
  }
  rotation.magnitude *= config.positive("rope.scaling.attn_factor", 1);
  config.ignore({"rope.scaling.finetuned"});
  if (const auto factors = take_factors(model.tensors, "rope_freqs.weight"); !factors.empty())
    rotation.slow_down(factors);
  if (const auto factors = take_factors(model.tensors, "rope_factors_long.weight"); !factors.empty())
    rotation.slow_down_by_length(original, take_factors(model.tensors, "rope_factors_short.weight"), factors);
  if (kind == "longrope" && rotation.long_frequencies.empty())
    throw config.error("rope.scaling.type", "is longrope, but the tensor `rope_factors_long.weight` is missing");
  model.rotations.push_back(rotation);
  if (architecture == "gemma3") model.rotations.emplace_back(width, config.positive("rope.freq_base_swa", 1e4));
}

void read_layers(Settings& config, const std::string& architecture, Checkpoint& model) {
  const int64_t count = config.count("block_count", {}, kMostLayers);
  const auto window = config.get<int64_t>("attention.sliding_window", architecture == "gemma2" ? 4096 : 0);
  if (window < 0) throw config.error("attention.sliding_window", strf("cannot be {}", window));
  const int64_t period = model.family.is_gemma
                             ? config.count("attention.sliding_window_pattern", architecture == "gemma2" ? 2 : 6)
                             : INT64_MAX;
  for (int64_t i = 0; i < count; ++i) {
    const bool slides = window > 0 && (i + 1) % period != 0;
    model.layers.push_back({slides ? std::optional(window) : std::nullopt, slides ? model.rotations.size() - 1 : 0});
  }
}

void read_gemma(Settings& config, const std::string& architecture, Checkpoint& model) {
  const bool is_second = architecture == "gemma2";
  model.activation = "nn.gelu_tanh";
  model.spelling = spelled<true>;
  // The format does not record this scale. llama.cpp knows the one size of each generation that differs by its depth.
  if (model.layers.size() == (is_second ? 46 : 62))
    model.score_scale = std::sqrt(static_cast<double>(model.heads) / static_cast<double>(model.width));
  if (!is_second) config.require("attn_logit_softcapping", 0);
  model.score_cap = config.positive_or_off("attn_logit_softcapping", is_second ? 50 : 0);
  model.logit_cap = config.positive_or_off("final_logit_softcapping", is_second ? 30 : 0);
}

/// The converter puts the two elements that Llama turns together side by side.
void mark_interleaved(Checkpoint& model) {
  for (auto& [name, weights] : model.tensors) {
    if (matches(name, "blk.*.attn_[qk].*")) weights.interleaved = model.head_width;
  }
}

void describe_tokenizer(const Json& metadata, Checkpoint& model) {
  Json& kept = model.description.tokenizer;
  for (const auto& entry : metadata.items()) {
    if (entry.key().starts_with("tokenizer.")) kept["gguf"][entry.key()] = entry.value();
  }
  Settings tokenizer = settings_under(metadata, "tokenizer.ggml.", model.place);
  for (const char* name : {"eos_token_id", "eot_token_id", "eom_token_id"})
    append(model.description.end_tokens, tokenizer.integers(name));
}

}  // namespace

Checkpoint read_gguf(const std::string& path) {
  GgufFile file(path);
  Checkpoint model{.place = Span::named(path), .tensors = std::move(file.tensors), .spelling = spelled<false>};
  // A file that has been joined from parts has a count of 0.
  if (Settings split = settings_under(file.metadata, "split.", model.place); split.get<int64_t>("count", 0) > 1)
    throw split.error("count", "says that this is one of several parts, which is not supported", codes::kUnsupported)
        .help("join them with `llama-gguf-split --merge`");
  Settings general = settings_under(file.metadata, "general.", model.place);
  general.require("type", "model");
  const auto architecture = general.get<std::string>("architecture");
  general.choice("architecture", mapped(kArchitectures, [](const auto& entry) { return entry.first; }));
  model.family = kArchitectures.at(architecture);

  Settings config = settings_under(file.metadata, architecture + ".", model.place);
  const Weights* embeddings = find_in(model.tensors, "token_embd.weight");
  model.description.context = config.count("context_length");
  model.description.vocabulary =
      config.count("vocab_size", embeddings && !embeddings->shape.empty() ? embeddings->shape[0] : 1);
  model.width = config.count("embedding_length");
  model.inner_width = config.count("feed_forward_length");
  model.heads = config.count("attention.head_count");
  model.key_heads = config.count("attention.head_count_kv", model.heads);
  model.head_width = config.count("attention.key_length", model.width / model.heads, kWidestHead);
  model.epsilon = config.positive("attention.layer_norm_rms_epsilon");
  model.is_tied = !model.tensors.contains("output.weight");
  config.require("attention.value_length", model.head_width);
  config.require("attention.causal", true);
  for (const char* name : {"expert_count", "expert_used_count"}) config.require(name, 0);
  read_rotations(config, architecture, model);
  read_layers(config, architecture, model);
  if (model.family.is_gemma) read_gemma(config, architecture, model);
  config.require_all_read();

  for (const std::string name : {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.qkv_proj",
                                 "self_attn.o_proj", "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"}) {
    if (model.tensors.contains(model.spelling(strf("model.layers.0.{}.bias", name))))
      model.biased.insert(name.substr(name.find('.') + 1));
  }
  if (architecture == "llama") mark_interleaved(model);
  describe_tokenizer(file.metadata, model);
  return model;
}

}  // namespace relaxc::llm
