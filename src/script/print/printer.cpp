#include "script/print/printer.h"

#include <charconv>
#include <cmath>

#include "arith/build.h"
#include "script/spelling.h"
#include "script/syntax/literal.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

using enum PrimKind;

constexpr int64_t kMaxInlineElements = 32;
constexpr size_t kIndentWidth = 4;

/// A Python number that converts to exactly `value`.
std::string number(const Scalar& value) {
  std::string text = to_string(value);
  if (!value.dtype.is_float()) return text;
  if (!std::isfinite(value.real)) return strf("float(\"{}\")", text);
  // Python reads a double: rounding twice can miss, and TVM refuses what lies beyond the dtype's range.
  double read = 0;
  std::from_chars(text.data(), text.data() + text.size(), read);
  const bool is_safe =
      Scalar::of(value.dtype, read).real == value.real && std::abs(read) <= Scalar::highest(value.dtype).real;
  return is_safe ? text : to_string(value.cast(kFloat64));
}

std::string nested_lists(const Tensor& tensor, size_t axis, int64_t& next) {
  if (axis == tensor.shape.size()) return number(tensor.get(next++));
  std::vector<std::string> rows(tensor.shape[axis]);
  for (std::string& row : rows) row = nested_lists(tensor, axis + 1, next);
  return "[" + join(rows) + "]";
}

/// Lists cannot show the extents after an empty axis, nor which NaN a NaN is.
bool fits_inline(const Tensor& tensor) {
  if (tensor.size() > kMaxInlineElements) return false;
  if (tensor.size() == 0) return tensor.shape.size() == 1;
  for (int64_t i = 0; tensor.dtype.is_float() && i < tensor.size(); ++i) {
    if (!std::isnan(tensor.get(i).real)) continue;
    const Tensor plain = Tensor::scalar(Scalar::of(tensor.dtype, std::nan("")));
    if (tensor.bytes.view().substr(i * tensor.dtype.size(), tensor.dtype.size()) != plain.bytes.view()) return false;
  }
  return true;
}

bool is_small_integer(const PrimExpr& expr) {
  return expr->kind == kConst && expr->dtype.is_signed() &&
         expr->value.integer == static_cast<int32_t>(expr->value.integer);
}

/// Whether the operator or the function would build this very node.
bool survives_folding(const PrimExpr& expr) {
  const PrimExprs& operands = expr->operands;
  if (std::ranges::none_of(operands, [](const PrimExpr& operand) { return operand->kind == kConst; })) return true;
  if (is_division(expr->kind) && operands[1].is_int(0)) return false;
  const PrimExpr rebuilt = rebuild(expr, operands);
  return rebuilt->kind == expr->kind && rebuilt->operands == operands;
}

}  // namespace

std::string Document::member(const std::string& global) const {
  const std::string* name = find_in(members, global);
  return name ? *name : as_identifier(global);
}

bool is_reserved(std::string_view name) {
  constexpr std::string_view kReserved[] = {"I", "R", "T", "X", "cls", "Module", "metadata", "range", "float", "_"};
  return contains(kReserved, name);
}

Attrs stated_attrs(const Attrs& attrs, const std::string& global) {
  Attrs result = attrs;
  const auto* symbol = attrs[attr::kGlobalSymbol].as<std::string>();
  if (symbol && *symbol == global) result.erase(attr::kGlobalSymbol);
  return result;
}

void Writer::line(std::string_view text) {
  if (!text.empty()) text_.append(depth_ * kIndentWidth, ' ');
  text_ += text;
  text_ += '\n';
}

void Writer::suite(std::string_view header, FunctionRef<void()> body) {
  line(std::string(header) + ":");
  ++depth_;
  body();
  --depth_;
}

std::string Printer::fresh(std::string_view hint, const std::unordered_set<std::string>& taken) {
  const std::string base = hint.empty() ? "v" : as_identifier(hint);
  std::string name = base;
  while (is_reserved(name) || taken.contains(name)) name = strf("{}_{}", base, ++next_suffix_[base]);
  in_scope_.insert(name);
  ever_used_.insert(name);
  return name;
}

const std::string& Printer::define(const Object* node, std::string_view hint) {
  std::string& name = names_[node] = fresh(hint, in_scope_);
  if (open_scopes_ > 0) scope_stack_.push_back(name);
  return name;
}

const std::string& Printer::name_of(const Object* node, std::string_view hint) {
  const auto [entry, is_new] = names_.try_emplace(node);
  if (is_new) entry->second = fresh(hint, ever_used_);
  return entry->second;
}

const std::string& Printer::name_of(const PrimVar& var) {
  if (!is_named(var.get())) undeclared_.push_back(var);
  mentioned_.insert(var);
  return name_of(var.get(), var->text);
}

void Printer::scoped(FunctionRef<void()> inside) {
  const size_t before = scope_stack_.size();
  ++open_scopes_;
  inside();
  --open_scopes_;
  for (; scope_stack_.size() > before; scope_stack_.pop_back()) in_scope_.erase(scope_stack_.back());
}

