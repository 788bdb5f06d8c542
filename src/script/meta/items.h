#pragma once

#include <functional>

#include "ir/module.h"
#include "script/meta/value.h"

// The kinds of parse-time value that the evaluator and the readers share.

namespace relaxc::script {

/// The longest list that a script can compute.
inline constexpr int64_t kMaxSequenceLength = int64_t{1} << 22;

struct Sequence final : Item {
  Sequence(Values items, bool is_tuple) : items(std::move(items)), is_tuple(is_tuple) {}
  std::string describe() const override { return is_tuple ? "a tuple" : "a list"; }

  Values items;
  bool is_tuple;
};

inline Value tuple_of(Values items) { return make_item<Sequence>(std::move(items), true); }
inline Value list_of(Values items) { return make_item<Sequence>(std::move(items), false); }
template <class Range>
Value list_from(const Range& items) {
  return list_of(Values(items.begin(), items.end()));
}

struct Dict final : Item {
  using Entries = std::vector<std::pair<Value, Value>>;

  explicit Dict(Entries entries) : entries(std::move(entries)) {}
  std::string describe() const override { return "a dict"; }
  std::optional<Value> subscript(Evaluator& evaluator, const Value& index) const override;

  /// Of two with one key, the later counts.
  Entries entries;
};

struct Slice final : Item {
  Slice(Value start, Value stop, Value step) : start(std::move(start)), stop(std::move(stop)), step(std::move(step)) {}
  std::string describe() const override { return "a slice"; }

  Value start;
  Value stop;
  Value step;
};

/// A function made while parsing, such as a method with its object.
struct Closure final : Item {
  using Call = std::function<Value(Evaluator&, const Arguments&)>;

  explicit Closure(Call function) : function(std::move(function)) {}
  std::string describe() const override { return "a function"; }
  std::optional<Value> call(Evaluator& evaluator, const Arguments& arguments) const override;

  Call function;
};

/// Stands for a name that has no usable value. Reading the name raises `why`; with no diagnostics, that is silent,
/// because the fault was reported where the name was defined.
struct Unusable final : Item {
  explicit Unusable(std::vector<Diagnostic> why = {}) : why(std::move(why)) {}
  std::string describe() const override { return "an unknown value"; }

  std::vector<Diagnostic> why;
};

/// A value that assignment only names, whatever it is: `T.meta_var(e)`.
struct Alias final : Item {
  explicit Alias(Value value) : value(std::move(value)) {}
  std::string describe() const override { return script::describe(value); }

  Value value;
};

/// `T.int64`: an annotation, and the constructor of constants, casts and variables.
struct ScalarType final : Item {
  explicit ScalarType(DType dtype) : dtype(dtype) {}
  std::string describe() const override { return strf("`T.{}`", dtype); }
  std::optional<Value> call(Evaluator& evaluator, const Arguments& arguments) const override;

  DType dtype;
};

/// `T.int64()`. Assignment decides whether it is a new variable or one of the signature's.
struct Declaration final : Item {
  explicit Declaration(PrimVar var) : var(std::move(var)) {}
  std::string describe() const override { return strf("`T.{}()`", var->dtype); }
  /// `.ty` is the same as an annotation.
  std::optional<Value> attribute(Evaluator& /*evaluator*/, std::string_view name) const override {
    return name == "ty" ? std::optional(make_item<ScalarType>(var->dtype)) : std::nullopt;
  }

  PrimVar var;
};

/// `TypeVar("n")`: each function that mentions it has a symbol of its own.
struct TypeVariable final : Item {
  explicit TypeVariable(std::string name) : name(std::move(name)) {}
  std::string describe() const override { return strf("the type variable `{}`", name); }

  std::string name;
};

/// `A[i, 0:4]`: a region or a vector, depending on where it stands.
struct BufferSlice final : Item {
  BufferSlice(Buffer buffer, Values indices) : buffer(std::move(buffer)), indices(std::move(indices)) {}
  std::string describe() const override { return strf("a slice of `{}`", buffer->name); }

  Buffer buffer;
  Values indices;
};

/// A variable of the current dialect that is assigned more than once. Reading its name loads it.
struct MutableScalar final : Item {
  explicit MutableScalar(Buffer cell) : cell(std::move(cell)) {}
  std::string describe() const override { return strf("`{}`", cell->name); }

  Buffer cell;
};

/// An annotation that gives a binding's variable exactly this type, whatever its value's is: `X.Exact(type)`.
struct ExactType final : Item {
  explicit ExactType(Type type) : type(std::move(type)) {}
  std::string describe() const override { return "`X.Exact`"; }

  Type type;
};

/// `T.let` or `T.let[T.int32]`. The dtype is void if it is not given.
struct LetAnnotation final : Item {
  explicit LetAnnotation(DType dtype = kVoid) : dtype(dtype) {}
  std::string describe() const override { return "`T.let`"; }
  std::optional<Value> subscript(Evaluator& evaluator, const Value& index) const override;

  DType dtype;
};

/// A piece of IR that is only ever passed on.
template <class T>
struct Boxed final : Item {
  Boxed(T value, std::string_view what) : value(std::move(value)), what(what) {}
  std::string describe() const override { return std::string(what); }

  T value;
  std::string_view what;
};

/// A decorator that makes a definition TVMScript, with its options.
struct Decorator final : Item {
  enum class Kind : uint8_t { kModule, kFunction, kPrimFunc, kMacro, kInline, kPythonFunction };

  explicit Decorator(Kind kind) : kind(kind) {}
  std::string describe() const override { return "a decorator"; }
  std::optional<Value> call(Evaluator& evaluator, const Arguments& arguments) const override;

  Kind kind;
  bool is_pure = true;
  bool is_private = false;
  bool is_hygienic = true;
  bool checks = true;
};

/// `@X.named("a.b")`: the name of a global that Python could not define.
struct GlobalName final : Item {
  explicit GlobalName(std::string name) : name(std::move(name)) {}
  std::string describe() const override { return "a decorator"; }

  std::string name;
};

}  // namespace relaxc::script
