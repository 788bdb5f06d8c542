#include "llm/rotation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontend/codes.h"

namespace relaxc::llm {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// `share` of the way from `frequency` to that over `factor`.
float slowed(float frequency, double factor, double share) {
  return static_cast<float>(std::lerp(double{frequency}, frequency / factor, std::clamp(share, 0.0, 1.0)));
}

}  // namespace

Rotation::Rotation(int64_t width, double base) : base(base) {
  if (width == 0 || width % 2 != 0)
    throw Error(codes::kInvalidModel, {}, "the rotary embedding turns pairs, and so cannot turn {} of each head",
                counted(width, "element"));
  for (int64_t i = 0; i < width; i += 2)
    frequencies.push_back(1 / std::pow(static_cast<float>(base), static_cast<float>(i) / static_cast<float>(width)));
}

void Rotation::slow_down(double factor) { slow_down(std::vector(frequencies.size(), factor)); }

void Rotation::slow_down(std::span<const double> factors) {
  if (factors.size() != frequencies.size() || !std::ranges::all_of(factors, [](double factor) { return factor > 0; })) {
    throw Error(codes::kInvalidModel, {},
                "the rotary embedding needs a positive factor for each of its {}, but is given {}",
                counted(frequencies.size(), "pair"), counted(factors.size(), "number"));
  }
  for (size_t i = 0; i < factors.size(); ++i) frequencies[i] = slowed(frequencies[i], factors[i], 1);
}

void Rotation::slow_down_by_turns(double factor, double length, double few, double many) {
  for (float& frequency : frequencies) {
    const double turns = length * frequency / kTurn;
    frequency = slowed(frequency, factor, turns <= few ? 1 : (turns >= many ? 0 : (many - turns) / (many - few)));
  }
}

void Rotation::slow_down_by_ramp(double factor, double length, double few, double many, bool rounds) {
  constexpr double kSteepest = 0.001;
  const auto pairs = static_cast<double>(frequencies.size());
  const auto pair_with = [&](double turns) { return pairs * std::log(length / (turns * kTurn)) / std::log(base); };
  const double first = std::max(rounds ? std::floor(pair_with(many)) : pair_with(many), 0.0);
  const double last = std::min(rounds ? std::ceil(pair_with(few)) : pair_with(few), 2 * pairs - 1);
  for (size_t i = 0; i < frequencies.size(); ++i)
    frequencies[i] =
        slowed(frequencies[i], factor, (static_cast<double>(i) - first) / (first == last ? kSteepest : last - first));
}

void Rotation::slow_down_by_length(int64_t length, std::span<const double> short_factors,
                                   std::span<const double> long_factors) {
  Rotation other = *this;
  other.slow_down(long_factors);
  slow_down(short_factors);
  long_frequencies = other.frequencies;
  short_length = length;
}

void Rotation::check(int64_t head_width) const {
  if (2 * std::ssize(frequencies) > head_width)
    throw Error(codes::kInvalidModel, {}, "the rotary embedding cannot turn {} elements of heads of {}",
                2 * frequencies.size(), head_width);
  const auto is_finite = [](float number) { return std::isfinite(number); };
  if (!std::ranges::all_of(frequencies, is_finite) || !std::ranges::all_of(long_frequencies, is_finite) ||
      !is_finite(static_cast<float>(magnitude)))
    throw Error(codes::kInvalidModel, {}, "the settings of the rotary embedding give it numbers that are not finite");
}

double yarn_magnitude(double factor, double weight) { return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1; }

}  // namespace relaxc::llm
