// A model as `transformers` saves it. A setting that is left out has the value that `transformers` would give it.

#include <cmath>
#include <cstring>

#include "llm/checkpoint.h"
#include "llm/safetensors.h"
#include "support/containers.h"

namespace relaxc::llm {
namespace {

struct ModelType {
  std::string name;
  Family family;
  /// What `transformers` assumes of those settings that published models leave out.
  Json defaults;
};

const std::vector<ModelType>& model_types() {
  static const Json gemma = {{"num_attention_heads", 8},    {"num_key_value_heads", 4},     {"head_dim", 256},
                             {"tie_word_embeddings", true}, {"query_pre_attn_scalar", 256}, {"sliding_window", 4096}};
  const auto with = [](Json common, const Json& own) {
    common.update(own);
    return common;
  };
  static const std::vector<ModelType> types = {
      {"llama", {}, {{"max_position_embeddings", 2048}}},
      {"mistral", {}, {{"max_position_embeddings", 131072}, {"num_key_value_heads", 8}, {"sliding_window", 4096}}},
      {"qwen2", {}, {{"max_position_embeddings", 32768}, {"num_key_value_heads", 32}, {"sliding_window", 4096}}},
      {"qwen3",
       {.norms_heads = true},
       {{"max_position_embeddings", 32768}, {"num_key_value_heads", 32}, {"sliding_window", 4096}, {"head_dim", 128}}},
      {"gemma2",
       {.is_gemma = true},
       with(gemma, {{"max_position_embeddings", 8192},
                    {"vocab_size", 256000},
                    {"sliding_window_pattern", 2},
                    {"final_logit_softcapping", 30},
                    {"attn_logit_softcapping", 50}})},
      {"gemma3_text",
       {.norms_heads = true, .is_gemma = true},
       with(gemma, {{"max_position_embeddings", 131072},
                    {"vocab_size", 262208},
                    {"sliding_window_pattern", 6},
                    {"rope_theta", 1e6}})},
      {"phi3",
       {.is_stacked = true},
       {{"max_position_embeddings", 4096}, {"rms_norm_eps", 1e-5}, {"original_max_position_embeddings", 4096}}},
  };
  return types;
}

/// These are about training, about generating, or about the library that wrote the file.
void ignore_irrelevant(Settings& config) {
  config.ignore({"_*",
                 "*_token_id",
                 "*_token_ids",
                 "*dtype",
                 "*_version",
                 "*dropout",
                 "*_pdrop",
                 "unsloth_*",
                 "transformers.js_config",
                 "architectures",
                 "auto_map",
                 "initializer_range",
                 "pretraining_tp",
                 "use_cache",
                 "cache_implementation",
                 "is_llama_config",
                 "output_*",
                 "return_dict*",
                 "id2label",
                 "label2id",
                 "problem_type",
                 "chunk_size_feed_forward",
                 "gradient_checkpointing",
                 "attn_implementation",
                 "use_flash_attention*",
                 "max_sequence_length",
                 "name_or_path",
                 "tokenizer_class"});
  // What `transformers` 4 gives every configuration, and writes if it is asked for all of one.
  config.ignore({"max_length",
                 "min_length",
                 "do_sample",
                 "temperature",
                 "top_k",
                 "top_p",
                 "typical_p",
                 "*_penalty",
                 "early_stopping",
                 "num_beam*",
                 "*no_repeat_ngram_size",
                 "num_return_sequences",
                 "remove_invalid_values",
                 "*suppress_tokens",
                 "bad_words_ids",
                 "torchscript",
                 "use_bfloat16",
                 "tf_legacy_loss",
                 "is_decoder",
                 "tie_encoder_decoder"});
  config.require("pruned_heads", Json::object());
}

/// What a rotation falls back on.
struct RotationContext {
  int64_t head_width;
  int64_t context;
  double base;
  double share;
  std::optional<int64_t> original_context;
  bool is_phi;
};

void read_yarn(Settings& rope, double factor, double length, Rotation& rotation) {
  const double weight = rope.get("mscale", 0.0);
  const double common = rope.get("mscale_all_dim", 0.0);
  const double usual = weight != 0 && common != 0 ? yarn_magnitude(factor, weight) / yarn_magnitude(factor, common)
                                                  : yarn_magnitude(factor);
  rotation.magnitude = rope.positive("attention_factor", usual);
  const double few = rope.positive("beta_slow", 1);
  const double many = rope.positive("beta_fast", 32);
  rotation.slow_down_by_ramp(factor, length, few, many, rope.get("truncate", true));
}

Rotation read_rotation(Settings rope, const RotationContext& given) {
  const double share = rope.positive("partial_rotary_factor", given.share);
  if (share > 1 || (share < 1 && !given.is_phi))
    throw rope.error("partial_rotary_factor", strf("cannot be {} in this architecture", share));
  Rotation rotation(static_cast<int64_t>(static_cast<double>(given.head_width) * share),
                    rope.positive("rope_theta", given.base));
  const std::vector<std::string> kinds = {"default", "linear", "dynamic", "llama3", "yarn", "longrope", "su"};
  std::string kind = rope.choice(rope.find<std::string>("rope_type") ? "rope_type" : "type", kinds);
  if (kind == "su" || (kind == "yarn" && given.is_phi)) kind = "longrope";
  rope.ignore({"type", "finetuned"});
  const int64_t original =
      given.original_context.value_or(rope.count("original_max_position_embeddings", given.context));
  const auto length = static_cast<double>(original);
  const double growth = static_cast<double>(given.context) / length;
  if (kind == "linear") rotation.slow_down(rope.positive("factor"));
  // It takes effect only beyond the context.
  if (kind == "dynamic") rope.positive("factor");
  if (kind == "yarn") read_yarn(rope, rope.positive("factor", growth), length, rotation);
  if (kind == "llama3")
    rotation.slow_down_by_turns(rope.positive("factor"), length, rope.positive("low_freq_factor"),
                                rope.positive("high_freq_factor"));
  if (kind == "longrope") {
    const double factor = rope.positive("factor", growth);
    rotation.magnitude =
        rope.positive("attention_factor", factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(length)));
    rotation.slow_down_by_length(original, rope.get<std::vector<double>>("short_factor"),
                                 rope.get<std::vector<double>>("long_factor"));
  }
  rope.require_all_read();
  return rotation;
}

/// Gemma 3 has a second one, for its layers with a window.
void read_rotations(Settings& config, const std::string& type, Checkpoint& model) {
  RotationContext given{model.head_width,
                        model.description.context,
                        config.positive("rope_theta", 1e4),
                        config.positive("partial_rotary_factor", 1),
                        {},
                        type == "phi3"};
  if (config.find<int64_t>("original_max_position_embeddings"))
    given.original_context = config.count("original_max_position_embeddings");
  const Settings older = config.part("rope_scaling");
  Settings newer = config.part("rope_parameters");
  const bool is_by_layer = type == "gemma3_text";
  const Settings full = is_by_layer ? newer.part("full_attention") : newer;
  model.rotations.push_back(read_rotation(older.names().empty() ? full : older, given));
  if (!full.names().empty() && read_rotation(full, given) != model.rotations[0])
    throw config.error("rope_scaling", "disagrees with `rope_parameters`").help("keep one of them");
  if (!is_by_layer) return;
  given.base = config.positive("rope_local_base_freq", 1e4);
  model.rotations.push_back(read_rotation(newer.part("sliding_attention"), given));
  if (model.rotations[1].short_length != 0)
    throw newer.error("sliding_attention", "is of the type longrope, which only `full_attention` can be",
                      codes::kUnsupported);
  newer.require_all_read();
}

void read_layers(Settings& config, const std::string& type, Checkpoint& model) {
  const int64_t count = config.count("num_hidden_layers", {}, kMostLayers);
  const bool is_qwen = type.starts_with("qwen");
  std::optional<int64_t> window;
  if (type != "llama" && config.find<int64_t>("sliding_window") &&
      (!is_qwen || config.get("use_sliding_window", false)))
    window = config.count("sliding_window");
  const int64_t first_windowed = is_qwen ? config.get<int64_t>("max_window_layers", 28) : 0;
  const int64_t period = model.family.is_gemma ? config.count("sliding_window_pattern") : INT64_MAX;
  if (is_qwen) config.ignore({"use_sliding_window"});
  if (type == "gemma2") {
    config.require("sliding_window_size", window.value_or(0));
    config.require("sliding_window_pattern", 2);
  }
  const auto kinds =
      is_qwen || model.family.is_gemma ? config.find<std::vector<std::string>>("layer_types") : std::nullopt;
  if (kinds && std::ssize(*kinds) != count)
    throw config.error("layer_types",
                       strf("has {}, but there are {}", counted(kinds->size(), "item"), counted(count, "layer")));
  for (int64_t i = 0; i < count; ++i) {
    const bool slides =
        kinds ? (*kinds)[i] == "sliding_attention" : window && i >= first_windowed && (i + 1) % period != 0;
    if (kinds && !slides && (*kinds)[i] != "full_attention")
      throw config.error("layer_types", strf("has the kind `{}`, which is not supported", (*kinds)[i]),
                         codes::kUnsupported);
    if (slides && !window) throw config.error("layer_types", "asks for a sliding window, but there is none");
    model.layers.push_back({slides ? window : std::nullopt, slides ? model.rotations.size() - 1 : 0});
  }
}

void read_biases(Settings& config, const std::string& type, Checkpoint& model) {
  if (type == "qwen2") model.biased = {"q_proj", "k_proj", "v_proj"};
  if (config.get("attention_bias", false) && type != "qwen2")
    model.biased.insert({"q_proj", "k_proj", "v_proj", "o_proj"});
  if (config.get("mlp_bias", false)) model.biased.insert({"gate_proj", "up_proj", "down_proj"});
  config.require("lm_head_bias", false);
}

void read_decoder(Settings config, const ModelType& type, Checkpoint& model) {
  config.fall_back_on(type.defaults);
  model.family = type.family;
  model.description.context = config.count("max_position_embeddings");
  model.description.vocabulary = config.count("vocab_size");
  append(model.description.end_tokens, config.integers("eos_token_id"));
  model.width = config.count("hidden_size");
  model.inner_width = config.count("intermediate_size");
  model.heads = config.count("num_attention_heads");
  model.key_heads = config.count("num_key_value_heads", model.heads);
  model.head_width = config.count("head_dim", model.width / model.heads, kWidestHead);
  model.epsilon = config.positive("rms_norm_eps", 1e-6);
  model.is_tied = config.get("tie_word_embeddings", false);
  const std::map<std::string, std::string> activations = {
      {"silu", "nn.silu"},          {"swish", "nn.silu"}, {"gelu_pytorch_tanh", "nn.gelu_tanh"},
      {"gelu_new", "nn.gelu_tanh"}, {"gelu", "nn.gelu"},  {"relu", "nn.relu"}};
  std::vector<std::string> choices = mapped(activations, [](const auto& entry) { return entry.first; });
  std::swap(choices.front(), choices[index_of(choices, model.family.is_gemma ? "gelu_pytorch_tanh" : "silu")]);
  model.activation = activations.at(config.choice(model.family.is_gemma ? "hidden_activation" : "hidden_act", choices));
  if (model.family.is_gemma) {
    // `hidden_activation` took its place.
    config.ignore({"hidden_act"});
    model.norm_offset = 1;
    model.score_scale = 1 / std::sqrt(config.positive("query_pre_attn_scalar"));
    if (type.name == "gemma2") model.score_cap = config.find_positive("attn_logit_softcapping");
    model.logit_cap = config.find_positive("final_logit_softcapping");
  }
  read_rotations(config, type.name, model);
  read_layers(config, type.name, model);
  read_biases(config, type.name, model);
  for (const char* name :
       {"rope_interleaved", "use_mrope", "use_bidirectional_attention", "is_encoder_decoder", "add_cross_attention"})
    config.require(name, false);
  for (const char* name : {"interpolate_factor", "full_attn_mod"}) config.require(name, 1);
  config.require("is_causal", true);
  ignore_irrelevant(config);
  config.require_all_read();
}

/// Leaves the decoder of a Gemma 3 that also sees images.
void keep_text_model(WeightsByName& tensors) {
  for (const auto& [given, weights] : std::exchange(tensors, {})) {
    const std::string name = given.starts_with("model.") ? given.substr(std::strlen("model.")) : given;
    if (name.starts_with("vision_tower.") || name.starts_with("multi_modal_projector.")) continue;
    const std::string own = name.starts_with("language_model.") ? name.substr(std::strlen("language_model.")) : name;
    const auto [kept, is_new] =
        tensors.emplace(own.starts_with("model.") || own.starts_with("lm_head.") ? own : "model." + own, weights);
    if (!is_new) throw weights.error(codes::kInvalidModel, strf("is another name for `{}`", kept->second.name));
  }
}

/// A tied head may be saved all the same. If it differs from the embeddings, it counts.
void drop_redundant(Checkpoint& model) {
  std::erase_if(model.tensors, [](const auto& entry) { return entry.first.ends_with(".rotary_emb.inv_freq"); });
  const Weights* head = find_in(model.tensors, "lm_head.weight");
  const Weights* embeddings = find_in(model.tensors, "model.embed_tokens.weight");
  if (!model.is_tied || !head || !embeddings) return;
  model.is_tied = head->dtype == embeddings->dtype && head->shape == embeddings->shape &&
                  head->read().view() == embeddings->read().view();
  if (model.is_tied) model.tensors.erase("lm_head.weight");
}

}  // namespace

