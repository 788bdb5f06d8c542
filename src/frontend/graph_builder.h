#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "arith/analyzer.h"
#include "ir/builder.h"
#include "ops/kernel_builder.h"

namespace relaxc::frontend {

inline bool is_tensor(const Expr& value) { return value->type->is<TensorType>(); }
/// Every tensor that the importer makes has a dtype and a shape, unless branches disagree on its rank. Then this raises
/// an `Error`: see `GraphBuilder::in_each_case`.
const PrimExprs& shape_of(const Expr& tensor);
inline int rank_of(const Expr& tensor) { return static_cast<int>(shape_of(tensor).size()); }
inline DType dtype_of(const Expr& tensor) { return tensor->type->to<TensorType>().dtype; }

/// A constant of rank 0 with the dtype of `tensor`.
Expr scalar_like(const Expr& tensor, double value);

template <class T>
Expr constant_vector(DType dtype, const std::vector<T>& values) {
  Tensor tensor = Tensor::allocate(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, Scalar::of(dtype, values[i]));
  return make_constant(std::move(tensor));
}

/// A dtype and a shape, in which an extent that only run time can tell is null.
struct Form {
  DType dtype;
  PrimExprs shape;
};

/// Builds the body of an imported function. It gives every value a shape, and follows the elements of
/// small integer tensors as expressions, so that shapes which a model computes need no computing at run time.
class GraphBuilder {
 public:
  /// The body is one dataflow block, unless it `may_branch`.
  GraphBuilder(Vars params, bool may_branch);

  /// Makes a parameter state, which the function must return with a slice updated.
  void make_state(const Var& param) { state_.push_back(param); }
  bool is_state(const Expr& value) const { return std::ranges::count(state_, value) > 0; }

  /// The place and the name of what is emitted from now on.
  void set_origin(Span span, std::string name);
  /// Knows that no extent of any value is negative.
  Analyzer& analyzer() { return analyzer_; }
  /// Takes `condition` to hold, to the end of the branch or the function that is being built.
  void assume(const PrimExpr& condition);

  /// Calls an operator that gives one tensor.
  Expr op(std::string_view name, Exprs args, Attrs attrs = {});
  /// Calls an operator that gives a tuple of tensors, whose shapes its type rule knows.
  Exprs tuple_op(std::string_view name, Exprs args, Attrs attrs = {});
  /// Binds a tuple, and gives its fields with these forms.
  Exprs unpack(const Expr& tuple, const std::vector<Form>& forms);
  /// Runs a new kernel, for an algorithm that no operators express. See `KernelBuilder::call`.
  Exprs run(const KernelBuilder& kernel, const std::string& name, const std::vector<Buffer>& results);
  /// As `op`, for an operator whose operands broadcast together.
  Expr elementwise(std::string_view name, Exprs args);
  Expr astype(const Expr& tensor, DType dtype);
  Expr reshape(const Expr& tensor, const PrimExprs& shape);
  /// A vector of int64. No element may be negative.
  Expr vector_of(const PrimExprs& extents);

  /// The elements of `tensor` in row-major order, if they are followed.
  std::optional<PrimExprs> elements_of(const Expr& tensor) const;
  /// Whether all its elements are known to be `value`, however many there are.
  bool is_filled_with(const Expr& tensor, int64_t value) const;
  /// The elements of a small integer tensor, as int64. Those that depend on data are read at run time, and are exact
  /// unless they are larger than any extent.
  PrimExprs integers_of(const Expr& tensor);
  /// As `integers_of`, for elements that must not be negative.
  PrimExprs extents_in(const Expr& tensor);
  /// `extents`, with a new symbol in place of each that is unwieldy.
  PrimExprs named(const PrimExprs& extents);
  /// `extents`, with a new symbol in place of each formula: for those that no proof could make use of.
  PrimExprs opaque(const PrimExprs& extents) { return named_above(1, extents); }
  /// `axes` counted from the front. They are checked to be distinct and in range, at run time if need be.
  PrimExprs axes_of(const PrimExprs& axes, int rank);
  /// `others`, with `values[i]` at the position `axes[i]`.
  PrimExprs per_axis(const PrimExprs& axes, const PrimExprs& values, PrimExprs others);
  /// `shape` without `axes`, and with extents of 1 at the `axes` of the result. Both take what `axes_of` gives.
  PrimExprs without(const PrimExprs& shape, const PrimExprs& axes);
  PrimExprs with_ones(const PrimExprs& shape, const PrimExprs& axes);
  /// `tensor`, checked at run time to have that shape.
  Expr cast(const Expr& tensor, const PrimExprs& shape);
  /// Fails at run time unless `actual` is `expected`.
  void require_equal(const PrimExpr& actual, const PrimExpr& expected);

