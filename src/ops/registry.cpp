#include "ops/registry.h"

#include <algorithm>

#include "ops/families.h"
#include "support/containers.h"

namespace relaxc {

std::span<const OpDef* const> all_ops() {
  static const std::vector<const OpDef*> ops = [] {
    std::vector<const OpDef*> sorted;
    for (const OpFamily family : {
             attention_ops(),      binary_ops(),      cache_ops(),        call_ops(),
             loop_ops(),           convolution_ops(), creation_ops(),     foreign_ops(),
             image_ops(),          indexing_ops(),    inspection_ops(),   layout_transform_ops(),
             linear_algebra_ops(), loss_ops(),        manipulation_ops(), memory_ops(),
             normalization_ops(),  pooling_ops(),     quantization_ops(), random_ops(),
             reduction_ops(),      scan_ops(),        slicing_ops(),      sorting_ops(),
             unary_ops(),          vision_ops(),
         }) {
      for (const OpDef& op : family) sorted.push_back(&op);
    }
    std::ranges::sort(sorted, {}, &OpDef::name);
    return sorted;
  }();
  return ops;
}

const OpDef* find_op(std::string_view name) {
  const auto found = std::ranges::lower_bound(all_ops(), name, {}, &OpDef::name);
  return found != all_ops().end() && (*found)->name == name ? *found : nullptr;
}

std::string written_signature(const OpDef& op) {
  const auto written = [](const Param& param) {
    if (!param.fallback) return strf("{}{}", param.kind == Param::Kind::kRest ? "*" : "", param.name);
    const auto* dtype = param.fallback->as<DType>();
    if (!dtype) return strf("{}={}", param.name, *param.fallback);
    return dtype->is_void() ? strf("{}=None", param.name) : strf("{}=\"{}\"", param.name, *dtype);
  };
  return strf("R.{}({})", op.name, join(mapped(op.params, written)));
}

Expr call_op(std::string_view name, Exprs args, Attrs attrs, Types type_args) {
  const OpDef* op = find_op(name);
  RELAXC_ASSERT(op);
  return make_call(make_op(*op), std::move(args), std::move(attrs), std::move(type_args));
}

}  // namespace relaxc
