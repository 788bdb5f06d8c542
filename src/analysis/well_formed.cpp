#include "analysis/well_formed.h"

#include <unordered_map>

#include "analysis/codes.h"
#include "analysis/effects.h"
#include "analysis/well_formed_tir.h"
#include "ir/lattice.h"
#include "ir/type_context.h"
#include "support/containers.h"

namespace relaxc {
namespace {

constexpr int kMaxNesting = 512;

/// Whether `type` has all its parts and a depth that can be recursed on.
bool is_complete(const Type& type, int depth = 0) {
  if (!type || depth > kMaxNesting) return false;
  const auto all_complete = [&](const Types& types) {
    return std::ranges::all_of(types, [&](const Type& part) { return is_complete(part, depth + 1); });
  };
  if (const auto* tuple = type->as<TupleType>()) return all_complete(tuple->fields);
  if (const auto* distributed = type->as<DTensorType>()) return distributed->tensor && distributed->mesh;
  const auto* func = type->as<FuncType>();
  return !func || (is_complete(func->result, depth + 1) && (!func->params || all_complete(*func->params)));
}

class Checker {
 public:
  Checker(const Module* module, bool check_types) : module_(module), check_types_(check_types) {}

  void check_global(const std::string& name, const Expr& function) {
    if (!present(function)) return;
    span_ = &function->span;
    if (!function->is<FunctionNode>() && !function->is<PrimFuncNode>() && !function->is<ExternFuncNode>()) {
      return report(Error(codes::kInvalidGlobal, *span_, "the global `{}` is not a function", name));
    }
    const AttrValue& symbol = attrs_of(function)[attr::kGlobalSymbol];
    if (function->is<FunctionNode>() && !symbol.is_none() &&
        !(symbol.as<std::string>() && *symbol.as<std::string>() == name)) {
      report(Error(codes::kGlobalSymbolMismatch, *span_, "`{}` has the global_symbol {}, which is not its name", name,
                   symbol));
    }
    ++global_;
    check_root(function);
  }

  void check_root(const Expr& expr) {
    if (!present(expr)) return;
    span_ = &expr->span;
    if (const auto* kernel = expr->as<PrimFuncNode>()) return check_prim_func(*kernel, found_);
    expr->is<SeqNode>() ? check_body(expr, State::kOutOfScope) : check(expr);
  }

  std::vector<Diagnostic> take() { return std::move(found_); }

 private:
  enum class State : uint8_t { kLive, kOutOfScope, kAfterBranch, kAfterDataflow, kReported };

  /// Of a variable or a symbol.
  struct Definition {
    State state = State::kLive;
    bool is_param = false;
    bool is_dataflow = false;
    /// The global function that it is in, and how many functions are open around it.
    int global = 0;
    int level = 0;
  };

  /// What is allowed where the checker stands.
  struct Place {
    const FunctionNode* function = nullptr;
    /// The variable that the function is bound to.
    const VarNode* self = nullptr;
    bool in_dataflow = false;
    int level = 0;
  };

  void report(const Error& error) { append(found_, error.diagnostics()); }

  template <class Node>
  bool present(const Node& node) {
    if (!node) report(Error(codes::kIncompleteNode, *span_, "an expression or a type lacks one of its parts"));
    return bool(node);
  }

  /// Variables are shared by their uses, so they do not tell where a use is.
  const Span& span_of(const Expr& expr) const { return expr->is<VarNode>() ? *span_ : expr->span.or_else(*span_); }

  /// Ends what was defined since `live_` had the size `mark`.
  void close_scope(size_t mark, State state) {
    for (; live_.size() > mark; live_.pop_back()) {
      if (live_.back()->state == State::kLive) live_.back()->state = state;
    }
  }

  void define(const Var& var, bool is_param) {
    const auto [entry, is_new] = definitions_.try_emplace(var.get());
    Definition& definition = entry->second;
    if (!is_new && definition.state != State::kReported) {
      const bool is_shared = is_param && definition.is_param && definition.state != State::kLive;
      report(is_shared ? Error(codes::kSharedParameter, *span_, "`{}` is a parameter of two functions", var->name)
                       : Error(codes::kRedefinedVariable, *span_, "`{}` is defined more than once", var->name));
    }
    if (var->is_dataflow && !place_.in_dataflow) {
      report(Error(codes::kDataflowScope, *span_, "the dataflow variable `{}` is defined outside a dataflow block",
                   var->name));
    }
    definition = {State::kLive, is_param, var->is_dataflow, global_, place_.level};
    live_.push_back(&definition);
  }