  /// What `arm(true)` gives if `condition` holds, and otherwise what `arm(false)` gives. Only one of them is built if
  /// the condition is known now. An `Error` in one of two arms is raised when that arm runs.
  Exprs branch(const Expr& condition, FunctionRef<Exprs(bool)> arm);
  Exprs branch(const PrimExpr& condition, FunctionRef<Exprs(bool)> arm);
  /// What `body` gives for `values`, of which some may be null. Where branches left a value with several possible
  /// ranks, or a computed shape with several lengths, `body` is built for each, and run time chooses.
  Exprs in_each_case(const Exprs& values, FunctionRef<Exprs(const Exprs&)> body);
  /// `tensor` with that rank, if it is one of several that it may have. That is checked at run time.
  Expr with_rank(const Expr& tensor, int rank);
  /// A local function that gives the tuple of what `body` gives, and may use all that is defined so far.
  Function function(const Vars& params, FunctionRef<Exprs()> body);
  void bind(const Var& name, const Function& function) { builder_.append({name, function, {}, builder_.span()}); }
  /// Whether every symbol of `extent` is defined here.
  bool can_use(const PrimExpr& extent) const;
  /// A tensor type, with a new symbol for each extent that `form` leaves open.
  Type instantiate(const Form& form);

  /// What tells one use of random numbers from every other.
  struct Draw {
    /// What `builtin.random_state` gave. The function calls that once, at its start, so that the rest stays pure.
    Var state;
    int64_t number = 0;
    /// The index of each loop around the use.
    PrimExprs steps;
  };
  Draw next_draw();
  /// Makes that state the last parameter, if there has been a draw. Returns whether there has.
  bool take_random_state();
  /// Calls `build`, for what is part of step `index` of a loop.
  void in_step(const PrimExpr& index, FunctionRef<void()> build);

  /// The function as `main`, without the bindings that nothing needs, and the kernels that it calls.
  Module finish(const Exprs& results, Attrs attrs);

 private:
  /// One of the things that a tensor may turn out to be.
  struct Case {
    Form form;
    std::optional<PrimExprs> elements;
  };

  /// The rank of a tensor, for each rank of the one that it was computed from.
  struct Origin {
    Expr tensor;
    std::unordered_map<int, int> ranks;
  };

  /// A branch: its sequence, and the fields of the tuple that this gives.
  struct Arm {
    Expr sequence;
    Exprs results;
  };

  /// What holds only to the end of a branch or a function.
  struct Knowledge {
    std::vector<std::pair<PrimExpr, PrimVar>> names;
    /// For each tensor of which only one case can have come this far, the tensor in that form.
    std::unordered_map<Expr, Expr> settled;
  };

  Exprs fields_of(const Var& tuple);
  /// The sequence that gives the tuple of what `body` gives.
  Expr nested(const Vars& params, FunctionRef<Exprs()> body);

  // branches.cpp
  Exprs emit_if(const Expr& condition, FunctionRef<Exprs(bool)> arm);
  Arm build_arm(FunctionRef<Exprs()> body);
  /// Something of the form of `value` that raises `error` when it is computed.
  Expr failing_like(const Expr& value, const Error& error);
  /// Packs each sequence of `arm` whose length may not be that of the one in `other`.
  void pack_unequal_sequences(Arm& arm, const Arm& other);
  /// `value`, which is `first` or `second`, with what both have in common.
  Expr either(const Expr& value, const Expr& first, const Expr& second);
  /// In terms of what is defined here.
  std::vector<Case> cases_of(const Expr& tensor) const;
  Expr in_case(const Expr& tensor, const Case& which);
  PrimExpr is_in_case(const Expr& tensor, const Case& which);

  PrimExprs named_above(uint32_t largest, const PrimExprs& extents);
  /// The same symbol for the same expression. The caller defines or checks it with a cast.
  PrimVar name_for(const PrimExpr& extent);
  /// `value`, which `call` gave, with a shape if it had none, and with a name for each extent that is unwieldy.
  Expr with_shape(const Expr& value, const CallNode& call);
  Expr follow(const Expr& value, std::optional<PrimExprs> elements);
  /// Whether one of `a` and `b` is 1 only if the other is, so that they broadcast only if they are equal.
  bool must_be_equal(const PrimExpr& a, const PrimExpr& b);
  /// `tensor` broadcast to a shape of its rank.
  Expr stretched(const Expr& tensor, const PrimExprs& shape);

  Vars params_;
  Exprs state_;
  Builder builder_;
  Analyzer analyzer_;
  std::string name_;
  std::unordered_map<Expr, PrimExprs> elements_;
  /// Of the tensors that have more than one.
  std::unordered_map<Expr, std::vector<Case>> cases_;
  /// With these, tensors that have one origin are in the same case, and not in every combination.
  std::unordered_map<Expr, Origin> origins_;
  Knowledge known_;
  Draw draw_;
};

}  // namespace relaxc::frontend
