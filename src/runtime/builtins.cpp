#include "runtime/builtins.h"

#include "runtime/allocator.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

Value nothing(Arguments /*args*/) { return Value(Values()); }

Tensor place_tensor(const Bytes& storage, int64_t offset, const Extents& shape, DType dtype) {
  const size_t size = Tensor::size_in_bytes(dtype, shape);
  if (offset < 0 || static_cast<size_t>(offset) > storage.size() || size > storage.size() - offset) {
    throw Error(codes::kIndexOutOfRange, {}, "a tensor of {} bytes at offset {} does not fit in {} bytes", size, offset,
                storage.size());
  }
  return {dtype, {}, shape, storage.slice(offset, size)};
}

Value make_closure(Arguments args) {
  return Value([function = args[0], captured = args[1]](Arguments given) {
    return function.function()(concatenated(Values(given.begin(), given.end()), captured.tuple()));
  });
}

Value invoke_closure(Arguments args) { return args[0].function()(args[1].tuple()); }

Value call_packed(Arguments args) { return args[0].function()(args.subspan(1)); }

struct Entry {
  std::string_view name;
  Builtin function;
};

constexpr Entry kBuiltins[] = {
    {"reshape", [](Arguments args) -> Value { return args[0].tensor().reshaped(args[1].shape()); }},
    {"builtin.alloc_tensor",
     [](Arguments args) -> Value { return Tensor::allocate(args[1].dtype(), args[0].shape()); }},
    {"memory.alloc_storage", [](Arguments args) -> Value { return allocate_storage(args[0].shape().volume()); }},
    {"memory.alloc_tensor",
     [](Arguments args) -> Value {
       return place_tensor(args[0].storage(), args[1].scalar().integer, args[2].shape(), args[3].dtype());
     }},
    {"memory.kill_storage", nothing},
    {"memory.kill_tensor", nothing},
    {"make_closure", make_closure},
    {"invoke_closure", invoke_closure},
    {"invoke_pure_closure", invoke_closure},
    {"call_pure_packed", call_packed},
    {"call_inplace_packed", call_packed},
};

}  // namespace

Builtin find_builtin(std::string_view name) {
  const Entry* const found = std::ranges::find(kBuiltins, name, &Entry::name);
  return found == std::end(kBuiltins) ? nullptr : found->function;
}

}  // namespace relaxc
