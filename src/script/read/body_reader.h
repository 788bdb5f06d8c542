#pragma once

#include "script/meta/builtin.h"

namespace relaxc::script {

/// The errors of one file.
class Report {
 public:
  /// An error with no diagnostics follows from an earlier one, and only counts.
  void add(const Error& error);
  /// Runs `step`, and returns whether it raised no `Error`. One without a place is put at `node`.
  bool attempt(const Evaluator& evaluator, const Node& node, FunctionRef<void()> step);

  /// Whether there are so many errors that reading on is of no use.
  bool is_full() const;
  size_t faults() const { return faults_; }
  std::vector<Diagnostic> take() { return std::move(diagnostics_); }

 private:
  std::vector<Diagnostic> diagnostics_;
  size_t faults_ = 0;
};

/// A `def`, with what its decorators say.
struct Definition {
  const Node& type_parameters() const { return (*node)[1]; }
  Nodes parameters() const { return (*node)[2].children; }
  /// Null if the result has no annotation.
  const Node* result() const { return node->children[3]; }
  const Node& body() const { return node->last(); }

  const Node* node;
  Decorator options;
  /// In the module.
  std::string name;
  /// The statements of the class that it is in, if any.
  Nodes siblings = {};
};

/// Missing if no decorator of the `def` or `class` is one of TVMScript's.
std::optional<Definition> read_decorators(Evaluator& evaluator, const Node& node);

/// `@T.macro`, `@T.inline` or `@R.macro`.
Value make_macro(Evaluator& evaluator, const Definition& definition);

/// Makes each name that `statement` binds, however deep inside it, unusable for the reason `why`.
void forget_names(Evaluator& evaluator, const Node& statement, const std::vector<Diagnostic>& why = {});

/// Raises an `Error` if a function's `attrs` have one of `more` already.
void add_new_attrs(Attrs& attrs, const Attrs& more);

/// What reading a Relax function and a PrimFunc have in common: a signature that is read before the body, symbols,
/// attributes, macros, and going on after an error.
class BodyReader : public FunctionReader {
 public:
  BodyReader(Evaluator& evaluator, Report& report, Definition definition);

  /// Null if the signature has an error.
  Type declare();
  /// After `declare` succeeded. If there were errors, the function lacks the statements that had them.
  Expr define();

  const Definition& definition() const { return definition_; }
  /// `R.func_attr`.
  void add_attrs(const Attrs& attrs) { add_new_attrs(attrs_, attrs); }
  Value expand(const Node& body) override;

 protected:
  virtual Type read_signature() = 0;
  virtual Expr read_body() = 0;
  /// May take more statements from the front of `rest`.
  virtual void read(const Node& statement, Nodes& rest) = 0;

  /// After an error, the names of the statement become unusable in silence, and the next one is read.
  void read_statements(Nodes statements);
  /// Makes a symbol of a parameter before any annotation is read, so that each may use it.
  PrimVar declare_scalar(const Node& parameter, DType dtype);
  /// The variable that `name = T.int64()` refers to: `known` unless that is null.
  PrimVar declared(const Node& name, const Declaration& declaration, const PrimVar& known) const;
  /// Those of `func_attr`, and the name of a public function.
  Attrs attrs(bool is_public) const;
  bool in_macro() const { return macro_result_ != nullptr; }
  /// Whether `statement` is a macro's `return`, which is then dealt with.
  bool returns_from_macro(const Node& statement, Nodes& rest);
  Error unsupported(const Node& statement, std::string_view where) const;

  Evaluator& evaluator_;
  Report& report_;
  Definition definition_;
  Symbols symbols_;
  Attrs attrs_;

 private:
  void check_parameters() const;

  std::shared_ptr<Scope> scope_;
  Value* macro_result_ = nullptr;
};

}  // namespace relaxc::script