  void use(const VarNode& var) {
    Definition& definition = definitions_.try_emplace(&var, Definition{State::kOutOfScope}).first->second;
    const bool is_captured = var.is_dataflow && definition.level != place_.level && &var != place_.self;
    if (definition.state == State::kReported || (definition.state == State::kLive && !is_captured)) return;
    if (definition.state == State::kAfterBranch) {
      report(Error(codes::kBranchScope, *span_, "`{}` is defined in a branch, and used after it", var.name));
    } else if (definition.state == State::kOutOfScope) {
      report(Error(codes::kUndefinedVariable, *span_, "`{}` is used where it is not defined", var.name));
    } else {
      report(Error(codes::kDataflowScope, *span_, "`{}` is used outside its dataflow block", var.name)
                 .help("list it in `R.output`"));
    }
    definition.state = State::kReported;
  }

  /// A function type's own symbols may be those of any function.
  void define_symbols(const Type& type, bool in_function_type = false) {
    if (!is_complete(type)) return;
    for (const PrimVar& symbol : definable_symbols(type)) {
      const auto [entry, is_new] = definitions_.try_emplace(symbol.get());
      Definition& definition = entry->second;
      if (!is_new && definition.state == State::kLive) continue;
      if (!in_function_type && definition.global != 0 && definition.global != global_) {
        report(Error(codes::kSharedSymbol, *span_, "the symbolic variable `{}` belongs to two functions", symbol));
      }
      if (!in_function_type) definition.global = global_;
      definition.state = State::kLive;
      live_.push_back(&definition);
    }
  }

  void use_symbols(const PrimExpr& expr) {
    if (!present(expr) || expr->kind == PrimKind::kConst) return;
    PrimExprs symbols;
    collect_vars(expr, symbols);
    for (const PrimVar& symbol : symbols) {
      Definition& definition = definitions_.try_emplace(symbol.get(), Definition{State::kOutOfScope}).first->second;
      if (definition.state == State::kLive) continue;
      const State state = std::exchange(definition.state, State::kReported);
      if (state == State::kAfterBranch) {
        report(Error(codes::kBranchScope, *span_, "`{}` is defined in a branch, and used after it", symbol));
      } else if (state != State::kReported) {
        report(Error(codes::kUndefinedSymbol, *span_, "the symbolic variable `{}` has no value here", symbol)
                   .help("it gets one by standing alone as an extent in the type of a parameter or of `R.match_cast`"));
      }
    }
  }

  void check_extents(const PrimExprs& extents) {
    for (const PrimExpr& extent : extents) {
      use_symbols(extent);
      if (!extent || (extent->dtype.is_integer() && !extent->dtype.is_vector())) continue;
      report(Error(codes::kInvalidExtent, *span_, "the extent `{}` is {}, not an integer", extent, extent->dtype));
    }
  }

  void check(const Type& type) {
    if (type && present(is_complete(type))) check_parts(type);
  }

  void check_parts(const Type& type) {
    if (const auto* prim = type->as<PrimType>(); prim && prim->value) use_symbols(prim->value);
    if (const auto* shape = type->as<ShapeType>(); shape && shape->extents) check_extents(*shape->extents);
    if (const auto* distributed = type->as<DTensorType>()) check_parts(distributed->tensor);
    if (const auto* tensor = type->as<TensorType>()) {
      if (tensor->shape) check_extents(*tensor->shape);
      if (tensor->shape_var) use(*tensor->shape_var);
    }
    if (const auto* tuple = type->as<TupleType>()) {
      for (const Type& field : tuple->fields) check_parts(field);
    }
    if (const auto* func = type->as<FuncType>()) {
      const size_t mark = live_.size();
      const Types params = func->params.value_or(Types());
      for (const Type& param : params) define_symbols(param, true);
      // A shape variable in a function's type may be one of its parameters, which the type does not list.
      const auto check_extents_in = [&](const Type& part) {
        for_each_extent(part, [&](const PrimExpr& extent) { use_symbols(extent); });
      };
      if (!from_global_) std::ranges::for_each(concatenated(params, {func->result}), check_extents_in);
      close_scope(mark, State::kOutOfScope);
    }
  }

  void check_operand(const Expr& expr, std::string_view role) {
    if (!present(expr)) return;
    if (expr->kind > ExprKind::kTuple && !expr->is<SeqNode>() && !expr->is<PrimFuncNode>()) {
      report(Error(codes::kNotNormalForm, span_of(expr), "{} is {}, so it must be bound to a variable first",
                   describe_safely(expr), role));
    }
    check(expr);
  }

  static std::string describe_safely(const Expr& expr) {
    const auto* call = expr->as<CallNode>();
    return call && (!call->callee || call->callee->is<CallNode>()) ? "the call" : describe(expr);
  }

  void check(const Expr& expr) {
    if (nesting_ >= kMaxNesting) {
      return report(Error(codes::kLimit, *span_, "expressions are nested more than {} levels deep", kMaxNesting));
    }
    // With types checked, a variable that has none is reported once, where it is defined.
    if (!expr->type && !expr->is<OpNode>() && !(check_types_ && expr->is<VarNode>())) {
      report(Error(codes::kMissingType, span_of(expr), "{} has no type", describe_safely(expr)));
    }
    ++nesting_;
    check_node(expr);
    --nesting_;
  }

