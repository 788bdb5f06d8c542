#pragma once

#include <functional>
#include <unordered_map>

#include "script/meta/evaluator.h"
#include "script/meta/items.h"

// How the functions of `I`, `R`, `T` and `X` are declared and called.

namespace relaxc::script {

/// Arguments, matched with a signature.
struct Bound {
  /// None if the parameter was left out.
  const Value& operator[](size_t parameter) const;

  /// For each named parameter; null if it was left out.
  std::vector<const Value*> named;
  /// What `*` and `**` took.
  std::span<const Value> rest;
  std::vector<const std::pair<std::string, Value>*> keywords;
};

/// The parameters of a Python function.
class Signature {
 public:
  Signature() = default;
  /// `"a, b=, *rest, c=, **"`: `=` marks what may be left out.
  explicit Signature(std::string_view text);

  void add(std::string_view name, bool is_required);
  /// Later parameters are keyword-only.
  void add_rest() { positional_ = parameters_.size(); }
  void add_keywords() { takes_keywords_ = true; }

  /// As Python does it. The result points into `arguments`.
  Bound bind(std::string_view function, const Arguments& arguments) const;

 private:
  struct Parameter {
    std::string_view name;
    bool is_required;
  };

  int position_of(std::string_view keyword) const;

  std::vector<Parameter> parameters_;
  /// How many parameters come before `*`, if it is there.
  std::optional<size_t> positional_;
  bool takes_keywords_ = false;
};

using BuiltinFunction = std::function<Value(Evaluator&, const Bound&)>;

struct Builtin final : Item {
  Builtin(std::string name, Signature signature, BuiltinFunction function)
      : name(std::move(name)), signature(std::move(signature)), function(std::move(function)) {}

  std::string describe() const override { return "`" + name + "`"; }
  std::optional<Value> call(Evaluator& evaluator, const Arguments& arguments) const override;
  /// The old `T.Buffer[(4,), "int8"]`.
  std::optional<Value> subscript(Evaluator& evaluator, const Value& index) const override;

  std::string name;
  Signature signature;
  BuiltinFunction function;
  /// Whether the bare name stands for a call with no arguments, and brackets for a call.
  bool is_type = false;
};

/// A Python module, as far as scripts can use it without running Python.
struct Namespace final : Item {
  explicit Namespace(std::string name) : name(std::move(name)) {}

  std::string describe() const override { return "`" + name + "`"; }
  std::optional<Value> attribute(Evaluator& evaluator, std::string_view member) const override;
  std::vector<std::string> attribute_names() const override;

  /// `path` may be dotted, and must outlive the namespace.
  void set(std::string_view path, Value value);
  /// Under each of the `names`, which are separated by spaces.
  void define(std::string_view names, std::string_view signature, const BuiltinFunction& function);
  void define_type(std::string_view names, std::string_view signature, const BuiltinFunction& function);

  std::string name;
  std::unordered_map<std::string_view, Value> members;

 private:
  void define_each(std::string_view names, std::string_view signature, const BuiltinFunction& function, bool is_type);
};

/// Visits the parts of `text` between the separators.
void for_each_part(std::string_view text, std::string_view separator, FunctionRef<void(std::string_view)> visit);

}  // namespace relaxc::script
