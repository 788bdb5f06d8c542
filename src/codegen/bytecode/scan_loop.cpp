#include "codegen/bytecode/scan_loop.h"

#include "support/containers.h"

namespace relaxc {

int32_t write_scan(ProgramWriter& program, FunctionWriter& out, const ScanOperands& scan,
                   FunctionRef<int32_t(std::vector<int32_t>)> call_body) {
  using enum Opcode;
  constexpr auto kAdd = static_cast<int32_t>(SlotOp::kAdd);
  const auto state = mapped(scan.state, [&](int32_t first) { return out.write_value(kMove, 0, {first}); });
  const auto growing = mapped(scan.joined, [&](int32_t first) { return out.write_value(kTuple, 0, {first}); });
  const int32_t count = out.write_slot(kExtent, 0, {scan.count});
  const int32_t one = out.slot_of(1);
  const int32_t index = out.write_slot(kCompute, kAdd, {out.slot_of(0), out.slot_of(0)});

  const auto top = static_cast<int32_t>(out.position());
  const int32_t is_below = out.write_slot(kCompute, static_cast<int32_t>(SlotOp::kLt), {index, count});
  const int32_t field = out.write_value(kScalar, 0, {is_below}, kBool);
  std::vector<size_t> exits = {out.write({.opcode = kJumpUnless, .operands = {field}})};
  const int32_t position = out.write_value(kShape, 0, {index});
  const int32_t step = call_body(concatenated(concatenated({position}, state), scan.inputs));
  int32_t taken = 0;
  const auto take = [&](int32_t into) {
    out.write({.opcode = kField, .result = into, .index = taken++, .operands = {step}});
  };
  for (const int32_t each : state) take(each);
  for (const int32_t each : growing) {
    take(field);
    out.write(
        {.opcode = kBuiltin, .result = each, .index = program.builtin("builtin.grow"), .operands = {each, field}});
  }
  if (scan.is_conditional) {
    take(field);
    exits.push_back(out.write({.opcode = kJumpUnless, .operands = {field}}));
  }
  out.write({.opcode = kCompute, .result = index, .index = kAdd, .operands = {index, one}});
  out.write({.opcode = kJump, .index = top});

  for (const size_t exit : exits) out.land(exit);
  const auto results =
      concatenated(state, mapped(growing, [&](int32_t each) { return out.write_value(kField, 0, {each}); }));
  const int32_t result = out.write_value(kTuple, 0, results);
  for (const int32_t each : concatenated(concatenated(results, growing), {field, position, step}))
    out.free_register(each);
  return result;
}

}  // namespace relaxc