  void check_node(const Expr& expr) {
    switch (expr->kind) {
      case ExprKind::kVar: return use(expr->to<VarNode>());
      case ExprKind::kGlobal: return check_reference(expr);
      case ExprKind::kShape: return check_extents(expr->to<ShapeNode>().extents);
      case ExprKind::kPrimValue: return use_symbols(expr->to<PrimValueNode>().value);
      case ExprKind::kTupleItem: return check_operand(expr->to<TupleItemNode>().tuple, "indexed");
      case ExprKind::kCall: return check_call(expr->to<CallNode>());
      case ExprKind::kIf: return check_branch(expr->to<IfNode>());
      case ExprKind::kFunction: return check_function(expr->to<FunctionNode>(), nullptr);
      case ExprKind::kTuple:
        for (const Expr& field : expr->to<TupleNode>().fields) check_operand(field, "a field of a tuple");
        return;
      case ExprKind::kSeq:
        report(Error(codes::kMisplacedSequence, span_of(expr), "a sequence can only be a function's body or a branch"));
        return check_body(expr, State::kOutOfScope);
      case ExprKind::kPrimFunc:
        return report(Error(codes::kInlinePrimFunc, span_of(expr), "a PrimFunc must be a global of the module"));
      default: return;
    }
  }

  void check_reference(const Expr& global) {
    const std::string& name = global->to<GlobalNode>().name;
    if (module_ && !module_->find(name)) {
      report(Error(codes::kUndefinedGlobal, span_of(global), "the module has no function `{}`", name)
                 .suggest(name, module_->names()));
    }
    if (global->type && !global->type->is<FuncType>()) {
      report(Error(codes::kInvalidGlobal, span_of(global), "the global `{}` does not have a function's type", name));
    }
  }

  void check_call(const CallNode& call) {
    const size_t faults = found_.size();
    check_operand(call.callee, "called");
    for (const Expr& arg : call.args) check_operand(arg, "an argument");
    for (const Type& type : call.type_args) {
      if (present(type)) check(type);
    }
    const bool calls_kernel =
        call.callee && (call.is_op("call_tir") || call.is_op("call_tir_inplace")) && !call.args.empty() && call.args[0];
    if (calls_kernel && module_ && module_->resolve<FunctionNode>(call.args[0])) {
      report(Error(codes::kTypeMismatch, call.span.or_else(*span_), "{} needs a PrimFunc, but {} is a Relax function",
                   call.op()->name, describe(call.args[0]))
                 .help("call it directly"));
    }
    if (!call.callee || !check_types_) return;
    const Span& span = call.span.or_else(*span_);
    const bool knows_callee = call.op() || (call.callee->type && call.callee->type->is<FuncType>());
    if (knows_callee && effect_of(call) == Effect::kImpure) check_impure_call(call, span);
    const auto is_typed = [](const Expr& operand) { return is_complete(operand->type); };
    if (found_.size() > faults || !std::ranges::all_of(call.args, is_typed)) return;
    if (!call.op() && !is_typed(call.callee)) return;
    try {
      check_inference(call, span);
    } catch (Error& error) {
      report(error.locate(span));
    }
  }

  void check_impure_call(const CallNode& call, const Span& span) {
    const std::string callee = describe_safely(call.callee);
    const FunctionNode* function = place_.function;
    if (place_.in_dataflow) {
      report(Error(codes::kImpureInDataflow, span, "{} is impure, so it cannot be called in a dataflow block", callee));
    } else if (function && function->pure && !function->attrs.flag(attr::kForcePure)) {
      Error error(codes::kImpureCall, span, "{} is impure, but is called by a pure function", callee);
      if (function->span.line != 0) error.note(function->span, "this function is pure");
      report(error.help("declare it with `@R.function(pure=False)`"));
    }
  }

  void check_inference(const CallNode& call, const Span& span) {
    if (const OpDef* op = call.op(); op && op->canonical) {
      TypeContext context(call);
      if (op->canonical(context)) {
        throw Error(codes::kNonCanonicalCall, span, "this call of {} is not in its canonical form", op->name)
            .help("the pass `Normalize` rewrites it");
      }
    }
    const Type inferred = infer_call_type(call);
    Analyzer analyzer;
    if (!is_complete(call.type) || base_check(inferred, call.type, analyzer) != BaseCheck::kContradiction) return;
    // A vaguer annotation is no contradiction, although the check above is not symmetric about purity.
    if (is_base_of(call.type, inferred)) return;
    throw Error(codes::kWrongAnnotation, span, "{} is annotated as {}, but gives {}", describe(&call), call.type,
                inferred);
  }

