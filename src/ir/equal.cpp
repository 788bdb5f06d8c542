// Equality, hashing and finding a difference all work on one encoding of the IR, so each node's fields are listed once.

#include "ir/equal.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_map>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "ir/op.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// IR as a sequence of words, in which a bound variable is the number of its definition.
class Encoding {
 public:
  template <class Node>
  Encoding(const Node& node, FreeVars free_vars, bool keeps_marks = false)
      : defining_(free_vars == FreeVars::kPaired), keeps_marks_(keeps_marks) {
    put(node);
  }

  uint64_t hash() const { return XXH3_64bits(words_.data(), words_.size() * sizeof(uint64_t)); }

  /// The position of the first word that differs.
  std::optional<size_t> mismatch(const Encoding& other) const {
    const auto [mine, theirs] = std::ranges::mismatch(words_, other.words_);
    const size_t position = mine - words_.begin();
    for (size_t i = 0; i < tensors_.size() && tensors_[i].first < position; ++i) {
      const std::string_view a = tensors_[i].second;
      const std::string_view b = other.tensors_[i].second;
      if (a.data() != b.data() && a != b) return tensors_[i].first;
    }
    return mine == words_.end() && theirs == other.words_.end() ? std::nullopt : std::optional(position);
  }

  struct Mark {
    size_t position = 0;
    std::string where;
    Span span;
  };

  Mark mark_before(size_t position) const {
    const auto after = std::ranges::upper_bound(marks_, position, {}, &Mark::position);
    return after == marks_.begin() ? Mark{0, "the top level", {}} : *std::prev(after);
  }

 private:
  template <class... Fields>
  void fields(const Fields&... each) {
    (put(each), ...);
  }

  /// Within `node`, a variable that has not been seen is being defined.
  template <class Node>
  void define(const Node& node) {
    const bool before = std::exchange(defining_, true);
    put(node);
    defining_ = before;
  }

  /// Returns whether this is the definition.
  bool put_identity(const Object* variable) {
    const bool is_new = defining_ && numbers_.try_emplace(variable, numbers_.size()).second;
    const uint64_t* number = find_in(numbers_, variable);
    put(number ? *number * 2 + 1 : std::bit_cast<uintptr_t>(variable));
    return is_new;
  }

  void mark(std::string_view what, std::string_view name, const Span& span) {
    if (!keeps_marks_) return;
    const std::string part = name.empty() ? std::string(what) : strf("{} `{}`", what, name);
    marks_.push_back({words_.size(), function_.empty() ? part : function_ + ", " + part, span});
  }

