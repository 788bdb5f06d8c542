#include "ir/equal.h"
#include "ir/global_info.h"
#include "ir/op.h"
#include "ir/traverse.h"
#include "ops/user_ops.h"
#include "script/codes.h"
#include "script/print/printer.h"
#include "script/spelling.h"
#include "script/syntax/literal.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

using Kind = Param::Kind;

/// `type` without the values of its scalars, which the current dialect cannot state.
Type without_values(const Type& type) {
  if (const auto* prim = type->as<PrimType>(); prim && prim->value) return prim_type(prim->dtype);
  const auto* tuple = type->as<TupleType>();
  if (!tuple) return type;
  Types fields = mapped(tuple->fields, without_values);
  return fields == tuple->fields ? type : tuple_type(std::move(fields));
}

/// The type that the parser gives to a value that is not a call.
Type type_when_read(const Expr& value) {
  const auto* item = value->as<TupleItemNode>();
  const TupleType* tuple = item && item->tuple->type ? item->tuple->type->as<TupleType>() : nullptr;
  return tuple && static_cast<size_t>(item->index) < tuple->fields.size() ? tuple->fields[item->index] : value->type;
}

/// `R.hint_on_device` takes a run-time device, which is named after the hardware and not after the target.
std::string runtime_device(std::string name) {
  if (name.starts_with("cpu")) return string_literal(name);
  return "R.device(" + string_literal(name.starts_with("llvm") ? name.replace(0, 4, "cpu") : name) + ")";
}

/// Whether `expr` is an extern function of the type that its name alone gives.
bool is_plain_extern(const Expr& expr) {
  const auto* function = expr->as<ExternFuncNode>();
  return function && (!expr->type || structural_equal(expr->type, make_extern_func(function->symbol)->type));
}

class RelaxPrinter : public Printer {
 public:
  RelaxPrinter(Document& document, int depth) : Printer(document, kInt64), body_(depth + 1) {}

  void print(const std::string& global, const FunctionNode& function, Writer& out) {
    walk(function.body, [&](const Expr& expr) {
      if (expr->is<VarNode>() && (!expr->type || is_void(expr->type))) used_voids_.insert(expr.get());
    });
    if (document_.members.empty()) define(&function, document_.member(global));
    in_signature_ = true;
    const std::string header = signature(document_.member(global), function, function.result_type);
    in_signature_ = false;
    const PrimExprs quoted = std::exchange(undeclared_, {});
    mentioned_.clear();
    const Attrs stated = stated_attrs(function.attrs, global);
    if (!stated.empty()) body_.line("R.func_attr(" + attrs(stated) + ")");
    print_body(function.body);

    out.line(decorator(function, !function.attrs.contains(attr::kGlobalSymbol)));
    out.suite(header, [&] {
      for (const PrimVar& symbol : quoted) {
        if (mentioned_.contains(symbol)) declare({symbol}, out);
      }
      declare(undeclared_, out);
      if (uses_globals_) out.line("cls = Module");
      out.append(body_);
    });
  }

 private:
  static std::string decorator(const FunctionNode& function, bool is_private) {
    std::vector<std::string_view> options;
    if (!function.pure) options.emplace_back("pure=False");
    if (is_private) options.emplace_back("private=True");
    return options.empty() ? "@R.function" : strf("@R.function({})", join(options));
  }