  void check_branch(const IfNode& branch) {
    if (place_.in_dataflow) {
      report(Error(codes::kBranchInDataflow, branch.span.or_else(*span_), "a dataflow block cannot hold an `if`"));
    }
    check_operand(branch.condition, "a condition");
    check_body(branch.then_branch, State::kAfterBranch);
    check_body(branch.else_branch, State::kAfterBranch);
  }

  void check_function(const FunctionNode& function, const VarNode* self) {
    const Span* outer_span = std::exchange(span_, &function.span.or_else(*span_));
    const Place outer = std::exchange(place_, Place{&function, self, false, place_.level + 1});
    const size_t mark = live_.size();
    if (!function.pure && function.attrs.flag(attr::kForcePure)) {
      report(Error(codes::kForcePureOnImpure, *span_, "`relax.force_pure` is set on a function declared impure"));
    }
    for (const Var& param : function.params) {
      if (!present(param)) continue;
      define(param, true);
      define_symbols(param->type);
    }
    const Span* signature = span_;
    for (const Var& param : function.params) {
      if (!param) continue;
      span_ = &param->span.or_else(*signature);
      check_type_of(*param);
    }
    span_ = signature;
    if (!function.result_type) report(Error(codes::kMissingResultType, *span_, "the function has no result type"));
    if (check_types_) check(function.result_type);
    check_body(function.body, State::kOutOfScope);
    close_scope(mark, State::kOutOfScope);
    place_ = outer;
    span_ = outer_span;
  }

  void check_type_of(const VarNode& var) {
    if (!check_types_) return;
    if (!var.type) report(Error(codes::kMissingType, *span_, "`{}` has no type", var.name));
    check(var.type);
  }

  /// What the body defines is left in the state `after`.
  void check_body(const Expr& body, State after) {
    if (!present(body)) return;
    const auto* sequence = body->as<SeqNode>();
    if (!sequence) {
      report(Error(codes::kMisplacedSequence, span_of(body), "a function's body or a branch must be a sequence"));
      return check(body);
    }
    const Span* outer = span_;
    const size_t mark = live_.size();
    for (const BindingBlock& block : sequence->blocks) {
      const size_t block_mark = live_.size();
      const bool was_in_dataflow = std::exchange(place_.in_dataflow, place_.in_dataflow || block.is_dataflow);
      for (const Binding& binding : block.bindings) {
        span_ = &binding.span.or_else(*outer);
        if (present(binding.var) && present(binding.value)) check_binding(binding);
      }
      place_.in_dataflow = was_in_dataflow;
      for (size_t i = block_mark; block.is_dataflow && i < live_.size(); ++i) {
        if (live_[i]->is_dataflow && live_[i]->state == State::kLive) live_[i]->state = State::kAfterDataflow;
      }
    }
    span_ = &body->span.or_else(*outer);
    check_operand(sequence->result, "a result");
    close_scope(mark, after);
    span_ = outer;
  }

  void check_binding(const Binding& binding) {
    const auto* function = binding.value->as<FunctionNode>();
    if (function && nesting_ < kMaxNesting) {
      define(binding.var, false);
      ++nesting_;
      check_function(*function, binding.var.get());
      --nesting_;
    } else {
      check(binding.value);
      define(binding.var, false);
    }
    define_symbols(binding.cast);
    check(binding.cast);
    from_global_ = binding.value->is<GlobalNode>();
    check_type_of(*binding.var);
    from_global_ = false;
    const Type& declared = binding.var->type;
    const Type& actual = binding.cast ? binding.cast : binding.value->type;
    if (!check_types_ || declared == actual || !is_complete(declared) || !is_complete(actual)) return;
    if (is_base_of(declared, actual)) return;
    report(Error(codes::kBindingType, *span_, "`{}` is {}, but its value is {}", binding.var->name, declared, actual));
  }

  /// Null if globals are taken on trust.
  const Module* module_;
  bool check_types_;
  std::vector<Diagnostic> found_;
  const Span nowhere_;
  const Span* span_ = &nowhere_;
  std::unordered_map<const Object*, Definition> definitions_;
  std::vector<Definition*> live_;
  Place place_;
  /// Whether the type being checked is a global's, which is checked where the global is defined.
  bool from_global_ = false;
  int global_ = 1;
  int nesting_ = 0;
};

}  // namespace

std::vector<Diagnostic> check_well_formed(const Module& module, bool check_types) {
  Checker checker(&module, check_types);
  for (const auto& [name, function] : module.functions) checker.check_global(name, function);
  return checker.take();
}

std::vector<Diagnostic> check_well_formed(const Expr& expr, bool check_types) {
  Checker checker(nullptr, check_types);
  checker.check_root(expr);
  return checker.take();
}

}  // namespace relaxc
