// Operators on the blocks of GGUF files.

#include "frontend/gguf_blocks.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// The floats of that shape, whose rows `bytes` holds as whole blocks. The node says which dtype they have.
Term decoded_as_asked(NodeContext& c, const BlockFormat& format, const Term& bytes, const PrimExprs& shape,
                      DType fallback) {
  if (bytes.dtype() != kUInt8)
    throw Error(codes::kDTypeMismatch, {}, "the blocks must be uint8, but are {}", bytes.dtype());
  const std::optional<int64_t> asked = c.find<int64_t>("output_dtype");
  const DType dtype = asked ? dtype_of(*asked) : fallback;
  if (!dtype.is_float()) throw Error(codes::kDTypeMismatch, {}, "`output_dtype` must be a float, but is {}", dtype);
  return decoded_blocks(format, bytes, shape).astype(dtype);
}

Exprs dequantize_packed(NodeContext& c) {
  const auto names = mapped(block_formats(), [](const BlockFormat& format) { return strf("gguf:{}", format.name); });
  if (c.get<std::string>("format").empty()) throw Error(codes::kInvalidModel, {}, "`format` is empty");
  const BlockFormat& format = block_formats()[std::ranges::find(names, c.choice("format", names)) - names.begin()];
  const auto shape = c.get<Ints>("shape");
  if (shape.empty() || std::ranges::min(shape) < 0)
    throw Error(codes::kInvalidModel, {}, "`shape` must be one or more extents, but is {}", tuple_text(shape));
  return {decoded_as_asked(c, format, c.term(0), {shape.begin(), shape.end()}, kFloat32)};
}

Exprs gather_packed(NodeContext& c) {
  const auto number = c.get<int64_t>("packed_type");
  const auto format = std::ranges::find(block_formats(), number, &BlockFormat::number);
  if (format == block_formats().end())
    throw Error(codes::kUnsupportedAttribute, {}, "`packed_type` {} is not supported", number);
  const Term table = decoded_as_asked(c, *format, c.term(0), {c.term(0).extent(0), c.positive("K")}, kBFloat16);
  // An index out of range, or a negative one, gives the first row.
  const Term indices = c.term(1).with("maximum", 0.0);
  return {
      table.take(indices.where(indices.astype(kInt64).with("less", Term::scalar(c.graph(), table.extent(0))), 0.0), 0)};
}

}  // namespace

std::span<const Translator> gguf_translators() {
  static const Translator translators[] = {
      {"DequantizePacked", 29, dequantize_packed},
      {"GatherPacked", 1, gather_packed, kMicrosoft},
  };
  return translators;
}

}  // namespace relaxc::onnx
