#include "cli/difference.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace relaxc::cli {
namespace {

std::string of_integers(const Tensor& ours, const Tensor& theirs) {
  int64_t unequal = 0;
  for (int64_t i = 0; i < ours.size(); ++i) unequal += ours.get(i).to_bits() != theirs.get(i).to_bits() ? 1 : 0;
  return unequal == 0 ? "equal" : strf("different in {} of {}", unequal, counted(ours.size(), "element"));
}

/// The measures cover the places where both are finite. The others agree or they do not, and are counted.
std::string of_floats(const Tensor& ours, const Tensor& theirs) {
  using Wide = long double;  // It holds the square of any float64.
  Wide largest = 0;
  Wide error_squares = 0;
  Wide our_squares = 0;
  Wide their_squares = 0;
  Wide products = 0;
  int64_t unmatched = 0;
  for (int64_t i = 0; i < ours.size(); ++i) {
    const Wide a = ours.get(i).real;
    const Wide b = theirs.get(i).real;
    if (!std::isfinite(a) || !std::isfinite(b)) {
      if (a != b && !(std::isnan(a) && std::isnan(b))) ++unmatched;
      continue;
    }
    largest = std::max(largest, std::abs(a - b));
    error_squares += (a - b) * (a - b);
    our_squares += a * a;
    their_squares += b * b;
    products += a * b;
  }
  std::vector<std::string> parts;
  if (largest > 0) {
    const Wide norms = std::sqrt(our_squares) * std::sqrt(their_squares);
    parts.push_back(strf("largest error {:.2e}", static_cast<double>(largest)));
    if (their_squares > 0)
      parts.push_back(strf("relative error {:.2e}", static_cast<double>(std::sqrt(error_squares / their_squares))));
    if (norms > 0) parts.push_back(strf("cosine {:.6f}", static_cast<double>(products / norms)));
  }
  if (unmatched > 0)
    parts.push_back(strf("different by a NaN or an infinity in {} of {}", unmatched, counted(ours.size(), "element")));
  return parts.empty() ? "equal" : join(parts);
}

}  // namespace

std::string difference_text(const Value& ours, const Value& theirs) {
  const auto is_empty = [](const Value& value) { return value.as<Values>() && value.tuple().empty(); };
  if (is_empty(ours) && is_empty(theirs)) return "an empty sequence, equal";
  const auto* a = ours.as<Tensor>();
  const auto* b = theirs.as<Tensor>();
  if (!a || !b || a->dtype != b->dtype || a->shape != b->shape)
    return strf("relaxc gives {}, but ONNX Runtime {}", describe(ours), describe(theirs));
  return strf("{} {}, {}", a->dtype, a->shape, a->dtype.is_float() ? of_floats(*a, *b) : of_integers(*a, *b));
}

}  // namespace relaxc::cli