  template <class T>
    requires std::integral<T> || std::is_enum_v<T>
  void put(T value) {
    words_.push_back(static_cast<uint64_t>(value));
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  void put(DType dtype) { put(std::bit_cast<uint32_t>(dtype)); }
  void put(const std::string& text) { put(std::string_view(text)); }
  void put(std::string_view text) {
    put(text.size());
    const size_t start = words_.size();
    words_.resize(start + (text.size() + 7) / 8);
    if (!text.empty()) std::memcpy(&words_[start], text.data(), text.size());
  }
  void put(const Tensor& tensor) {
    constexpr size_t kHashedBytes = 64;
    fields(tensor.dtype, Ints(tensor.shape.begin(), tensor.shape.end()), tensor.bytes.view().substr(0, kHashedBytes));
    tensors_.emplace_back(words_.size() - 1, tensor.bytes.view());
  }
  void put(const IndexRange& range) { fields(range.min, range.extent); }
  void put(const Region& region) { fields(region.buffer, region.ranges); }
  void put(const BindingBlock& block) { fields(block.is_dataflow, block.bindings); }
  void put(const PrimParam& param) { fields(param.var, param.buffer); }
  void put(const SubBuffer& part) {
    put(part.source);
    define(part.buffer);
  }
  void put(const BlockAxis& axis) {
    fields(axis.kind, axis.domain, axis.value);
    define(axis.var);
  }
  void put(const Ref<VDevice>& device) {
    put(bool(device));
    if (device) fields(device->target, device->id, device->memory_scope);
  }
  void put(const Ref<DeviceMesh>& mesh) { fields(mesh->shape, mesh->device_ids); }
  void put(const GlobalInfo& info) {
    put(info.index());
    if (const auto* device = std::get_if<Ref<VDevice>>(&info)) put(*device);
    if (const auto* mesh = std::get_if<Ref<DeviceMesh>>(&info)) put(*mesh);
  }
  void put(const Attrs& attrs) {
    put(attrs.end() - attrs.begin());
    for (const auto& [name, value] : attrs) fields(name, value);
  }
  void put(const Var& var) { put(Expr(var)); }

  void put(const AttrValue& value);
  void put(const PrimExpr& expr);
  void put(const Buffer& buffer);
  void put(const Type& type);
  void put(const Binding& binding);
  void put(const Expr& expr);
  void put(const Stmt& stmt);
  void put(const Module& module);

  std::vector<uint64_t> words_;
  /// Contents that are compared but not copied, each with the position that it belongs at.
  std::vector<std::pair<size_t, std::string_view>> tensors_;
  std::unordered_map<const Object*, uint64_t> numbers_;
  bool defining_;
  bool keeps_marks_;
  std::vector<Mark> marks_;
  std::string function_;
};

void Encoding::put(const AttrValue& value) {
  if (const auto* flag = value.as<bool>()) return fields('i', *flag);
  if (const auto* integer = value.as<int64_t>()) return fields('i', *integer);
  if (const auto* real = value.as<double>()) return fields('f', std::bit_cast<uint64_t>(*real));
  if (const auto* text = value.as<std::string>()) return fields('s', *text);
  if (const auto* dtype = value.as<DType>()) return fields('s', to_string(*dtype));
  if (const auto* tensor = value.as<Tensor>()) return fields('t', *tensor);
  if (const auto* list = value.as<AttrList>()) return fields('l', *list);
  if (const auto* attrs = value.as<Attrs>()) return fields('d', *attrs);
  if (const auto* expr = value.as<PrimExpr>()) return fields('e', *expr);
  if (const auto* map = value.as<Ref<IndexMap>>()) {
    put('m');
    define((*map)->inputs);
    return put((*map)->outputs);
  }
  put('n');
}

void Encoding::put(const PrimExpr& expr) {
  if (!expr) return put(-1);
  fields(expr->kind, expr->dtype);
  switch (expr->kind) {
    case PrimKind::kConst:
      return put(expr->dtype.is_float() && expr->value.real != expr->value.real ? -1 : expr->value.to_bits());
    case PrimKind::kVar: put_identity(expr.get()); return;
    case PrimKind::kLet: define(expr->operands[0]); break;
    case PrimKind::kLoad: put(expr->buffer); break;
    case PrimKind::kString:
    case PrimKind::kCall:
    case PrimKind::kCheck: fields(expr->text, expr->code.name); break;
    default: break;
  }
  put(expr->operands);
}

void Encoding::put(const Buffer& buffer) {
  if (!buffer) return put(0);
  if (!put_identity(buffer.get())) return;
  fields(buffer->dtype, buffer->data, buffer->shape, buffer->strides, buffer->elem_offset, buffer->scope, buffer->align,
         buffer->offset_factor);
}

void Encoding::put(const Type& type) {
  if (!type) return put(-1);
  put(type->kind);
  if (const auto* prim = type->as<PrimType>()) fields(prim->dtype, prim->value);
  if (const auto* shape = type->as<ShapeType>()) fields(shape->rank, shape->extents);
  if (const auto* t = type->as<TensorType>()) fields(t->dtype, t->rank, t->shape, t->shape_var, t->device);
  if (const auto* t = type->as<DTensorType>()) fields(Type(t->tensor), t->mesh, t->placement);
  if (const auto* tuple = type->as<TupleType>()) put(tuple->fields);
  if (const auto* func = type->as<FuncType>()) {
    // The symbols of a function type are its own, so they are forgotten after it.
    PrimExprs own;
    for (const Type& param : func->params.value_or(Types())) append(own, definable_symbols(param));
    std::erase_if(own, [&](const PrimVar& symbol) { return numbers_.contains(symbol.get()); });
    for (const PrimVar& symbol : own) numbers_.try_emplace(symbol.get(), numbers_.size() + (uint64_t{1} << 40));
    fields(func->params, func->result, func->pure, func->derivation);
    for (const PrimVar& symbol : own) numbers_.erase(symbol.get());
  }
}

void Encoding::put(const Binding& binding) {
  mark("binding", binding.var->name, binding.span.or_else(binding.var->span));
  define(binding.cast);
  define(binding.var);  // Before its value, since a local function may call itself.
  put(binding.value);
}

void Encoding::put(const Expr& expr) {
  if (!expr) return put(-1);
  put(expr->kind);
  switch (expr->kind) {
    case ExprKind::kVar:
      if (put_identity(expr.get())) fields(expr->to<VarNode>().is_dataflow, expr->type);
      return;
    case ExprKind::kGlobal: return put(expr->to<GlobalNode>().name);
    case ExprKind::kConstant: return fields(expr->to<ConstantNode>().value, expr->type);
    case ExprKind::kShape: return put(expr->to<ShapeNode>().extents);
    case ExprKind::kPrimValue: return put(expr->to<PrimValueNode>().value);
    case ExprKind::kString: return put(expr->to<StringNode>().value);
    case ExprKind::kDType: return put(expr->to<DTypeNode>().value);
    case ExprKind::kExternFunc: return put(expr->to<ExternFuncNode>().symbol);
    case ExprKind::kOp: return put(expr->to<OpNode>().def->name);
    case ExprKind::kTuple: return put(expr->to<TupleNode>().fields);
    case ExprKind::kTupleItem: return fields(expr->to<TupleItemNode>().tuple, expr->to<TupleItemNode>().index);
    case ExprKind::kCall: {
      const auto& call = expr->to<CallNode>();
      return fields(call.callee, call.args, call.attrs, call.type_args);
    }
    case ExprKind::kIf: {
      const auto& branch = expr->to<IfNode>();
      return fields(branch.condition, branch.then_branch, branch.else_branch);
    }
    case ExprKind::kSeq:
      put(expr->to<SeqNode>().blocks);
      mark("the result", "", expr->span);
      return put(expr->to<SeqNode>().result);
    case ExprKind::kFunction: {
      const auto& function = expr->to<FunctionNode>();
      mark("the signature", "", expr->span);
      define(function.params);
      return fields(function.result_type, function.pure, function.attrs, function.body);
    }
    case ExprKind::kPrimFunc: {
      const auto& func = expr->to<PrimFuncNode>();
      mark("the signature", "", expr->span);
      define(func.params);
      return fields(func.result_dtype, func.attrs, func.body);
    }
  }
}

void Encoding::put(const Stmt& stmt) {
  const auto* block = stmt->as<BlockStmt>();
  mark(block ? "block" : "a statement", block ? block->name : "", stmt->span);
  put(stmt->kind);
  if (const auto* s = stmt->as<StoreStmt>()) fields(s->buffer, s->indices, s->value, s->mask);
  if (const auto* s = stmt->as<EvaluateStmt>()) put(s->value);
  if (const auto* s = stmt->as<AssertStmt>()) fields(s->condition, s->message, s->error_kind);
  if (const auto* s = stmt->as<WhileStmt>()) fields(s->condition, s->body);
  if (const auto* s = stmt->as<IfStmt>()) fields(s->condition, s->then_body, s->else_body);
  if (const auto* s = stmt->as<JumpStmt>()) fields(s->target, s->value);
  if (const auto* s = stmt->as<LetStmt>()) {
    put(s->value);
    define(s->var);
  }
  if (const auto* s = stmt->as<BufferStmt>()) {
    put(s->allocates);
    define(s->buffer);
  }
  if (const auto* s = stmt->as<ForStmt>()) {
    define(s->var);
    fields(s->min, s->extent, s->step, s->loop_kind, s->thread, s->attrs, s->body);
  }
  if (const auto* s = stmt->as<AttrStmt>()) {
    define(s->thread_var);
    fields(s->node, s->key, s->value, s->body);
  }
  if (block) {
    fields(block->predicate, block->axes);
    define(block->allocations);
    fields(block->sub_buffers, block->reads, block->writes, block->attrs, block->init, block->body);
  }
}

void Encoding::put(const Module& module) {
  mark("the module's attributes", "", {});
  fields(module.attrs, module.global_infos.size());
  for (const auto& [name, infos] : module.global_infos) fields(name, infos);
  for (const auto& [name, function] : module.functions) {
    function_.clear();
    mark("function", name, function->span);
    if (keeps_marks_) function_ = strf("function `{}`", name);
    numbers_.clear();
    fields(name, function);
  }
}

template <class Node>
bool equal(const Node& a, const Node& b, FreeVars free_vars) {
  return !Encoding(a, free_vars).mismatch(Encoding(b, free_vars));
}

template <class Node>
std::optional<Difference> difference(const Node& a, const Node& b, FreeVars free_vars) {
  const Encoding first(a, free_vars, true);
  const Encoding second(b, free_vars, true);
  const std::optional<size_t> position = first.mismatch(second);
  if (!position) return std::nullopt;
  const Encoding::Mark mark = first.mark_before(*position);
  return Difference{mark.where, mark.span, second.mark_before(*position).span};
}

}  // namespace

