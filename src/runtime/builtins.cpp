#include "runtime/builtins.h"

#include "runtime/allocator.h"
#include "runtime/foreign_tensor.h"
#include "runtime/random_state.h"
#include "runtime/registry.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

Value nothing(Arguments /*args*/) {
  static const Value* const empty = new Value(Values());
  return *empty;
}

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

Value shape_to_tensor(Arguments args) {
  const Extents& shape = args[0].shape();
  const Tensor result = Tensor::allocate(kInt64, {std::ssize(shape)});
  for (int64_t i = 0; i < result.size(); ++i) result.set(i, {kInt64, shape[i]});
  return result;
}

Value tensor_to_shape(Arguments args) {
  const Tensor& extents = args[0].tensor();
  if (extents.shape.size() != 1 || !extents.dtype.is_integer()) {
    throw Error(codes::kTypeMismatch, {}, "a shape is made from a list of integers, not from {}", describe(args[0]));
  }
  Extents shape;
  for (int64_t i = 0; i < extents.size(); ++i) shape.push_back(extents.get(i).integer);
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    throw Error(codes::kShapeMismatch, {}, "the shape {} has a negative extent", shape);
  }
  return shape;
}

std::string formatted(const std::string& format, Arguments values) {
  const std::vector<std::string> texts = mapped(values, [](const Value& value) { return to_string(value); });
  return format.empty() ? join(texts, " ") : fill_placeholders(format, texts);
}

Value print(Arguments args) {
  const std::string line = formatted(args.back().string(), args.first(args.size() - 1)) + "\n";
  write_output(line);
  return nothing(args);
}

Value assert_op(Arguments args) {
  if (args[0].truth()) return nothing(args);
  const std::string message = formatted(args[2].string(), args[1].tuple());
  throw Error(codes::kAssertionFailed, {}, "{}", message.empty() ? "an assertion failed" : message);
}

/// The runtime has no context to pass, so the function gets the arguments alone.
Value call_builtin(Arguments args) { return args[0].function()(args[1].tuple()); }

Value call_py_func(Arguments args) { return registered_function(args[0].string())(args[1].tuple()); }

Value identity(Arguments args) { return args[0]; }

/// What is left out of a view is an empty tuple or None, and stays as it is in the tensor.
Value view(Arguments args) {
  const Tensor& data = args[0].tensor();
  const auto* shape = args[1].as<Extents>();
  const auto* dtype = args[2].as<DType>();
  const auto* offset = args[3].as<Scalar>();
  return place_tensor(data.bytes, offset ? offset->integer : 0, shape ? *shape : data.shape,
                      dtype && !dtype->is_void() ? *dtype : data.dtype);
}

Value unpack_sequence(Arguments args) {
  const Tensor& elements = args[0].tensor();
  const Tensor& shapes = args[1].tensor();
  if (shapes.shape.size() != 2 || !shapes.dtype.is_integer()) {
    throw Error(codes::kTypeMismatch, {}, "the shapes of a sequence are rows of integers, not {}", describe(args[1]));
  }
  Values items;
  int64_t offset = 0;
  for (int64_t row = 0; row < shapes.shape[0]; ++row) {
    Extents shape;
    for (int64_t axis = 0; axis < shapes.shape[1]; ++axis)
      shape.push_back(shapes.get(row * shapes.shape[1] + axis).integer);
    const Tensor item = place_tensor(elements.bytes, offset, shape, elements.dtype);
    offset += static_cast<int64_t>(item.bytes.size());
    items.emplace_back(item);
  }
  return Value(std::move(items));
}

/// Appends the second argument to a tensor, along its first axis. The first argument and the result are a tuple of that
/// tensor and, once it has grown, the storage that it starts. That doubles, so each row is copied about twice.
Value grow(Arguments args) {
  const Values& held = args[0].tuple();
  if (held.empty()) throw Error(codes::kTypeMismatch, {}, "there is no tensor to append to");
  const Tensor& rows = held[0].tensor();
  const Tensor& piece = args[1].tensor();
  std::vector<int64_t> shape(piece.shape.begin(), piece.shape.end());
  const bool fits = !shape.empty() && rows.shape.size() == shape.size() && rows.dtype == piece.dtype &&
                    (rows.shape[0] == 0 || std::equal(shape.begin() + 1, shape.end(), rows.shape.begin() + 1));
  if (!fits)
    throw Error(codes::kShapeMismatch, {}, "a loop cannot append {} to {}", describe(args[1]), describe(held[0]));
  shape[0] += rows.shape[0];
  const size_t used = Tensor::size_in_bytes(rows.dtype, rows.shape);
  const size_t needed = Tensor::size_in_bytes(piece.dtype, Extents(shape));
  const bool has_room = held.size() > 1 && needed <= held[1].storage().size();
  const Value storage = has_room ? held[1] : Value(allocate_storage(static_cast<int64_t>(std::max(needed, 2 * used))));
  const Tensor grown = place_tensor(storage.storage(), 0, Extents(shape), piece.dtype);
  if (!has_room) std::copy_n(rows.bytes.data(), used, grown.bytes.data());
  std::copy_n(piece.bytes.data(), needed - used, grown.bytes.data() + used);
  return Value(Values{grown, storage});
}