  std::string signature(const std::string& name, const FunctionNode& function, const Type& result) {
    std::vector<std::string> params =
        mapped(function.params, [&](const Var& param) { return define(param.get(), param->name); });
    // In the current dialect, a scalar parameter is its own symbol, unless an earlier parameter uses that.
    std::vector<bool> is_symbol(params.size());
    PrimExprs earlier;
    for (size_t i = 0; i < params.size() && document_.is_current(); ++i) {
      const PrimType* prim = function.params[i]->type ? function.params[i]->type->as<PrimType>() : nullptr;
      is_symbol[i] = prim && prim->value.is_var() && !is_named(prim->value.get()) && !contains(earlier, prim->value);
      if (is_symbol[i]) alias(prim->value.get(), params[i]);
      for_each_extent(function.params[i]->type, [&](const PrimExpr& extent) { collect_vars(extent, earlier); });
    }
    for (size_t i = 0; i < params.size(); ++i) {
      const Type& param = function.params[i]->type;
      if (param) params[i] += ": " + (is_symbol[i] ? strf("T.{}", param->to<PrimType>().dtype) : type(param));
    }
    const std::string head = strf("def {}({})", name, join(params));
    if (!result) return head;
    // A loose annotation is tightened again when it is read.
    const bool may_loosen = document_.is_current() && structural_equal(result, function.body->type);
    return head + " -> " + type(may_loosen ? without_values(result) : result);
  }

  std::string extent(const PrimExpr& expr) {
    return in_signature_ && expr->kind != PrimKind::kConst ? string_literal(scalar(expr)) : scalar(expr);
  }

  std::vector<std::string> extents(const PrimExprs& exprs) {
    return mapped(exprs, [&](const PrimExpr& expr) { return extent(expr); });
  }

  std::vector<std::string> types(const Types& items) {
    return mapped(items, [&](const Type& item) { return type(item); });
  }

  std::string info(const GlobalInfo& info) {
    const std::string name = global_info_name(document_.module, info);
    return name.empty() ? global_info(info) : string_literal(name);
  }

  std::vector<std::string> tensor_parts(const TensorType& tensor) {
    std::vector<std::string> parts;
    if (tensor.shape) parts.push_back(tuple_text(extents(*tensor.shape)));
    if (tensor.shape_var) parts.push_back(leaf(tensor.shape_var));
    const bool has_shape = !parts.empty();
    if (!tensor.dtype.is_void()) parts.push_back((has_shape ? "" : "dtype=") + dtype_literal(tensor.dtype));
    if (!has_shape && tensor.rank != kUnknownRank) parts.push_back(strf("ndim={}", tensor.rank));
    if (tensor.device) parts.push_back("vdevice=" + info(tensor.device));
    return parts;
  }

  std::vector<std::string> callable_parts(const FuncType& func) {
    std::vector<std::string> parts;
    if (func.params) parts.push_back(tuple_text(types(*func.params)));
    if (func.params || !func.result->is<ObjectType>()) parts.push_back((func.params ? "" : "ret=") + type(func.result));
    if (func.pure != func.params.has_value()) parts.emplace_back(func.pure ? "purity=True" : "purity=False");
    if (func.derivation == FuncType::Derivation::kNone) return parts;
    const bool by_args = func.derivation == FuncType::Derivation::kTypeArgs;
    parts.push_back(strf("derive_func=\"tvm.relax.{}.infer_{}\"", document_.is_current() ? "type" : "struct_info",
                         by_args ? "by_" + std::string(keyword_in(document_.options.dialect, "sinfo_args")) : "empty"));
    return parts;
  }

  std::string type(const Type& type) {
    const auto call = [](std::string name, const std::vector<std::string>& parts) {
      return parts.empty() ? name : name + "(" + join(parts) + ")";
    };
    switch (type->kind) {
      case TypeKind::kObject: return document_.is_current() ? "R.Any" : "R.Object";
      case TypeKind::kTensor: return call("R.Tensor", tensor_parts(type->to<TensorType>()));
      case TypeKind::kTuple: return call("R.Tuple", types(type->to<TupleType>().fields));
      case TypeKind::kFunc: return call("R.Callable", callable_parts(type->to<FuncType>()));
      case TypeKind::kPrim: {
        const auto& prim = type->to<PrimType>();
        if (!prim.value) return call("R.Prim", {dtype_literal(prim.dtype)});
        return call(document_.is_current() ? "X.Prim" : "R.Prim",
                    {dtype_literal(prim.dtype), "value=" + extent(prim.value)});
      }
      case TypeKind::kShape: {
        const auto& shape = type->to<ShapeType>();
        if (shape.extents)
          return strf("R.Shape([{}]{})", join(extents(*shape.extents)), shape.rank == 0 ? ", ndim=0" : "");
        return shape.rank == kUnknownRank ? "R.Shape" : strf("R.Shape(ndim={})", shape.rank);
      }
      case TypeKind::kDTensor: {
        const auto& placed = type->to<DTensorType>();
        return call(document_.is_current() ? "R.dist.DTensor" : "R.DTensor",
                    concatenated(tensor_parts(*placed.tensor), {"device_mesh=" + info(placed.mesh),
                                                                "placement=" + string_literal(placed.placement)}));
      }
    }
    RELAXC_UNREACHABLE();
  }

