#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "ir/module.h"
#include "script/dialect.h"
#include "script/meta/value.h"
#include "script/syntax/tree.h"

namespace relaxc::script {

class FunctionReader;
class TirBuilder;

/// The Python around a script. What is not a number, a string, a container or IR comes as an `Item` of the host's.
class Host {
 public:
  virtual ~Host() = default;
  /// Asked for each name that the script does not define itself.
  virtual std::optional<Value> lookup(std::string_view name) const = 0;
  /// The function that runs a tensor expression for `R.emit_te`. None if this host cannot.
  virtual Value tensor_expr_runner() const { return {}; }
};

struct Scope {
  /// Null if neither this scope nor one around it has the name.
  const Value* find(std::string_view name) const;

  std::shared_ptr<Scope> outer;
  /// The keys point into syntax trees.
  std::unordered_map<std::string_view, Value> names;
};

/// The symbolic variables of one function, by name.
struct Symbols {
  /// Null if neither this function nor one around it has the name.
  PrimVar find(std::string_view name) const;
  PrimVar find_or_add(std::string_view name, DType dtype, const Span& span);

  const Symbols* outer = nullptr;
  std::map<std::string, PrimVar, std::less<>> by_name;
  /// Whether the signature is being read, so that quoted names make symbols.
  bool is_open = true;
  DType quoted_dtype = kInt64;
  /// The names that the signature quotes on their own. In a quoted expression they hide those of the file.
  std::unordered_set<std::string> quoted_names;
};

/// Sets a variable until the end of the C++ scope.
template <class T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

/// Evaluates Python expressions to parse-time values and IR. It runs no Python, and its work is bounded.
/// With no source it still serves to call the constructors of `R` and `T` from outside a script.
class Evaluator {
 public:
  /// `dialect` is not `kAuto`. `predefined` holds the names that need no import.
  Evaluator(Ref<Source> source, Dialect dialect, const Item& predefined, const Host* host = nullptr);

  /// Null if there is no Python around the script.
  const Host* host() const { return host_; }
  bool is_current() const { return dialect_ == Dialect::kCurrent; }

  /// Every `Error` that it raises has a place.
  Value evaluate(const Node& node);
  /// A quoted extent or annotation, in which names that are not known become symbols while the signature is open.
  Value evaluate_quoted(std::string_view text);
  Value call(const Value& callee, const Arguments& arguments);

  Span span_of(const Node& node) const;
  /// Of the innermost call or operation that is being evaluated.
  Span span() const { return site_ ? span_of(*site_) : Span(); }

  /// Names `value` in the innermost scope.
  void define(std::string_view name, Value value);
  /// Takes `value` apart as `target` does, and gives each name and other plain target its part.
  void unpack(const Node& target, const Value& value, FunctionRef<void(const Node&, const Value&)> assign);
  /// Defines the parameters of a lambda or a macro.
  void bind_parameters(const Node& parameters, std::string_view function, const Arguments& arguments);
  std::shared_ptr<Scope> inner_scope() const { return std::make_shared<Scope>(Scope{scope}); }
  /// The present scope, which is kept for as long as the evaluator lives.
  std::weak_ptr<Scope> capture();

  /// The name that the statement being read will give to the next buffer or variable made, or else `fallback`.
  std::string next_name(std::string_view fallback);
  /// Pays for one round of a loop or one expansion.
  void spend(int64_t steps = 1);
  /// Starts the count of steps again.
  void refill() { steps_ = 0; }

  /// Counts levels of recursion for as long as it lives.
  class Nested {
   public:
    explicit Nested(Evaluator& evaluator, int levels = 1);

   private:
    Override<int> depth_;
  };

  /// Evaluates nodes of another source for as long as it lives, with another host unless that is null.
  class Excursion {
   public:
    Excursion(Evaluator& evaluator, const Ref<Source>& source, const Host* host)
        : source_(evaluator.source_, source), host_(evaluator.host_, host ? host : evaluator.host_) {}

   private:
    Override<Ref<Source>> source_;
    Override<const Host*> host_;
  };

  // Where the evaluator stands. Each may be null.
  std::shared_ptr<Scope> scope;
  Module* module = nullptr;
  Symbols* symbols = nullptr;
  FunctionReader* reader = nullptr;
  /// For `next_name`, last first.
  std::vector<std::string_view> pending_names;

 private:
  Value evaluate_node(const Node& node);
  Value lookup(std::string_view name);
  Value lookup_outside(std::string_view name);
  Value evaluate_string(const Node& node);
  Value evaluate_dict(const Node& node);
  Value evaluate_call(const Node& node);
  Value evaluate_binary(const Node& node);
  Value evaluate_comparison(const Node& node);
  Value evaluate_conditional(const Node& node);
  Value evaluate_lambda(const Node& node);
  Value evaluate_comprehension(const Node& node);
  void comprehend(const Node& node, size_t clause, Values& out);
  void append_item(const Node& node, Values& out);
  Value evaluate_text(std::string_view text);

  Ref<Source> source_;
  Dialect dialect_;
  const Item& predefined_;
  const Host* host_;
  const Node* site_ = nullptr;
  /// While text from a string is evaluated, the node that stands for all its places.
  const Node* quoting_site_ = nullptr;
  bool in_quotes_ = false;
  int depth_ = 0;
  int64_t steps_ = 0;
  std::unordered_set<std::shared_ptr<Scope>> captured_;
  std::map<std::string, SyntaxTree, std::less<>> quoted_trees_;
};

/// `lambda i, j: ...`.
struct Lambda final : Item {
  Lambda(const Node& node, std::weak_ptr<Scope> scope) : node(&node), scope(std::move(scope)) {}

  std::string describe() const override { return "a lambda"; }
  std::optional<std::vector<std::string>> parameter_names() const override {
    std::vector<std::string> names;
    for (const Node* parameter : (*node)[0].children) names.emplace_back(parameter->text);
    return names;
  }
  std::optional<Value> call(Evaluator& evaluator, const Arguments& arguments) const override;

  const Node* node;
  std::weak_ptr<Scope> scope;
};

/// What the evaluator needs of whatever reads the body that it stands in.
class FunctionReader {
 public:
  virtual ~FunctionReader() = default;

  /// Reads the statements of a macro in place, and returns what it returns.
  virtual Value expand(const Node& body) = 0;
  /// Null unless the body is a PrimFunc's.
  virtual TirBuilder* tir_builder() { return nullptr; }
  /// A symbol for the value of a Relax scalar whose type does not give one. Null if there can be none.
  virtual PrimExpr symbol_for(const Expr& /*scalar*/) { return {}; }
  /// A better error than "not defined" for `name`, if there is one.
  virtual void explain_undefined(std::string_view /*name*/) const {}
};

}  // namespace relaxc::script
