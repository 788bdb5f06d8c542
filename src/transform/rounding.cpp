#include "transform/rounding.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>

#include "ops/common.h"
#include "ops/planes.h"
#include "runtime/thread_pool.h"
#include "support/cancellation.h"
#include "transform/graph_rewriter.h"

namespace relaxc {
namespace {

/// Every processor has vectors of this size.
using Floats = float __attribute__((vector_size(16)));
using Words = int32_t __attribute__((vector_size(16)));
constexpr int kLanes = sizeof(Floats) / sizeof(float);
using Block = std::array<Floats, kRoundedBlock / kLanes>;

/// Whether some numbers survive float16: none overflows, and the largest keeps 8 bits or more.
class HalfRange {
 public:
  void add(double exact, double rounded) {
    overflows_ |= std::isinf(rounded) && !std::isinf(exact);
    largest_ = std::max(largest_, std::abs(exact));
  }
  bool holds_all() const { return !overflows_ && (largest_ == 0 || largest_ >= 0x1p-17); }

 private:
  bool overflows_ = false;
  double largest_ = 0;
};

int code_of(float weight, double scale, int least, int greatest) {
  return scale == 0 ? 0 : static_cast<int>(std::clamp<double>(std::nearbyint(weight / scale), least, greatest));
}

template <class Stored>
void convert_row(const std::byte* first, int64_t stride, std::span<float> row, auto convert) {
  for (float& weight : row) {
    Stored stored;
    std::memcpy(&stored, first, sizeof stored);
    weight = convert(stored);
    first += stride * sizeof stored;
  }
}

/// Calls `round` on every channel, from several threads. Returns whether all were finite.
bool for_each_channel(const Channels& channels, FunctionRef<void(int64_t, std::span<const float>)> round) {
  const int64_t at_once = std::max<int64_t>(static_cast<int64_t>(kBytesBetweenStops) / channels.depth, 1);
  std::atomic<bool> is_finite = true;
  for (int64_t first = 0; first < channels.count && is_finite; first += at_once) {
    stop_if_asked();
    ThreadPool::of_size(available_threads())
        .run(std::min(at_once, channels.count - first), [&](int64_t begin, int64_t end) {
          std::vector<float> row(channels.depth);
          for (int64_t channel = first + begin; channel < first + end; ++channel) {
            if (channels.read(channel, row)) {
              round(channel, row);
            } else {
              is_finite = false;
            }
          }
        });
  }
  return is_finite;
}

float sum_of(const Floats& lanes) { return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]); }

/// The nearest whole numbers from `-half` to `half - 1`.
Floats rounded(Floats steps, float half) {
  constexpr float kLosesFractions = 0x1.8p23F;
  const Floats least = Floats{} - half;
  const Floats greatest = Floats{} + (half - 1);
  steps = steps > least ? steps : least;
  return ((steps < greatest ? steps : greatest) + kLosesFractions) - kLosesFractions;
}

/// The weight of the largest magnitude.
float extreme_of(const Block& block) {
  Floats low = block[0];
  Floats high = block[0];
  for (const Floats& weights : block) {
    low = weights < low ? weights : low;
    high = weights > high ? weights : high;
  }
  const float least = std::min({low[0], low[1], low[2], low[3]});
  const float greatest = std::max({high[0], high[1], high[2], high[3]});
  return -least > greatest ? least : greatest;
}

/// The extreme weight gets the lowest code, so a scale may be negative. With few codes it pays to try putting it a
/// little off that, and to fit each scale to the codes that it gives, by least squares. Each error counts by its
/// weight's magnitude: with equal counts the large weights shrink, and a model suffers more from that than it gains.
float scale_for(const Block& block, int bits) {
  const auto half = static_cast<float>(1 << (bits - 1));
  const float extreme = extreme_of(block);
  float best = extreme / -half;
  if (bits == 8 || !std::isnormal(extreme * extreme)) return best;
  float best_fit = 0;
  for (const float offset : {0.0F, -0.6F, -0.3F, 0.3F, 0.6F}) {
    const float inverse = -(half + offset) / extreme;
    Floats products{};
    Floats squares{};
    for (const Floats& weights : block) {
      const Floats codes = rounded(weights * inverse, half);
      const Floats weighted = codes * (weights > 0 ? weights : -weights);
      products += weighted * weights;
      squares += weighted * codes;
    }
    const float scale = sum_of(products) / sum_of(squares);
    if (scale * sum_of(products) <= best_fit) continue;
    best_fit = scale * sum_of(products);
    best = scale;
  }
  return best;
}

/// Packs so many `bits` of each code, from its bit `lowest` on.
void pack(std::span<const int32_t, kRoundedBlock> codes, int lowest, int bits, std::byte* out) {
  uint32_t byte = 0;
  int filled = 0;
  for (const int32_t code : codes) {
    byte |= (code >> lowest & ((1 << bits) - 1)) << filled;
    filled = (filled + bits) % 8;
    if (filled == 0) *out++ = static_cast<std::byte>(std::exchange(byte, 0));
  }
}

}  // namespace

