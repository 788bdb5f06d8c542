#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "onnx/model.h"
#include "support/function_ref.h"

namespace relaxc::onnx {

/// Finds where a graph takes the phase of a Fourier transform, in the way that PyTorch's exporters spell `atan2`:
///
///     angle = Atan(Div(y, x))
///     phase = Where(Less(x, 0), Where(Greater(y, 0), angle + pi, angle - pi), angle)
///
/// That is `atan2` except where `y` is 0, as it is in the first and last bins of every real signal. There it gives -pi
/// or pi by the transform's rounding error, or NaN. So `atan2` is one of its right answers, and the one that was meant.
class PhaseFinder {
 public:
  struct Parts {
    std::string imaginary;
    std::string real;
  };
  /// The value of a constant of rank 0.
  using Numbers = FunctionRef<std::optional<double>(const std::string& name)>;

  explicit PhaseFinder(const Graph& graph);

  /// The parts whose phase `node` gives, if it does.
  std::optional<Parts> parts_of(const Node& node, Numbers number) const;

 private:
  /// The node that gives `name`, if it is an `op_type` with that many inputs.
  const Node* source(const std::string& name, std::string_view op_type, size_t inputs) const;
  bool is_part_of_transform(std::string name) const;

  /// Empty if the graph has no transform.
  std::unordered_map<std::string_view, const Node*> sources_;
};

}  // namespace relaxc::onnx