  std::vector<std::string> leaves(const Exprs& exprs) {
    return mapped(exprs, [&](const Expr& expr) { return operand(expr); });
  }

  /// For the places where a Python tuple would not be taken as a Relax one.
  std::string operand(const Expr& expr) {
    const auto* tuple = expr->as<TupleNode>();
    return tuple ? "R.tuple(" + join(leaves(tuple->fields)) + ")" : leaf(expr);
  }

  /// Also prints nested calls, which only IR built by hand has.
  std::string leaf(const Expr& expr) {
    switch (expr->kind) {
      case ExprKind::kVar: return name_of(expr.get(), expr->to<VarNode>().name);
      case ExprKind::kGlobal: uses_globals_ = true; return "cls." + document_.member(expr->to<GlobalNode>().name);
      case ExprKind::kShape: return "R.shape([" + join(extents(expr->to<ShapeNode>().extents)) + "])";
      case ExprKind::kPrimValue: return "R.prim_value(" + scalar(expr->to<PrimValueNode>().value) + ")";
      case ExprKind::kString: return "R.str(" + string_literal(expr->to<StringNode>().value) + ")";
      case ExprKind::kDType: return "R.dtype(" + dtype_literal(expr->to<DTypeNode>().value) + ")";
      case ExprKind::kExternFunc:
        return strf("R.ExternFunc({}{})", string_literal(expr->to<ExternFuncNode>().symbol),
                    is_plain_extern(expr) ? "" : ", " + type(expr->type));
      case ExprKind::kOp: return operator_name(*expr->to<OpNode>().def);
      case ExprKind::kCall: return call(expr->to<CallNode>());
      case ExprKind::kTuple: {
        const Exprs& fields = expr->to<TupleNode>().fields;
        return fields.empty() ? "R.tuple()" : tuple_text(leaves(fields));
      }
      case ExprKind::kTupleItem: {
        const auto& item = expr->to<TupleItemNode>();
        return strf("{}[{}]", operand(item.tuple), item.index);
      }
      case ExprKind::kConstant: {
        std::string text = constant(expr->to<ConstantNode>().value);
        if (!expr->type->is<DTensorType>() || !text.starts_with("R.const")) return text;
        return strf("R.dist.const({}, {})", text.substr(8, text.rfind(", ") - 8), type(expr->type));
      }
      default: {
        // Python has no expression for it, so it is shown bound to a name first.
        const std::string name = define(expr.get(), "nested");
        print_binding(name, {make_var(name, expr->type), expr});
        return name;
      }
    }
  }

  std::string input(const Expr& arg, Kind kind) {
    if (kind == Kind::kExtern && is_plain_extern(arg)) return string_literal(arg->to<ExternFuncNode>().symbol);
    return kind == Kind::kShape ? operand(arg) : leaf(arg);
  }

  std::string type_arguments(std::string_view keyword, const Types& given, Kind kind) {
    const auto* several = kind == Kind::kOutType && given.size() == 1 ? given[0]->as<TupleType>() : nullptr;
    const Types& items = several && several->fields.size() > 1 ? several->fields : given;
    const std::string text = join(types(items));
    return strf("{}={}", keyword_in(document_.options.dialect, keyword), items.size() == 1 ? text : "[" + text + "]");
  }