Checkpoint read_hugging_face(const std::string& folder) {
  Checkpoint model{.place = Span::named(folder)};
  Settings config = Settings::of_file(folder + "/config.json");
  if (!config.part("quantization_config").names().empty())
    throw config.error("quantization_config", "says that the weights are quantised already", codes::kUnsupported)
        .help("take the model in floats, which relaxc can quantise, or as a GGUF file");
  const bool sees_images = config.get<std::string>("model_type") == "gemma3";
  if (sees_images) {
    model.description.end_tokens = config.integers("eos_token_id");
    const Settings text = config.part("text_config");
    config.ignore({"vision_config", "*_token_index", "mm_tokens_per_image"});
    const bool is_tied = config.get("tie_word_embeddings", true);
    ignore_irrelevant(config);
    config.require_all_read();
    config = text;
    config.fall_back_on({{"model_type", "gemma3_text"}, {"tie_word_embeddings", is_tied}});
  }
  const auto names = mapped(model_types(), [](const ModelType& type) { return type.name; });
  const ModelType& type = model_types()[index_of(names, config.choice("model_type", names))];
  read_decoder(config, type, model);
  model.tensors = read_safetensors_in(folder);
  if (sees_images) keep_text_model(model.tensors);
  drop_redundant(model);
  describe_from_folder(folder, model.description);
  return model;
}

}  // namespace relaxc::llm