void Printer::declare(const PrimExprs& vars, Writer& out) {
  for (const PrimVar& var : vars) out.line(strf("{} = T.{}()", names_.at(var.get()), var->dtype));
}

std::string Printer::typed(const Scalar& value) {
  const bool is_special = value.dtype.is_float() && !std::isfinite(value.real);
  return strf("T.{}({})", value.dtype, is_special ? string_literal(to_string(value)) : number(value));
}

std::string Printer::scalar(const PrimExpr& expr) {
  if (expr->kind != kConst) return prim(expr);
  return expr->dtype == literal_dtype_ ? to_string(expr->value) : typed(expr->value);
}

std::string Printer::prims(const PrimExprs& exprs) {
  return join(mapped(exprs, [&](const PrimExpr& expr) { return prim(expr); }));
}

std::string Printer::indices(const PrimExprs& exprs) { return exprs.empty() ? "()" : prims(exprs); }

std::string Printer::prim(const PrimExpr& expr, int context) {
  const PrimExprs& operands = expr->operands;
  switch (expr->kind) {
    case kConst: return expr->dtype == kInt32 ? to_string(expr->value) : typed(expr->value);
    case kString: return string_literal(expr->text);
    case kVar: return name_of(expr);
    case kLoad: return access(expr);
    case kCall: return opaque_call(expr);
    case kRamp: return strf("T.Ramp({}, {})", prims(operands), expr->dtype.lanes);
    case kBroadcast: return strf("T.Broadcast({}, {})", prims(operands), expr->dtype.lanes);
    case kCast: return strf("T.Cast({}, {})", dtype_literal(expr->dtype), prims(operands));
    case kReinterpret: return strf("T.reinterpret({}, {})", dtype_literal(expr->dtype), prims(operands));
    case kSelect: return "T.Select(" + prims(operands) + ")";
    case kIfThenElse: return "T.if_then_else(" + prims(operands) + ")";
    case kPrefetch: return "X.prefetch(" + prims(operands) + ")";
    case kLet: {
      const std::string binding = name_of(operands[0]) + ": ";
      const std::string value = prim(operands[1]);
      return strf("T.Let({}, where={{{}}})", prim(operands[2]), binding + value);
    }
    case kCheck: {
      const std::string head = prims({operands[0], operands[1]});
      const std::string details = operands.size() > 2 ? ", " + prims({operands.begin() + 2, operands.end()}) : "";
      return strf("X.check({}, {}, {}{})", head, string_literal(expr->code.name), string_literal(expr->text), details);
    }
    default: return operation(expr, context);
  }
}

std::string Printer::operation(const PrimExpr& expr, int context) {
  const PrimOp& op = prim_op(expr->kind);
  const PrimExprs& operands = expr->operands;
  const std::string_view constructor = exact_constructor(op.kind);
  const bool is_plain = survives_folding(expr);
  if (!is_plain && !constructor.empty()) return strf("T.{}({})", constructor, prims(operands));
  if (op.kind == kRound && document_.is_current()) return "X.round_away(" + prims(operands) + ")";
  if (is_unstable(op.kind)) return strf("X.{}({})", op.name, prims(operands));
  // Beside an int64 that is not a constant, a bare literal is promoted to one.
  const auto operand = [&](size_t i, int binding) {
    const bool is_bare = expr->operands[i]->dtype == kInt64 && is_small_integer(operands[i]) &&
                         operands[operands.size() - 1 - i]->kind != kConst;
    return is_bare ? to_string(operands[i]->value) : prim(operands[i], binding);
  };
  const bool is_infix = is_plain && !op.symbol.empty() && (op.kind != kDiv || expr->dtype.is_float());
  if (op.arity == 1 && !is_infix) return strf("T.{}({})", op.name, prims(operands));
  std::string text;
  if (op.arity == 1) {
    text = std::string(op.symbol) + operand(0, op.precedence);
  } else {
    const std::string left = operand(0, is_infix ? op.precedence + (is_comparison(op.kind) ? 1 : 0) : 0);
    const std::string right = operand(1, is_infix ? op.precedence + 1 : 0);
    if (!is_infix) return strf("T.{}({}, {})", op.name, left, right);
    text = left + " " + std::string(op.symbol) + " " + right;
  }
  return op.precedence < context ? "(" + text + ")" : text;
}

std::string Printer::access(const PrimExpr& load) {
  const std::string buffer = name_of(load->buffer.get(), load->buffer->name);
  if (!load->mask()) return buffer + "[" + indices(load->operands) + "]";
  if (document_.is_current())
    return strf("T.masked_load({}, {}, {})", dtype_literal(load->dtype), buffer, prims(load->operands));
  const std::string position = prims(load->indices());
  return strf("{}.vload([{}], predicate={})", buffer, position, prim(load->mask()));
}

