#pragma once

#include "ir/stmt.h"
#include "script/read/body_reader.h"

namespace relaxc::script {

/// What a `for` iterates over: one loop, or the nest of `T.grid`. Each lacks its variable and its body.
struct Loops final : Item {
  explicit Loops(std::vector<ForStmt> nest) : nest(std::move(nest)) {}
  std::string describe() const override { return "a loop's range"; }

  std::vector<ForStmt> nest;
};

/// What a `with` opens.
struct Opener final : Item {
  enum class Kind : uint8_t { kBlock, kInit, kAttr };

  explicit Opener(Kind kind, std::string name = {}, AttrStmt attribute = {})
      : kind(kind), name(std::move(name)), attribute(std::move(attribute)) {}
  std::string describe() const override { return "the header of a `with`"; }

  Kind kind;
  std::string name;
  /// Without its body.
  AttrStmt attribute;
};

/// Reads a `@T.prim_func`.
class TirReader final : public BodyReader {
 public:
  /// A block that is being read.
  struct OpenBlock {
    BlockStmt block;
    bool has_reads = false;
    bool has_writes = false;
  };

  TirReader(Evaluator& evaluator, Report& report, Definition definition);

  /// The reader that `evaluator` stands in. Raises an `Error` about `T.<name>` if there is none.
  static TirReader& of(const Evaluator& evaluator, std::string_view name);

  /// Appends `stmt` to the body being read, at the place of the statement being read.
  void emit(const Stmt& stmt);
  /// The innermost block. Raises an `Error` about `T.<name>` if there is none.
  OpenBlock& block(std::string_view name);
  /// The innermost block, or else the root block that the function will be given.
  BlockStmt& owner() { return block_ ? block_->block : root_; }
  /// Views the parameter `handle` as `buffer`.
  void match_parameter(const PrimExpr& handle, const Buffer& buffer);
  /// Raises an `Error` unless `var` is the variable of an enclosing loop.
  IndexRange range_of_loop(const PrimExpr& var) const;
  /// A new variable of `T.let`, `T.bind` or `T.LetStmt`. `dtype` may be void.
  PrimVar let(std::string name, const Value& value, DType dtype);

  /// The tags of the variables that `T.env_thread` made.
  std::unordered_map<PrimVar, std::string> threads;
  /// The `data` of every buffer.
  PrimVarSet buffer_data;

 private:
  Type read_signature() override;
  Expr read_body() override;
  void read(const Node& statement, Nodes& rest) override;

  /// Reads statements in a scope of their own, after `enter` has defined names in it.
  Body read_suite(Nodes statements, FunctionRef<void()> enter = +[] {});
  void read_assignment(const Node& target, const Node& source, const Node* annotation, Nodes& rest);
  void read_augmented(const Node& statement);
  void read_expression(const Node& statement, Nodes& rest);
  void read_assert(const Node& statement);
  void read_if(const Node& statement);
  void read_for(const Node& statement);
  void read_with(Nodes items, const Node& suite);
  void read_block(const std::string& name, FunctionRef<Body()> read_inside);
  void read_attribute(AttrStmt attribute, const Node* target, FunctionRef<Body()> read_inside);
  Stmt complete(OpenBlock open) const;
  Body rooted(Body body);

  PrimExpr condition(const Node& node);
  void assign(const Node& target, const Value& value, const Value& annotation);
  void assign_scalar(const Node& name, const Value& value, const Value& annotation);
  /// A suite cannot define a variable or a buffer twice, though an inner one may hide it.
  void define_once(const Node& name, const Value& value);
  Buffer new_cell(const Node& name, DType dtype);

  std::vector<PrimParam> params_;
  DType result_dtype_;
  BlockStmt root_;
  Body top_;
  Body* out_ = &top_;
  OpenBlock* block_ = nullptr;
  const Node* statement_ = nullptr;
  std::unordered_map<PrimVar, IndexRange> loops_;
  /// The names that may be assigned after they were declared.
  std::unordered_map<std::string_view, int> assignments_;
  /// Blocks without axes at the top, by position. One that turns out to be the root has no regions inferred.
  std::vector<std::pair<size_t, OpenBlock>> possible_roots_;
};

}  // namespace relaxc::script