  std::string operator_name(const OpDef& op) {
    return is_user_op(op) ? strf("X.op({})", attr(std::string(op.name))) : strf("R.{}", op.name);
  }

  std::string user_call(const CallNode& call) {
    std::vector<std::string> parts = {operator_name(*call.op()), strf("[{}]", join(leaves(call.args)))};
    if (!call.attrs.empty()) parts.push_back("attrs=" + attrs(call.attrs));
    if (!call.type_args.empty()) parts.push_back(strf("sinfo_args=[{}]", join(types(call.type_args))));
    return strf("R.Call({})", join(parts));
  }

  std::string call(const CallNode& call) {
    if (const OpDef* op = call.op()) {
      if (is_user_op(*op)) return user_call(call);
      const bool is_gone = document_.is_current() && op->name.starts_with("inspect.");
      return strf("{}.{}({})", is_gone ? "X" : "R", op->name, join(operator_arguments(call)));
    }
    const bool is_packed = call.callee->is<ExternFuncNode>() || !call.type_args.empty() || !call.attrs.empty();
    const std::string callee = input(call.callee, Kind::kExtern);
    std::vector<std::string> args = leaves(call.args);
    if (!call.type_args.empty()) args.push_back(type_arguments("sinfo_args", call.type_args, Kind::kTypes));
    const bool has_own_type = call.callee->is<ExternFuncNode>() && !is_plain_extern(call.callee);
    if (!is_packed || (has_own_type && call.attrs.empty())) return strf("{}({})", callee, join(args));
    for (const auto& [name, value] : call.attrs) args.push_back(name + "=" + attr(value));
    return strf("R.call_packed({})", join(concatenated({callee}, args)));
  }

  std::vector<std::string> operator_arguments(const CallNode& call) {
    const std::vector<Param>& params = call.op()->params;
    const size_t named_inputs =
        std::ranges::count_if(params, [](const Param& p) { return p.is_input() && p.kind != Kind::kRest; });
    std::vector<std::string> args;
    size_t next = 0;
    bool needs_keyword = false;
    for (const Param& param : params) {
      const std::string keyword = std::string(param.name) + "=";
      if (param.kind == Kind::kRest) {
        for (size_t i = named_inputs; i < call.args.size(); ++i) args.push_back(operand(call.args[next++]));
      } else if (param.is_input()) {
        if (next < call.args.size())
          args.push_back((needs_keyword ? keyword : "") + input(call.args[next++], param.kind));
        continue;
      } else if (!param.is_attr()) {
        if (!call.type_args.empty()) args.push_back(type_arguments(param.name, call.type_args, param.kind));
      } else if (param.name == "rounding_method" && !document_.is_current() && classic_resize_rounds_down(call)) {
        args.push_back(strf("{}\"{}\"", keyword, kAlwaysRound));
      } else if (const AttrValue& value = call.attrs[param.name];
                 !param.fallback || !structural_equal(value, *param.fallback)) {
        const bool is_device = param.name == "dst_vdevice" && call.is_op("hint_on_device") && value.as<std::string>();
        args.push_back(keyword + (is_device ? runtime_device(*value.as<std::string>()) : attr(value)));
      }
      needs_keyword = true;
    }
    for (const auto& [name, value] : call.attrs) {
      if (std::ranges::count(params, name, &Param::name) == 0) args.push_back(name + "=" + attr(value));
    }
    return args;
  }

  /// With its colon, or empty.
  std::string annotation(const Binding& binding) {
    const Type& declared = binding.var->type;
    const Expr& value = binding.value;
    if (!declared) return {};
    if (value->is<CallNode>() && !binding.cast) return ": " + type(declared);
    const Type implied = binding.cast ? binding.cast : type_when_read(value);
    if (implied && !structural_equal(declared, implied)) return ": X.Exact(" + type(declared) + ")";
    const bool helps = !binding.cast && declared->is<TensorType>();
    return helps ? ": " + type(declared) : "";
  }