std::string Printer::opaque_call(const PrimExpr& call) {
  const PrimExprs& operands = call->operands;
  if (call->text == kCallGlobal && !operands.empty()) {
    return strf("Module.{}({})", document_.member(operands[0]->text), prims({operands.begin() + 1, operands.end()}));
  }
  const std::string dtype = dtype_literal(call->dtype);
  const std::string args = prims(operands);
  const std::string more = args.empty() ? "" : ", " + args;
  if (const auto known = std::ranges::find(intrinsics(), call->text, &Intrinsic::name); known != intrinsics().end()) {
    if (known->result == Intrinsic::Result::kGivenFirst) return strf("T.{}({}{})", call->text, dtype, more);
    const bool follows_operand = known->result == Intrinsic::Result::kOfFirstOperand && !operands.empty();
    if (call->dtype == (follows_operand ? operands[0]->dtype : known->dtype)) return strf("T.{}({})", call->text, args);
  }
  return strf("T.call_intrin({}, {}{})", dtype,
              string_literal(attr_key_in(document_.options.dialect, "tir." + call->text)), more);
}

std::string Printer::index_map(const IndexMap& map) {
  std::string text;
  scoped([&] {
    text = "lambda " + join(mapped(map.inputs, [&](const PrimVar& input) { return define(input.get(), input->text); }));
    text += ": " + tuple_text(mapped(map.outputs, [&](const PrimExpr& output) {
              return output->kind == kConst ? typed(output->value) : prim(output);
            }));
  });
  return text;
}

std::string Printer::attr(const AttrValue& value) {
  if (const auto* flag = value.as<bool>()) return *flag ? "True" : "False";
  if (const auto* integer = value.as<int64_t>()) return std::to_string(*integer);
  if (const auto* real = value.as<double>()) return number(Scalar::of(kFloat64, *real));
  if (const auto* text = value.as<std::string>()) return string_literal(*text);
  if (const auto* dtype = value.as<DType>()) return dtype_literal(*dtype);
  if (const auto* tensor = value.as<Tensor>()) return constant(*tensor);
  if (const auto* entries = value.as<Attrs>()) return attrs(*entries);
  if (const auto* expr = value.as<PrimExpr>()) return (*expr)->kind == kConst ? typed((*expr)->value) : prim(*expr);
  if (const auto* list = value.as<AttrList>())
    return "[" + join(mapped(*list, [&](const AttrValue& item) { return attr(item); })) + "]";
  const auto* map = value.as<Ref<IndexMap>>();
  if (!map) return "None";
  std::string text = "T.index_map(" + index_map(**map);
  if ((*map)->inverse) text += ", inverse_index_map=" + index_map(*(*map)->inverse);
  if (!(*map)->inputs.empty() && (*map)->inputs[0]->dtype != kInt64)
    text += ", index_dtype=" + dtype_literal((*map)->inputs[0]->dtype);
  return text + ")";
}

std::string Printer::attrs(const Attrs& attrs) {
  const auto entry = [&](const Attrs::Entry& each) {
    const auto& [key, value] = each;
    const bool is_target = key == "target" && value.as<Attrs>() && (*value.as<Attrs>())["kind"].as<std::string>();
    return string_literal(attr_key_in(document_.options.dialect, key)) + ": " +
           (is_target ? "T.target(" + attr(value) + ")" : attr(value));
  };
  return "{" + join(mapped(std::span(attrs.begin(), attrs.end()), entry)) + "}";
}

std::string Printer::constant(const Tensor& tensor) {
  if (int64_t next = 0; fits_inline(tensor))
    return strf("R.const({}, {})", nested_lists(tensor, 0, next), dtype_literal(tensor.dtype));
  const Ints shape(tensor.shape.begin(), tensor.shape.end());
  if (tensor.size() <= kMaxInlineElements) {
    return strf("X.const(\"{}\", {}, {})", to_base64(tensor.bytes.view()), tuple_text(shape),
                dtype_literal(tensor.dtype));
  }
  size_t position = document_.constants.size();
  for (auto [each, end] = document_.constants_by_address.equal_range(tensor.bytes.data()); each != end; ++each) {
    const Tensor& known = document_.constants[each->second];
    if (known.dtype == tensor.dtype && known.shape == tensor.shape) position = each->second;
  }
  if (position == document_.constants.size()) {
    document_.constants.push_back(tensor);
    document_.constants_by_address.emplace(tensor.bytes.data(), position);
  }
  return strf("metadata[\"relax.expr.Constant\"][{}]", position);
}

std::string Printer::global_info(const GlobalInfo& info) {
  if (const auto* device = std::get_if<Ref<VDevice>>(&info)) {
    return strf("I.vdevice({}, {}, {})", attrs((*device)->target), (*device)->id,
                string_literal((*device)->memory_scope));
  }
  const auto* mesh = std::get_if<Ref<DeviceMesh>>(&info);
  if (!mesh) return "I.dummy_global_info()";
  return strf("R.{}device_mesh({}, [{}])", document_.is_current() ? "dist." : "", tuple_text((*mesh)->shape),
              join((*mesh)->device_ids));
}

}  // namespace relaxc::script
