// The graph is imported as any other is. Around it goes what ONNX Runtime GenAI would do between calls.

#include "llm/genai.h"

#include "llm/interface.h"
#include "onnx/import.h"
#include "onnx/tensor_reader.h"
#include "ops/common.h"
#include "support/file.h"

namespace relaxc::llm {
namespace {

using frontend::Term;

/// A name that no graph has.
constexpr char kLast[] = "\nlast";

onnx::Node* producer_of(onnx::Graph& graph, const std::string& name) {
  const auto found =
      std::ranges::find_if(graph.nodes, [&](const onnx::Node& node) { return contains(node.outputs, name); });
  return found == graph.nodes.end() || name.empty() ? nullptr : &*found;
}

/// Makes the product that gives the logits take the last token alone. Returns false if there is none.
bool prune_head(onnx::Graph& graph, const std::string& logits) {
  constexpr std::string_view kMaps[] = {"Add", "Cast", "Div", "Mul", "Tanh"};
  onnx::Node* node = producer_of(graph, logits);
  for (size_t steps = 0; node && !node->inputs.empty() && contains(kMaps, node->op_type) && steps < graph.nodes.size();
       ++steps)
    node = producer_of(graph, node->inputs[0]);
  if (!node || node->inputs.empty() || (node->op_type != "MatMul" && node->op_type != "MatMulNBits")) return false;
  const std::string all = std::exchange(node->inputs[0], node->inputs[0] + kLast);
  graph.nodes.push_back({.op_type = "Gather",
                         .inputs = {all, kLast},
                         .outputs = {all + kLast},
                         .attributes = {{.name = "axis", .kind = onnx::Attribute::Kind::kInt, .integer = 1}}});
  return true;
}

/// The builder gives a layer with a window a cache of that size. Here each is whole, so that a state can be cut
/// anywhere.
void keep_whole_caches(onnx::Graph& graph) {
  for (onnx::Node& node : graph.nodes) {
    if (node.op_type == "GroupQueryAttention")
      std::erase_if(node.attributes, [](const onnx::Attribute& own) { return own.name == "sliding_window_cache"; });
  }
}

/// The length beyond which a branch turns to other tables of angles, as LongRoPE's does. 0 if there is none.
int64_t restart_length_of(onnx::ModelFile& file) {
  onnx::Graph& graph = file.model.graph;
  const auto branch = std::ranges::find(graph.nodes, "If", &onnx::Node::op_type);
  const onnx::Node* test =
      branch == graph.nodes.end() || branch->inputs.empty() ? nullptr : producer_of(graph, branch->inputs[0]);
  const onnx::Node* limit =
      test && test->op_type == "Greater" && test->inputs.size() == 2 ? producer_of(graph, test->inputs[1]) : nullptr;
  if (!limit || limit->attributes.size() != 1 || limit->attributes[0].kind != onnx::Attribute::Kind::kTensor) return 0;
  const Tensor length = onnx::TensorReader(file.external_data).read(limit->attributes[0].tensor);
  return length.size() == 1 ? std::max<int64_t>(length.get(0).integer, 0) : 0;
}

std::string numbered(std::string pattern, int64_t layer) {
  const size_t at = pattern.find("%d");
  return at == std::string::npos ? pattern : pattern.replace(at, 2, std::to_string(layer));
}

/// The names of the keys and the values of each layer in turn.
std::vector<std::string> cache_names(Settings& names, const std::string& tense, const std::string& stem,
                                     int64_t layers) {
  std::vector<std::string> all;
  for (int64_t layer = 0; layer < layers; ++layer) {
    for (const char* kind : {"key", "value"})
      all.push_back(numbered(names.get(strf("{}_{}_names", tense, kind), strf("{}.%d.{}", stem, kind)), layer));
  }
  return all;
}

DType declared_dtype(const onnx::ModelFile& file, const std::string& name) {
  const auto found = std::ranges::find(file.model.graph.inputs, name, &onnx::ValueInfo::name);
  return found == file.model.graph.inputs.end() ? kVoid : onnx::dtype_of(found->data_type);
}

}  // namespace

Module import_genai(const std::string& folder, const LanguageModelOptions& options) {
  Settings model = Settings::of_file(folder + "/genai_config.json").part("model");
  Description description{.context = model.count("context_length"),
                          .vocabulary = model.count("vocab_size"),
                          .end_tokens = model.integers("eos_token_id")};
  Settings decoder = model.part("decoder");
  model.ignore({"type", "*_token_id"});
  model.require_all_read();
  describe_from_folder(folder, description);
  CacheShape cache{decoder.count("num_hidden_layers", {}, kMostLayers), decoder.count("num_key_value_heads"),
                   decoder.count("head_size", {}, kWidestHead)};
  Settings inputs = decoder.part("inputs");
  Settings outputs = decoder.part("outputs");
  const std::string path = strf("{}/{}", folder, decoder.file_name("filename"));
  // The graph has its windows and sizes in it.
  decoder.ignore({"session_options", "hidden_size", "num_attention_heads", "sliding_window"});
  decoder.require_all_read();

  onnx::ModelFile file(read_file(path), path, options.allowed_folders);
  if (std::ranges::count(file.model.graph.nodes, "GroupQueryAttention", &onnx::Node::op_type) != cache.layers)
    throw Error(codes::kUnsupported, Span::named(path), "each of the {} must have one GroupQueryAttention",
                counted(cache.layers, "layer"));
  const std::vector<std::string> past = cache_names(inputs, "past", "past_key_values", cache.layers);
  const std::vector<std::string> present = cache_names(outputs, "present", "present", cache.layers);
  const auto logits_name = outputs.get<std::string>("logits", "logits");
  const bool has_blocks = std::ranges::count(file.model.graph.nodes, "MatMulNBits", &onnx::Node::op_type) > 0;
  cache.dtype = or_else(options.cache, has_blocks ? kFloat16 : or_else(declared_dtype(file, past[0]), kFloat32));
  description.restart_length = restart_length_of(file);
  keep_whole_caches(file.model.graph);
  const bool is_pruned = prune_head(file.model.graph, logits_name);

  Step step(cache, description.vocabulary, Span::named(folder), true);
  const Term ends = step.starts() + Term::scalar(step.graph(), step.tokens().extent(1));
  const Term mask = Term::iota(step.graph(), step.length()).with("less", ends.unsqueeze(1));
  std::map<std::string, Expr> values = {{kLast, step.starts().like(-1)}};
  for (const auto& [role, value] :
       {std::pair("input_ids", step.tokens()), {"attention_mask", mask}, {"position_ids", step.positions()}}) {
    const auto name = inputs.get<std::string>(role, role);
    if (const DType dtype = declared_dtype(file, name); !dtype.is_void()) values[name] = value.astype(dtype);
  }
  for (int64_t i = 0; i < std::ssize(past); ++i) values[past[i]] = step.cache(i / 2, static_cast<int>(i % 2));
  for (const Settings* names : {&inputs, &outputs}) names->require_all_read();

  const std::map<std::string, Expr> results = inline_onnx(file, step.graph(), values);
  const auto result = [&](const std::string& name) {
    if (const Expr* found = find_in(results, name)) return *found;
    throw Error(codes::kInvalidModel, Span::named(path), "the graph has no output `{}`", name);
  };
  const Term logits(step.graph(), result(logits_name));
  return step.finish(is_pruned ? logits : logits.take(step.starts().like(-1), 1), mapped(present, result), description);
}

}  // namespace relaxc::llm
