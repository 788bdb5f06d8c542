#include "llm/interface.h"

#include <filesystem>

#include "frontend/checks.h"
#include "support/containers.h"
#include "support/file.h"

namespace relaxc::llm {
namespace {

using frontend::Term;

Vars parameters_for(const CacheShape& cache) {
  const PrimVar batch = prim_var("batch");
  const Type held = tensor_type({batch, cache.heads, prim_var("capacity"), cache.width}, cache.dtype);
  Vars params = {make_var("tokens", tensor_type({batch, prim_var("count")}, kInt64)),
                 make_var("starts", tensor_type({batch}, kInt64))};
  for (int64_t layer = 0; layer < cache.layers; ++layer) {
    for (const char* kind : {"keys", "values"}) params.push_back(make_var(strf("{}{}", kind, layer), held));
  }
  return params;
}

void add_constant_function(Module& module, const std::string& name, const Expr& value) {
  Builder builder;
  builder.begin_sequence();
  module.functions[name] = builder.end_function({}, value, {}, true, {{std::string(attr::kGlobalSymbol), name}});
}

}  // namespace

void describe_from_folder(const std::string& folder, Description& description) {
  const auto has = [&](const char* name) {
    std::error_code absent;
    return std::filesystem::exists(strf("{}/{}", folder, name), absent);
  };
  for (const char* name : {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja",
                           "chat_template.json"}) {
    if (has(name)) description.tokenizer[name] = copy_file(strf("{}/{}", folder, name)).view();
  }
  if (has("generation_config.json"))
    append(description.end_tokens, Settings::of_file(folder + "/generation_config.json").integers("eos_token_id"));
}

Step::Step(const CacheShape& cache, int64_t vocabulary, const Span& place, bool may_branch)
    : place_(place), params_(parameters_for(cache)), graph_(params_, may_branch) {
  for (size_t i = 2; i < params_.size(); ++i) graph_.make_state(params_[i]);
  graph_.set_origin(place, "");
  const Term given(graph_, params_[0]);
  const PrimExpr count = given.extent(1);
  graph_.require_equal(count, maximum(count, 1));
  tokens_ = frontend::checked_between(given, 0, vocabulary - 1, "tokens");
  positions_ = starts().unsqueeze(1) + Term::iota(graph_, count);
  length_ = (starts().reduce("max", {0}) + Term::scalar(graph_, count)).as_extent();
}

Module Step::finish(const Term& logits, const Exprs& caches, const Description& description) {
  graph_.set_origin(place_, "logits");
  if (const auto scores = logits.extent(-1).as_int(); scores && scores != description.vocabulary)
    throw Error(codes::kInvalidModel, place_, "the model gives {} logits, but its settings have a vocabulary of {}",
                *scores, description.vocabulary);
  std::vector<std::string> names = {"logits"};
  for (size_t i = 2; i < params_.size(); ++i) names.push_back(params_[i]->name);
  const Term result = logits.reshape({starts().extent(0), description.vocabulary}).astype(kFloat32);
  Module module = graph_.finish(concatenated({result}, caches),
                                {{std::string(attr::kGlobalSymbol), "main"}, {std::string(attr::kResultNames), names}});
  const std::set ends(description.end_tokens.begin(), description.end_tokens.end());
  const Bytes text = Bytes::copy_of(description.tokenizer.dump(-1, ' ', false, Json::error_handler_t::replace));
  add_constant_function(module, "limits",
                        make_shape({description.context, description.vocabulary, description.restart_length}));
  add_constant_function(module, "end_tokens", frontend::constant_vector(kInt64, Ints(ends.begin(), ends.end())));
  add_constant_function(module, "tokenizer", make_constant({kUInt8, {}, {std::ssize(text)}, text}));
  return module;
}

}  // namespace relaxc::llm
