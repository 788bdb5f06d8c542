#pragma once

#include "script/read/body_reader.h"
#include "script/read/tir_builder.h"

namespace relaxc::script {

/// Reads a `@T.prim_func`.
class TirReader final : public BodyReader {
 public:
  TirReader(Evaluator& evaluator, Report& report, Definition definition);

  TirBuilder* tir_builder() override { return &builder_; }

 private:
  Type read_signature() override;
  Expr read_body() override;
  void read(const Node& statement, Nodes& rest) override;

  /// Reads the body that was just opened, in a scope of its own, after `enter` has defined names in that.
  void read_suite(Nodes statements, FunctionRef<void()> enter = +[] {});
  void read_assignment(const Node& target, const Node& source, const Node* annotation, Nodes& rest);
  void read_augmented(const Node& statement);
  void read_expression(const Node& statement, Nodes& rest);
  void read_assert(const Node& statement);
  void read_if(const Node& statement);
  void read_for(const Node& statement);
  void read_with(Nodes items, const Node& suite);
  /// Opens `opener`, and gives `target` the variable of its thread, if it has one.
  void read_opened(const Opener& opener, const Node* target, FunctionRef<void()> read_inside);

  void assign(const Node& target, const Value& value, const Value& annotation);
  void assign_scalar(const Node& name, const Value& value, const Value& annotation);
  /// A suite cannot define a variable or a buffer twice, though an inner one may hide it.
  void define_once(const Node& name, const Value& value);
  Buffer new_cell(const Node& name, DType dtype);

  TirBuilder builder_;
  DType result_dtype_;
  /// The names that may be assigned after they were declared.
  std::unordered_map<std::string_view, int> assignments_;
};

}  // namespace relaxc::script
