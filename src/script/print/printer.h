#pragma once

#include <unordered_map>
#include <unordered_set>

#include "script/print.h"

namespace relaxc::script {

/// What the functions of one printed text share.
struct Document {
  bool is_current() const { return options.dialect == Dialect::kCurrent; }
  /// The name of the `def` for a global.
  std::string member(const std::string& global) const;

  PrintOptions options;
  const Module& module;
  std::unordered_map<std::string, std::string> members;
  /// Those that are too large to stand in an expression.
  std::vector<Tensor> constants;
  std::unordered_multimap<const void*, size_t> constants_by_address;
};

/// Whether printed text needs `name` for something of its own.
bool is_reserved(std::string_view name);

/// Lines of text.
class Writer {
 public:
  explicit Writer(int depth) : depth_(depth) {}

  void line(std::string_view text);
  void append(const Writer& other) { text_ += other.text_; }
  /// `header:`, and under it what `body` writes.
  void suite(std::string_view header, FunctionRef<void()> body);
  int depth() const { return depth_; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  int depth_;
};

/// Prints what Relax and TensorIR have in common, and gives their variables names that Python can tell apart.
class Printer {
 public:
  /// Integer literals are int64 in Relax, and int32 in TensorIR.
  Printer(Document& document, DType literal_dtype) : document_(document), literal_dtype_(literal_dtype) {}

  std::string attr(const AttrValue& value);
  std::string attrs(const Attrs& attrs);
  std::string constant(const Tensor& tensor);
  std::string global_info(const GlobalInfo& info);

 protected:
  /// Where a bare integer literal has the dtype of the function's literals.
  std::string scalar(const PrimExpr& expr);
  /// Where a bare integer literal is int32.
  std::string prim(const PrimExpr& expr, int context = 0);
  std::string prims(const PrimExprs& exprs);
  /// A constant with its dtype spelled out.
  static std::string typed(const Scalar& value);
  /// What goes between the brackets of an access.
  std::string indices(const PrimExprs& exprs);
  std::string dtype_literal(DType dtype) const { return strf("\"{}\"", dtype); }

  /// Gives `node` a name like `hint` that nothing in scope has.
  const std::string& define(const Object* node, std::string_view hint);
  /// Makes `node` print as `text`.
  void alias(const Object* node, std::string text) { names_[node] = std::move(text); }
  bool is_named(const Object* node) const { return names_.contains(node); }
  /// A variable that has no name yet is given one for the whole function, and is added to `undeclared_`.
  const std::string& name_of(const PrimVar& var);
  const std::string& name_of(const Object* node, std::string_view hint);
  /// The names that `inside` defines are free again after it.
  void scoped(FunctionRef<void()> inside);
  /// `n = T.int64()`.
  void declare(const PrimExprs& vars, Writer& out);

  Document& document_;
  PrimExprs undeclared_;
  /// Every variable that `name_of` was asked about.
  PrimVarSet mentioned_;

 private:
  std::string fresh(std::string_view hint, const std::unordered_set<std::string>& taken);
  std::string operation(const PrimExpr& expr, int context);
  std::string access(const PrimExpr& load);
  std::string opaque_call(const PrimExpr& call);
  std::string index_map(const IndexMap& map);

  DType literal_dtype_;
  std::unordered_map<const Object*, std::string> names_;
  std::unordered_set<std::string> in_scope_;
  std::unordered_set<std::string> ever_used_;
  std::vector<std::string> scope_stack_;
  std::unordered_map<std::string, int64_t> next_suffix_;
  int open_scopes_ = 0;
};

/// Writes the decorator and the `def`. `global` is its name in the module.
void print_function(Document& document, const std::string& global, const FunctionNode& function, Writer& out);
void print_prim_func(Document& document, const std::string& global, const PrimFuncNode& func, Writer& out);

/// The attributes that `func_attr` must state: not a `global_symbol` that is the function's name anyway.
Attrs stated_attrs(const Attrs& attrs, const std::string& global);

/// `module` with scalars passed among the inputs of `call_tir`, as the current dialect has it, and not by `tir_vars`.
Module without_tir_vars(const Module& module);

}  // namespace relaxc::script
