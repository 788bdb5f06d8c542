#include "llm/matrices.h"

#include "support/cancellation.h"
#include "support/containers.h"
#include "transform/rounding.h"

namespace relaxc::llm {

using frontend::Term;

Term Matrix::applied_to(const Term& x) const {
  const Term right = weights.permute({1, 0});
  if (!is_coded || x.extent(-1).as_int().value() % kRoundedBlock != 0) return x.matmul(right);
  const Attrs blocks = {{"block_size", kRoundedBlock}};
  const Exprs parts = x.graph().tuple_op("builtin.quantize_blocks", {x}, blocks);
  const Term codes(x.graph(), parts[0]);
  return codes.call("dequantize", {parts[1], codes.like(0)}, blocks).matmul(right);
}

const Weights& MatrixReader::take(const std::string& name, const Extents& shape) {
  stop_if_asked();
  const Weights* weights = find_in(model_.tensors, model_.spelling(name));
  if (!weights) throw Error(codes::kInvalidModel, model_.place, "the tensor `{}` is missing", model_.spelling(name));
  if (weights->shape != shape)
    throw weights->error(codes::kInvalidModel,
                         strf("has the shape {}, but the model's settings ask for {}", weights->shape, shape));
  used_.insert(weights);
  return *weights;
}

size_t MatrixReader::count_alike(std::span<const Part> parts, int64_t columns) {
  const auto type_of = [&](const Part& part) {
    const Weights& weights = take(part.name + ".weight", {part.rows, columns});
    return std::pair(weights.dtype, weights.blocks);
  };
  return std::ranges::find_if(parts, [&](const Part& part) { return type_of(part) != type_of(parts[0]); }) -
         parts.begin();
}

Matrix MatrixReader::stacked(std::span<const Part> parts, int64_t columns, bool is_head) {
  const auto all = mapped(parts, [&](const Part& part) { return &take(part.name + ".weight", {part.rows, columns}); });
  const Weights& first = *all[0];
  int64_t rows = 0;
  for (const Part& part : parts) rows += part.rows;
  const Bytes bytes = all.size() == 1 ? first.read() : Bytes::allocate(first.size() / parts[0].rows * rows);
  for (size_t i = 0, done = 0; all.size() > 1 && i < all.size(); done += all[i++]->size())
    std::copy_n(all[i]->read().data(), all[i]->size(), bytes.data() + done);
  if (first.blocks) {
    const Term blocks(graph_, make_constant({kUInt8, {}, {std::ssize(bytes)}, bytes}));
    return {frontend::decoded_blocks(*first.blocks, blocks, {rows, columns}), true};
  }
  has_floats_ = true;
  const Tensor floats{first.dtype, {}, {rows, columns}, bytes};
  const int bits =
      quantization_ == Quantization::kQ8 ? 8 : (quantization_ == Quantization::kQ4 ? (is_head ? 6 : 4) : 0);
  if (const Expr rounded = bits > 0 && columns % kRoundedBlock == 0 ? in_scaled_blocks({floats, false}, bits) : Expr())
    return {Term::of(graph_, rounded), true};
  const Term stored(graph_, make_constant(floats));
  return {floats.dtype == kFloat32 ? stored : stored.op("astype", {{"dtype", kFloat32}}), false};
}

Term MatrixReader::vector(const std::string& name, int64_t length, double offset) {
  const Weights& weights = take(name, {length});
  if (weights.blocks)
    throw weights.error(codes::kUnsupported,
                        strf("is a vector in {}, but only matrices can be quantised", weights.blocks->name));
  const Tensor stored{weights.dtype, {}, weights.shape, weights.read()};
  std::vector<double> values(length);
  for (int64_t i = 0; i < length; ++i) values[i] = stored.get(i).real + offset;
  return {graph_, frontend::constant_vector(kFloat32, values)};
}

void MatrixReader::require_all_used() const {
  for (const auto& [name, weights] : model_.tensors) {
    if (!used_.contains(&weights))
      throw weights.error(codes::kUnsupported, "has no place in a model with these settings");
  }
  if (quantization_ == Quantization::kNone || has_floats_) return;
  throw Error(codes::kInvalidArgument, model_.place, "the model is quantised already")
      .help("leave out the option that quantises");
}

}  // namespace relaxc::llm
