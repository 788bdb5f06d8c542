#pragma once

#include <deque>
#include <functional>

#include "ir/stmt.h"
#include "script/meta/evaluator.h"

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

/// Makes a PrimFunc one statement at a time, for the parser and for `script.ir_builder`. The functions of `T` act on
/// it.
class TirBuilder {
 public:
  struct OpenBlock {
    BlockStmt block;
    bool has_reads = false;
    bool has_writes = false;
    bool has_predicate = false;
  };

  TirBuilder();
  TirBuilder(const TirBuilder&) = delete;
  TirBuilder& operator=(const TirBuilder&) = delete;

  /// The builder that `evaluator` stands in. Raises an `Error` about `T.<name>` if there is none.
  static TirBuilder& of(const Evaluator& evaluator, std::string_view name);

  /// Appends `stmt` to the innermost open body.
  void emit(const Stmt& stmt);
  /// A new variable of `T.let`, `T.bind` or `T.LetStmt`. `dtype` may be void.
  PrimVar let(Evaluator& evaluator, std::string name, const Value& value, DType dtype);
  /// `T.func_attr`.
  void add_attrs(const Attrs& more);

  // Each of these opens a body.
  void open(const Loops& loops, const PrimExprs& vars);
  void open(const Opener& opener);
  void open_while(const PrimExpr& condition);
  void open_then(const PrimExpr& condition);
  /// Of the branch that was closed last.
  void open_else();
  /// Ends the innermost body, and emits the statement that holds it.
  void close();
  /// Drops it, after an error.
  void abandon();

  /// The innermost block. Raises an `Error` about `T.<name>` if there is none.
  OpenBlock& block(std::string_view name);
  /// The innermost block, or else the root block that the function will be given.
  BlockStmt& owner() { return blocks_.empty() ? root_ : blocks_.back().block; }
  /// If the innermost block has just declared `buffer` on memory from elsewhere, declares it before the block instead,
  /// where the block's regions can name it.
  void hoist_alias(const Buffer& buffer);
  /// Views the parameter `handle` as `buffer`.
  void match_parameter(const PrimExpr& handle, const Buffer& buffer);
  /// Raises an `Error` unless `var` is the variable of an enclosing loop.
  IndexRange range_of_loop(const PrimExpr& var) const;

  /// What has been emitted outside any body.
  const Body& statements() const { return frames_.front().body; }
  /// The same as the body of a function: in a root block, if it needs one.
  Body function_body();

  /// The place of whatever is emitted or opened without one.
  Span span;
  std::vector<PrimParam> params;
  Attrs attrs;
  /// The tags of the variables that `T.env_thread` made.
  std::unordered_map<PrimVar, std::string> threads;
  /// The `data` of every buffer.
  PrimVarSet buffer_data;

 private:
  struct Frame {
    /// Called with the body, once the frame is gone.
    std::function<void(Body)> finish;
    Body body = {};
    std::vector<std::pair<PrimVar, IndexRange>> loops = {};
    bool is_block = false;
  };

  /// Opens the body `field` of `stmt`.
  template <class Node>
  void open_part(Node stmt, Body Node::* field);
  void close_block(Body body);
  Stmt complete(OpenBlock open) const;

  std::vector<Frame> frames_;
  std::deque<OpenBlock> blocks_;
  BlockStmt root_;
  /// Blocks without axes at the top, by position. One that turns out to be the root has no regions inferred.
  std::vector<std::pair<size_t, OpenBlock>> possible_roots_;
};

}  // namespace relaxc::script