bool structural_equal(const Module& a, const Module& b) { return equal(a, b, FreeVars::kPaired); }
bool structural_equal(const Expr& a, const Expr& b, FreeVars free_vars) { return a == b || equal(a, b, free_vars); }
bool structural_equal(const Type& a, const Type& b, FreeVars free_vars) { return a == b || equal(a, b, free_vars); }
bool structural_equal(const Body& a, const Body& b, FreeVars free_vars) { return equal(a, b, free_vars); }
bool structural_equal(const AttrValue& a, const AttrValue& b) { return equal(a, b, FreeVars::kByIdentity); }
bool same_device(const Ref<VDevice>& a, const Ref<VDevice>& b) { return a == b || equal(a, b, FreeVars::kByIdentity); }

uint64_t structural_hash(const Module& module) { return Encoding(module, FreeVars::kPaired).hash(); }
uint64_t structural_hash(const Expr& expr, FreeVars free_vars) { return Encoding(expr, free_vars).hash(); }

std::optional<Difference> first_difference(const Module& a, const Module& b) {
  return difference(a, b, FreeVars::kPaired);
}

std::optional<Difference> first_difference(const Expr& a, const Expr& b, FreeVars free_vars) {
  return difference(a, b, free_vars);
}

}  // namespace relaxc