  void print_binding(const std::string& name, const Binding& binding) {
    const Expr& value = binding.value;
    if (binding.cast) {
      const std::string source = operand(value);
      const std::string target = name + annotation(binding);
      return body_.line(strf("{} = R.match_cast({}, {})", target, source, type(binding.cast)));
    }
    if (const auto* branch = value->as<IfNode>()) {
      body_.suite("if " + leaf(branch->condition), [&] { print_branch(name, branch->then_branch); });
      return body_.suite("else", [&] { print_branch(name, branch->else_branch); });
    }
    if (const auto* function = value->as<FunctionNode>()) return print_local(name, binding.var->type, *function);
    if (const auto* kernel = value->as<PrimFuncNode>()) return print_prim_func(document_, name, *kernel, body_);
    if (value->is<SeqNode>()) return print_branch(name, value);
    const std::string text = leaf(value);
    body_.line(name + annotation(binding) + " = " + text);
  }

  void print_local(const std::string& name, const Type& declared, const FunctionNode& function) {
    // What a function that calls itself was declared to return stays in the type of its variable.
    const FuncType* known = declared ? declared->as<FuncType>() : nullptr;
    body_.line(decorator(function, false));
    body_.suite(signature(name, function, known ? known->result : function.result_type), [&] {
      if (!function.attrs.empty()) body_.line("R.func_attr(" + attrs(function.attrs) + ")");
      print_body(function.body);
    });
  }

  /// `last`, if not null, is printed under the name `last_name`.
  void print_blocks(const SeqNode& sequence, const Binding* last = nullptr, const std::string& last_name = {}) {
    for (const BindingBlock& block : sequence.blocks) {
      std::vector<std::string> outputs;
      const auto print_bindings = [&] {
        for (const Binding& binding : block.bindings) {
          const Var& var = binding.var;
          const bool is_output = block.is_dataflow && !var->is_dataflow;
          if (&binding == last) {
            alias(var.get(), last_name);
          } else if (!is_output && !binding.cast && binding.value->is<CallNode>() && var->type && is_void(var->type) &&
                     !used_voids_.contains(var.get())) {
            body_.line(leaf(binding.value));
            continue;
          }
          const std::string name = name_of(var.get(), var->name == "_" ? "v" : std::string_view(var->name));
          if (is_output) outputs.push_back(name);
          print_binding(name, binding);
        }
        if (block.is_dataflow) body_.line("R.output(" + join(outputs) + ")");
      };
      block.is_dataflow ? body_.suite("with R.dataflow()", print_bindings) : print_bindings();
    }
  }

  void print_body(const Expr& body) {
    const auto* sequence = body->as<SeqNode>();
    if (sequence) print_blocks(*sequence);
    body_.line("return " + leaf(sequence ? sequence->result : body));
  }

  void print_branch(const std::string& name, const Expr& branch) {
    const auto* sequence = branch->as<SeqNode>();
    const BindingBlock* block = sequence && !sequence->blocks.empty() ? &sequence->blocks.back() : nullptr;
    const Binding* last = block && !block->is_dataflow && !block->bindings.empty() ? &block->bindings.back() : nullptr;
    if (last && (last->var != sequence->result || (!last->cast && is_leaf(last->value)))) last = nullptr;
    if (sequence) print_blocks(*sequence, last, name);
    if (!last) body_.line(name + " = " + leaf(sequence ? sequence->result : branch));
  }

  Writer body_;
  std::unordered_set<const Object*> used_voids_;
  bool in_signature_ = false;
  bool uses_globals_ = false;
};

}  // namespace

void print_function(Document& document, const std::string& global, const FunctionNode& function, Writer& out) {
  RelaxPrinter(document, out.depth()).print(global, function, out);
}

}  // namespace relaxc::script
