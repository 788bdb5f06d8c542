#include "codegen/bytecode/function_writer.h"

#include "arith/build.h"
#include "codegen/signature.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

bool is_exact(DType dtype) { return dtype == kInt64 || dtype == kInt32 || dtype == kBool; }

}  // namespace

FunctionWriter::FunctionWriter(ProgramWriter& program, const std::string& name, const Expr& function)
    : program_(program) {
  function_.name = name;
  function_.is_public = is_public(function);
  function_.params = parameters_of(function);
  function_.register_count = static_cast<int32_t>(function_.params.size());
  if (const auto* names = attrs_of(function)[attr::kResultNames].as<AttrList>()) {
    for (const AttrValue& each : *names)
      function_.result_names.push_back(each.as<std::string>() ? *each.as<std::string>() : "");
  }
  if (function_.is_public) function_.result = result_of(function, function_.result_names);
}

size_t FunctionWriter::write(Instruction instruction) {
  instruction.place = place_;
  function_.code.push_back(std::move(instruction));
  return function_.code.size() - 1;
}

int32_t FunctionWriter::write_value(Opcode opcode, int32_t index, std::vector<int32_t> operands, DType dtype) {
  const int32_t result = new_register();
  write({.opcode = opcode, .dtype = dtype, .result = result, .index = index, .operands = std::move(operands)});
  return result;
}

int32_t FunctionWriter::write_slot(Opcode opcode, int32_t index, std::vector<int32_t> operands) {
  const auto result = static_cast<int32_t>(function_.slots.size());
  function_.slots.push_back(0);
  write({.opcode = opcode, .result = result, .index = index, .operands = std::move(operands)});
  return result;
}

int32_t FunctionWriter::new_register() {
  if (free_registers_.empty()) return function_.register_count++;
  const int32_t index = free_registers_.back();
  free_registers_.pop_back();
  return index;
}

void FunctionWriter::free_register(int32_t operand) {
  if (operand >= 0) free_registers_.push_back(operand);
}

void FunctionWriter::define(const PrimVar& symbol, int32_t slot) {
  slots_[symbol] = slot;
  computed_.push_back(symbol);
}

void FunctionWriter::in_branch(FunctionRef<void()> body) {
  const size_t outer = computed_.size();
  body();
  for (; computed_.size() > outer; computed_.pop_back()) slots_.erase(computed_.back());
}

int32_t FunctionWriter::slot_of(const PrimExpr& expr) {
  if (const int32_t* known = find_in(slots_, expr)) return *known;
  const int32_t slot = compute(expr);
  define(expr, slot);
  return slot;
}

int32_t FunctionWriter::compute(const PrimExpr& expr) {
  using enum PrimKind;
  if (expr.is_var()) throw Error(codes::kUndefinedName, expr->span, "nothing gives `{}` a value", expr);
  if (expr->kind == kConst) {
    function_.slots.push_back(expr->dtype.is_float() ? static_cast<int64_t>(expr->value.to_bits())
                                                     : expr->value.integer);
    return static_cast<int32_t>(function_.slots.size() - 1);
  }
  const PrimExprs& operands = expr->operands;
  const bool on_exact_integers = std::ranges::all_of(operands, [](const PrimExpr& e) { return is_exact(e->dtype); });
  if (operands.empty() || !is_exact(expr->dtype) || !on_exact_integers) return compute_by_kernel(expr);
  const PrimExpr& a = operands.front();
  const PrimExpr& b = operands.back();
  const auto write_op = [&](SlotOp op) {
    return write_slot(Opcode::kCompute, static_cast<int32_t>(op),
                      mapped(operands, [&](const PrimExpr& e) { return slot_of(e); }));
  };
  const bool may_fail = any_node(b, [](const PrimExpr& e) { return is_division(e->kind) && !e->operands[1].as_int(); });
  if (expr->dtype.is_bool() && expr->kind <= kAbs && expr->kind >= kAdd) return compute_by_kernel(expr);
  switch (expr->kind) {
    case kAdd: return write_op(SlotOp::kAdd);
    case kSub: return write_op(SlotOp::kSub);
    case kMul: return write_op(SlotOp::kMul);
    case kFloorDiv: return write_op(SlotOp::kFloorDiv);
    case kFloorMod: return write_op(SlotOp::kFloorMod);
    case kMin: return write_op(SlotOp::kMin);
    case kMax: return write_op(SlotOp::kMax);
    case kEq: return write_op(SlotOp::kEq);
    case kLt: return write_op(SlotOp::kLt);
    case kSelect: return write_op(SlotOp::kSelect);
    case kAnd: return may_fail ? compute_by_kernel(expr) : write_op(SlotOp::kMin);
    case kOr: return may_fail ? compute_by_kernel(expr) : write_op(SlotOp::kMax);
    case kNot: return slot_of(eq(a, prim_bool(false)));
    case kNe: return slot_of(logical_not(eq(a, b)));
    case kGt: return slot_of(b < a);
    case kLe: return slot_of(logical_not(b < a));
    case kGe: return slot_of(logical_not(a < b));
    case kCast: return expr->dtype == kInt64 ? slot_of(a) : compute_by_kernel(expr);
    default: return compute_by_kernel(expr);
  }
}

