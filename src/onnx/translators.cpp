#include "onnx/translators.h"

#include <algorithm>
#include <tuple>

namespace relaxc::onnx {
namespace {

auto key_of(const Translator* entry) { return std::tuple(entry->domain, entry->op_type, entry->since); }

}  // namespace

Translator formula(std::string_view op_type, int64_t since, Term (*of)(NodeContext&, const Term&),
                   std::string_view domain) {
  return {op_type, since,
          [of](NodeContext& c) -> Exprs { return {of(c, c.term(0).as_real()).astype(c.term(0).dtype())}; }, domain};
}

Translator moving(Translator translator, size_t data) {
  translator.translate = [data, translate = std::move(translator.translate)](NodeContext& c) {
    const SmallType* type = c.small_type(data);
    for (size_t i = data + 1; i < c.input_count() && type; ++i) {
      const SmallType* other = c.small_type(i);
      if (!c.has_input(i) || other == type || c.term(i).dtype().bits > 8) continue;
      throw Error(codes::kDTypeMismatch, {}, "input {} must be {}, as input {} is", i, name_of(type->data_type), data);
    }
    c.give_small_type(type);
    if (c.holds_strings(data)) {
      for (size_t i = data + 1; i < c.input_count(); ++i) c.holds_strings(i);
      c.give_strings(c.output_count());
    }
    return translate(c);
  };
  return translator;
}

std::span<const Translator* const> all_translators() {
  static const std::vector<const Translator*> entries = [] {
    std::vector<const Translator*> sorted;
    for (const std::span<const Translator> family :
         {attention_translators(),    block_weight_translators(),  control_translators(),
          detection_translators(),    elementwise_translators(),   experimental_translators(),
          gguf_translators(),         indexing_translators(),      integer_product_translators(),
          math_translators(),         microsoft_translators(),     microsoft_attention_translators(),
          ml_encoder_translators(),   ml_feature_translators(),    ml_linear_translators(),
          ml_tree_translators(),      normalization_translators(), packing_translators(),
          quantization_translators(), random_translators(),        recurrent_translators(),
          sampling_translators(),     sequence_translators(),      shape_translators(),
          signal_translators(),       window_translators()}) {
      for (const Translator& entry : family) sorted.push_back(&entry);
    }
    std::ranges::sort(sorted, {}, key_of);
    return sorted;
  }();
  return entries;
}

const Translator* find_translator(std::string_view domain, std::string_view op_type, int64_t opset) {
  const auto later = std::ranges::upper_bound(all_translators(), std::tuple(domain, op_type, opset), {}, key_of);
  const Translator* entry = later == all_translators().begin() ? nullptr : *std::prev(later);
  return entry && entry->domain == domain && entry->op_type == op_type ? entry : nullptr;
}

}  // namespace relaxc::onnx
