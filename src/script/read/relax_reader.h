#pragma once

#include "ir/builder.h"
#include "script/read/body_reader.h"

namespace relaxc::script {

/// `R.match_cast(value, type)`, which only an assignment can use.
struct MatchCast final : Item {
  MatchCast(Expr value, Type type) : value(std::move(value)), type(std::move(type)) {}
  std::string describe() const override { return "`R.match_cast`, which must be assigned to a name"; }

  Expr value;
  Type type;
};

/// `R.dataflow()`.
struct DataflowBlock final : Item {
  std::string describe() const override { return "`R.dataflow()`"; }
};

/// Reads an `@R.function`.
class RelaxReader final : public BodyReader {
 public:
  /// A local function is given the reader of the function around it. Without `checks`, an annotated call that its
  /// operator rejects is kept.
  RelaxReader(Evaluator& evaluator, Report& report, Definition definition, bool checks, RelaxReader* outer = nullptr);

  /// The reader that `evaluator` stands in. Raises an `Error` about `R.<name>` if there is none.
  static RelaxReader& of(const Evaluator& evaluator, std::string_view name);

  /// `R.output`.
  void output(std::span<const Value> values);
  /// `R.emit`.
  Var emit(const Expr& value, const Type& annotation);
  void set_pure(bool pure) { definition_.options.is_pure = pure; }

  PrimExpr symbol_for(const Expr& scalar) override;
  void explain_undefined(std::string_view name) const override;

 private:
  struct Dataflow {
    /// The names, in their last assignments, of the variables that outlive the block.
    std::unordered_set<const Node*> exported;
    VarSet outputs;
    bool is_closed = false;
  };

  struct Annotation {
    /// Null if there is none.
    Type type;
    bool is_exact = false;
  };

  /// A block or a branch that has ended.
  struct ClosedScope {
    std::shared_ptr<Scope> scope;
    bool is_dataflow;
  };

  // relax_signature.cpp
  Type read_signature() override;
  Expr read_body() override;
  void read_local_function(const Node& statement);

  // relax_reader.cpp
  void read(const Node& statement, Nodes& rest) override;
  void read_expression(const Node& statement);
  void read_return(const Node& statement);
  void read_dataflow(const Node& statement);
  void read_if(const Node& statement);
  Expr read_branch(const Node& suite, const Node* result);

  void assign(const Node& target, const Value& value, const Annotation& annotation);
  void assign_name(const Node& name, const Value& value, const Annotation& annotation);
  /// `value` in normal form, with the annotated type if it is a call.
  Expr normalize(const Expr& value, const Type& annotation);
  /// Binds a new variable; `name` is null for an unnamed one.
  Var bind(const Node* name, const Expr& value, const Type& type, const Type& cast = {});
  Var new_var(const Node* name, const Type& type);

  bool checks_;
  RelaxReader* outer_;
  Builder own_builder_;
  Builder& builder_;
  Vars params_;
  Type result_annotation_;
  Expr result_;
  /// Null until a `return` was met.
  const Node* return_ = nullptr;
  bool in_branch_ = false;
  Dataflow* dataflow_ = nullptr;
  std::vector<ClosedScope> closed_scopes_;
  std::unordered_map<Expr, PrimVar> scalar_symbols_;
};

}  // namespace relaxc::script
