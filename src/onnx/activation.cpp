// Activations that a node names in an attribute.

#include <algorithm>
#include <cctype>

#include "onnx/translators.h"

namespace relaxc::onnx {

std::function<Term(const Term&)> activation_named(std::string name, std::span<const double>& alphas,
                                                  std::span<const double>& betas) {
  static const std::map<std::string, std::string_view> plain = {
      {"relu", "nn.relu"}, {"sigmoid", "sigmoid"}, {"softplus", "nn.softplus"}, {"tanh", "tanh"}};
  const std::string given = name;
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
  if (const auto found = plain.find(name); found != plain.end())
    return [op = found->second](const Term& x) { return x.op(op); };
  if (name == "softsign") return [](const Term& x) { return x / (x.op("abs") + 1.0); };

  const auto next = [](std::span<const double>& values, double fallback) {
    return values.empty() ? fallback : std::exchange(values, values.subspan(1))[0];
  };
  if (name == "leakyrelu")
    return [a = next(alphas, 0.01)](const Term& x) { return x.op("nn.leakyrelu", {{"alpha", a}}); };
  if (name == "thresholdedrelu")
    return [a = next(alphas, 1)](const Term& x) { return x.where(x.with("greater", a), 0.0); };
  if (name == "elu")
    return [a = next(alphas, 1)](const Term& x) { return x.where(x.with("greater", 0.0), (x.op("exp") - 1.0) * a); };
  if (name == "affine") return [a = next(alphas, 1), b = next(betas, 0)](const Term& x) { return x * a + b; };
  if (name == "scaledtanh")
    return [a = next(alphas, 1), b = next(betas, 1)](const Term& x) { return (x * b).op("tanh") * a; };
  if (name == "hardsigmoid") {
    return [a = next(alphas, 0.2), b = next(betas, 0.5)](const Term& x) {
      return (x * a + b).with("maximum", 0.0).with("minimum", 1.0);
    };
  }
  if (name == "clip" && !alphas.empty() && !betas.empty())
    return [a = next(alphas, 0), b = next(betas, 0)](const Term& x) { return x.with("maximum", a).with("minimum", b); };
  throw Error(codes::kUnsupportedAttribute, {}, "the activation '{}' is not supported", given);
}

}  // namespace relaxc::onnx