/// The axis that the second argument names in the first.
size_t queried_axis(Arguments args) {
  const int64_t rank = std::ssize(args[0].tensor().shape);
  const int64_t axis = args[1].scalar().integer;
  if (axis < 0 || axis >= rank) throw Error(codes::kIndexOutOfRange, {}, "{} has no axis {}", describe(args[0]), axis);
  return axis;
}

Value tensor_stride(Arguments args) {
  const Extents& shape = args[0].tensor().shape;
  return Scalar{kInt64, Extents(std::span(shape.begin() + queried_axis(args) + 1, shape.end())).volume()};
}

Value tensor_dtype_code(Arguments args) { return Scalar{kUInt8, dlpack_type_code(args[0].tensor().dtype)}; }

Value zero_offset(Arguments /*args*/) { return Scalar{kUInt64, 0}; }

struct Entry {
  std::string_view name;
  size_t fewest_arguments;
  Value (*function)(Arguments);
  /// In its place, for one that has state.
  Builtin (*make)() = nullptr;
};

/// Artifacts call these by name, so none is ever removed, or changes what it does with its arguments.
constexpr Entry kBuiltins[] = {
    {"reshape", 2, [](Arguments args) -> Value { return args[0].tensor().reshaped(args[1].shape()); }},
    {"builtin.alloc_tensor", 2,
     [](Arguments args) -> Value { return allocate_tensor(args[1].dtype(), args[0].shape()); }},
    {"memory.alloc_storage", 1, [](Arguments args) -> Value { return allocate_storage(args[0].shape().volume()); }},
    {"memory.alloc_tensor", 4,
     [](Arguments args) -> Value {
       return place_tensor(args[0].storage(), args[1].scalar().integer, args[2].shape(), args[3].dtype());
     }},
    {"memory.kill_storage", 0, nothing},
    {"memory.kill_tensor", 0, nothing},
    {"make_closure", 2, make_closure},
    {"invoke_closure", 2, invoke_closure},
    {"invoke_pure_closure", 2, invoke_closure},
    {"call_pure_packed", 1, call_packed},
    {"call_inplace_packed", 1, call_packed},
    {"call_builtin_with_ctx", 2, call_builtin},
    {"call_py_func", 2, call_py_func},
    {"shape_of", 1, [](Arguments args) -> Value { return args[0].tensor().shape; }},
    {"size", 1, [](Arguments args) -> Value { return Tensor::scalar({kInt64, args[0].tensor().size()}); }},
    {"shape_to_tensor", 1, shape_to_tensor},
    {"tensor_to_shape", 1, tensor_to_shape},
    {"print", 1, print},
    {"assert_op", 3, assert_op},
    {"null_value", 0, [](Arguments /*args*/) { return Value(); }},
    {"to_vdevice", 1, identity},
    {"hint_on_device", 1, identity},
    {"builtin.stop_lift_params", 1, identity},
    {"memory.ensure_zero_offset", 1, identity},
    {"memory.view", 4, view},
    {"builtin.random_state", 0, nullptr, make_random_state},
    {"builtin.grow", 2, grow},
    {"builtin.unpack_sequence", 2, unpack_sequence},
    {"inspect.tensor_ndim", 1,
     [](Arguments args) -> Value { return Scalar{kInt32, std::ssize(args[0].tensor().shape)}; }},
    {"inspect.tensor_shape_i", 2,
     [](Arguments args) -> Value { return Scalar{kInt64, args[0].tensor().shape[queried_axis(args)]}; }},
    {"inspect.tensor_stride_i", 2, tensor_stride},
    {"inspect.tensor_dtype_code", 1, tensor_dtype_code},
    {"inspect.tensor_dtype_bits", 1,
     [](Arguments args) -> Value { return Scalar{kUInt8, args[0].tensor().dtype.bits}; }},
    {"inspect.tensor_dtype_lanes", 1,
     [](Arguments args) -> Value { return Scalar{kUInt16, args[0].tensor().dtype.lanes}; }},
    {"inspect.tensor_byte_offset", 1, zero_offset},
    {"inspect.tensor_elem_offset", 1, zero_offset},
};

}  // namespace

Builtin find_builtin(std::string_view name) {
  const Entry* const found = std::ranges::find(kBuiltins, name, &Entry::name);
  if (found == std::end(kBuiltins)) return nullptr;
  return found->make ? found->make() : found->function;
}

size_t fewest_arguments(std::string_view name) {
  return std::ranges::find(kBuiltins, name, &Entry::name)->fewest_arguments;
}

}  // namespace relaxc