bool Channels::read(int64_t channel, std::span<float> row) const {
  const std::byte* first = weights.bytes.data() + (is_transposed ? channel : channel * depth) * weights.dtype.size();
  const int64_t stride = is_transposed ? count : 1;
  if (weights.dtype == kFloat32) {
    convert_row<float>(first, stride, row, std::identity());
  } else if (weights.dtype == kBFloat16) {
    convert_row<uint16_t>(first, stride, row, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  } else {
    convert_row<uint16_t>(first, stride, row,
                          [](uint16_t bits) { return static_cast<float>(Scalar::from_bits(kFloat16, bits).real); });
  }
  return std::ranges::all_of(row, [](float weight) { return std::isfinite(weight); });
}

Expr in_halves(const Tensor& weights) {
  const Tensor halves = Tensor::allocate(kFloat16, weights.shape);
  HalfRange range;
  for (int64_t i = 0; i < weights.size(); ++i) {
    if (i % kBytesBetweenStops == 0) stop_if_asked();
    const Scalar weight = weights.get(i);
    const Scalar half = weight.cast(kFloat16);
    range.add(weight.real, half.real);
    halves.set(i, half);
  }
  return range.holds_all() ? call_op("astype", {make_constant(halves)}, {{"dtype", kFloat32}}) : Expr();
}

Expr in_scaled_channels(const Channels& channels) {
  const Tensor codes = Tensor::allocate(kInt8, channels.shape());
  const Tensor scales = Tensor::allocate(kFloat32, {channels.count});
  const int64_t taps = channels.depth / codes.shape[1];
  const bool is_finite = for_each_channel(channels, [&](int64_t channel, std::span<const float> row) {
    double reach = 0;
    for (int64_t k = 0; k < channels.depth; ++k) {
      const double neighbour = k / taps % 2 == 1 ? row[k - taps] : 0;
      reach = std::max<double>({reach, std::abs(row[k]), std::abs(row[k] + neighbour)});
    }
    scales.set(channel, Scalar::of(kFloat32, reach / INT8_MAX));
    const double scale = scales.get(channel).real;
    for (int64_t k = 0; k < channels.depth; ++k)
      codes.bytes.data()[channel * channels.depth + k] =
          static_cast<std::byte>(code_of(row[k], scale, -INT8_MAX, INT8_MAX));
  });
  if (!is_finite) return {};
  return call_op("dequantize", {make_constant(codes), make_constant(scales), scalar_constant(kInt8, 0.0)},
                 {{"axis", 0}});
}

Expr in_scaled_blocks(const Channels& channels, int bits) {
  const int low_bits = bits == 8 ? 8 : 4;
  const int half = 1 << (bits - 1);
  // Codes in two planes have no sign.
  const int zero = bits == low_bits ? 0 : half;
  const DType bytes = zero == 0 ? kInt8 : kUInt8;
  const Tensor low = Tensor::allocate(bytes, {channels.count, channels.depth * low_bits / 8});
  const Tensor high = Tensor::allocate(bytes, {channels.count, channels.depth * (bits - low_bits) / 8});
  const Tensor scales = Tensor::allocate(kFloat16, {channels.count, channels.depth / kRoundedBlock});
  std::vector<float> largest(channels.count);
  const bool is_finite = for_each_channel(channels, [&](int64_t channel, std::span<const float> row) {
    for (int64_t first = 0; first < channels.depth; first += kRoundedBlock) {
      Block block;
      std::memcpy(block.data(), &row[first], sizeof block);
      const float exact = scale_for(block, bits);
      Scalar scale = Scalar::of(kFloat16, double{exact});
      // A subnormal scale is coarse, and one that is rounded down would clip the block.
      if (std::abs(scale.real) * (half + 0.5) < std::abs(exact) * static_cast<double>(half))
        scale = Scalar::from_bits(kFloat16, scale.to_bits() + 1);
      largest[channel] = std::max(largest[channel], std::abs(exact));
      const int64_t position = channel * channels.depth + first;
      scales.set(position / kRoundedBlock, scale);
      const float inverse = scale.real == 0 ? 0 : static_cast<float>(1 / scale.real);
      std::array<int32_t, kRoundedBlock> codes{};
      for (size_t i = 0; i < block.size(); ++i) {
        const Words own = __builtin_convertvector(rounded(block[i] * inverse, static_cast<float>(half)), Words) + zero;
        std::memcpy(&codes[i * kLanes], &own, sizeof own);
      }
      pack(codes, 0, low_bits, low.bytes.data() + position * low_bits / 8);
      if (bits > low_bits) pack(codes, low_bits, bits - low_bits, high.bytes.data() + position * (bits - low_bits) / 8);
    }
  });
  HalfRange range;
  for (const double scale : largest) range.add(scale, Scalar::of(kFloat16, scale).real);
  if (!is_finite || !range.holds_all()) return {};
  Expr codes = make_constant(low);
  if (bits == 4) codes = call_op("unpack_bits", {codes}, {{"bits", bits}});
  if (bits > low_bits) codes = joined_planes(codes, make_constant(high), bits);
  return call_op("dequantize", {codes, make_constant(scales), scalar_constant(bytes, int64_t{zero})},
                 {{"block_size", kRoundedBlock}});
}

}  // namespace relaxc
