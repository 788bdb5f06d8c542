#pragma once

#include <memory>

#include "api.h"
#include "bindings.h"

// Python objects as values of the script evaluator, and back.

namespace relaxc::python {

/// What every IR object in Python derives from. Which class it has follows from what it holds.
struct Node {
  Meta value;
  /// Set for a value that points into a parse, such as a lambda, and so is good only while that lasts.
  std::optional<std::weak_ptr<void>> lease;
};

/// What is neither a number, a string, a container nor IR stays a Python object, which scripts can call and look into.
Meta from_python(nb::handle object);
nb::object meta_to_python(const Meta& value);

/// A mapping of the Python names around a script.
class PythonHost final : public script::Host {
 public:
  explicit PythonHost(nb::object names) : names_(std::move(names)) {}
  std::optional<Meta> lookup(std::string_view name) const override;
  Meta tensor_expr_runner() const override;

 private:
  nb::object names_;
};

/// While it is set, the functions of `T` that Python calls on this thread outside a script act on its builder.
extern thread_local script::FunctionReader* hand_reader;

/// Marks a parse on this thread that may call Python.
class HostedParse {
 public:
  HostedParse();
  HostedParse(const HostedParse&) = delete;
  HostedParse& operator=(const HostedParse&) = delete;
  ~HostedParse();

  /// The first exception that Python code raised during it, or None.
  nb::object cause = nb::none();
  /// While Python code runs for it, so that `R` and `T` act on the function being read.
  Evaluator* evaluator = nullptr;
  std::shared_ptr<void> lease = std::make_shared<char>();

 private:
  HostedParse* outer_;
};

}  // namespace relaxc::python