int32_t FunctionWriter::compute_by_kernel(const PrimExpr& expr) {
  PrimExprs symbols;
  collect_vars(expr, symbols);
  JumpStmt give;
  give.value = expr;
  const PrimFunc func = make_prim_func(mapped(symbols, [](const PrimVar& symbol) { return PrimParam{symbol, {}}; }),
                                       {make(std::move(give))}, {}, expr->dtype, expr->span);
  return write_slot(Opcode::kLaunch, program_.kernel("scalar", func),
                    mapped(symbols, [&](const PrimVar& s) { return slot_of(s); }));
}

void FunctionWriter::match(const std::vector<Match>& matches, FunctionRef<int32_t(const Var&)> operand_of) {
  std::vector<PendingExtent> pending;
  std::vector<int32_t> temporaries;
  for (const Match& each : matches) match_structure(each, operand_of, pending, temporaries);
  for (const auto& [value, subject, axis, extent] : pending) {
    const std::string* origin = find_in(origins_, extent);
    const std::string reason = extent->kind == PrimKind::kConst ? "" : strf(" ({}{})", extent, origin ? *origin : "");
    write({.opcode = Opcode::kCheckExtent,
           .index = axis,
           .operands = {value, subject, slot_of(extent), program_.text(reason)}});
  }
  for (const int32_t temporary : temporaries) free_register(temporary);
}

void FunctionWriter::match_structure(const Match& match, FunctionRef<int32_t(const Var&)> operand_of,
                                     std::vector<PendingExtent>& pending, std::vector<int32_t>& temporaries) {
  const int32_t subject = program_.text(match.subject);
  const auto check = [&](Opcode opcode, int64_t index, DType dtype = {}) {
    write({.opcode = opcode, .dtype = dtype, .index = static_cast<int32_t>(index), .operands = {match.value, subject}});
  };
  const auto match_extents = [&](const std::optional<PrimExprs>& extents) {
    for (int32_t axis = 0; extents && axis < std::ssize(*extents); ++axis) {
      const PrimExpr& extent = (*extents)[axis];
      if (extent.is_var() && !is_defined(extent)) {
        define(extent, write_slot(Opcode::kExtent, axis, {match.value}));
        origins_[extent] = ", as given by " + match.subject;
      } else {
        pending.push_back({match.value, subject, axis, extent});
      }
    }
  };
  switch (match.type->kind) {
    case TypeKind::kObject: return;
    case TypeKind::kFunc: return check(Opcode::kCheckFunction, 0);
    case TypeKind::kDTensor:
      throw Error(codes::kUnsupported, {}, "{} is a distributed tensor, which cannot be compiled", match.subject);
    case TypeKind::kPrim: {
      const auto& prim = match.type->to<PrimType>();
      check(Opcode::kCheckScalar, 0, prim.dtype);
      return prim.value ? match_extents(PrimExprs{prim.value}) : void();
    }
    case TypeKind::kShape:
      check(Opcode::kCheckShape, match.type->to<ShapeType>().rank);
      return match_extents(match.type->to<ShapeType>().extents);
    case TypeKind::kTensor: {
      const auto& tensor = match.type->to<TensorType>();
      const std::string* kind = tensor.device ? tensor.device->target["kind"].as<std::string>() : nullptr;
      if (kind && *kind != "llvm" && *kind != "c") {
        throw Error(codes::kUnsupported, {}, "{} is on a `{}` device, but relaxc compiles for CPUs", match.subject,
                    *kind);
      }
      check(Opcode::kCheckTensor, tensor.rank, tensor.dtype);
      match_extents(tensor.shape);
      if (!tensor.shape_var || tensor.rank < 0) return;
      PrimExprs extents;
      for (int32_t axis = 0; axis < tensor.rank; ++axis) {
        extents.push_back(prim_var(strf("{}[{}]", tensor.shape_var->name, axis)));
        define(extents.back(), write_slot(Opcode::kExtent, axis, {operand_of(tensor.shape_var)}));
      }
      return match_extents(extents);
    }
    case TypeKind::kTuple: {
      const Types& fields = match.type->to<TupleType>().fields;
      if (fields.empty()) return;  // A function that returns nothing may give None.
      check(Opcode::kCheckTuple, std::ssize(fields));
      for (int32_t i = 0; i < std::ssize(fields); ++i) {
        const int32_t field = temporaries.emplace_back(write_value(Opcode::kField, i, {match.value}));
        match_structure({field, fields[i], strf("field {} of {}", i, match.subject)}, operand_of, pending, temporaries);
      }
    }
  }
}

}  // namespace relaxc
