#include "capi/values.h"

#include <forward_list>

#include "runtime/foreign_tensor.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc::capi {
namespace {

constexpr int kMaxTupleDepth = 100;
constexpr int kMaxRank = 64;

/// The owner of borrowed memory. It counts no references, and only tells such memory apart.
std::shared_ptr<const void> lender() {
  static constexpr char kMark = 0;
  return {std::shared_ptr<void>(), &kMark};
}

template <class T>
const T* require(const T* pointer, const Parameter& parameter) {
  if (!pointer) throw Error(codes::kInvalidArgument, {}, "`{}` holds a null pointer", parameter.name);
  return pointer;
}

template <class T>
std::span<const T> items(const T* first, size_t count, const Parameter& parameter) {
  return {count == 0 ? first : require(first, parameter), count};
}

Tensor borrow_tensor(const DLTensor& tensor, const Parameter& parameter) {
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank)
    throw Error(codes::kLimit, {}, "`{}` has rank {}, but the most is {}", parameter.name, tensor.ndim, kMaxRank);
  const ForeignTensor foreign{
      .data = tensor.data ? static_cast<const char*>(tensor.data) + tensor.byte_offset : nullptr,
      .device_type = tensor.device.device_type,
      .type_code = tensor.dtype.code,
      .bits = tensor.dtype.bits,
      .lanes = tensor.dtype.lanes,
      .shape = items(tensor.shape, tensor.ndim, parameter),
      .strides = tensor.strides,
      .is_state = parameter.tied_result >= 0};
  return foreign.import(lender(), parameter.name);
}

/// As `wanted` if it fits that, and otherwise as it is, for the callee to refuse.
Scalar number_for(const Scalar& given, DType wanted) {
  const bool fits = wanted.is_float() ||
                    (wanted.is_integer() && given.dtype == kInt64 && given.cast(wanted).integer == given.integer);
  return fits ? given.cast(wanted) : given;
}

Value borrow(const RelaxcValue& value, const Parameter& parameter, int depth) {
  const auto number = [&](const Scalar& scalar) {
    return parameter.kind == Parameter::Kind::kTensor ? Value(Tensor::scalar(scalar)) : Value(scalar);
  };
  switch (value.kind) {
    case RELAXC_NONE: return {};
    case RELAXC_TENSOR: return borrow_tensor(*require(value.as.tensor, parameter), parameter);
    case RELAXC_INT: return number(number_for({kInt64, value.as.integer}, parameter.dtype));
    case RELAXC_FLOAT: return number(number_for(Scalar::of(kFloat64, value.as.real), parameter.dtype));
    case RELAXC_BOOL: return number(Scalar::of(kBool, value.as.integer));
    case RELAXC_SHAPE: return Extents(items(value.as.extents, value.count, parameter));
    case RELAXC_STRING: return std::string(require(value.as.string, parameter));
    case RELAXC_OBJECT: return *require(static_cast<const Value*>(value.as.object), parameter);
    case RELAXC_TUPLE: break;
    default:
      throw Error(codes::kInvalidArgument, {}, "`{}` has kind {}, which is no `RelaxcKind`", parameter.name,
                  value.kind);
  }
  if (depth > kMaxTupleDepth)
    throw Error(codes::kLimit, {}, "`{}` is nested more than {} deep", parameter.name, kMaxTupleDepth);
  const Parameter any{.name = parameter.name};
  Values fields;
  for (const RelaxcValue& field : items(value.as.fields, value.count, parameter))
    fields.push_back(
        borrow(field, fields.size() < parameter.fields.size() ? parameter.fields[fields.size()] : any, depth + 1));
  return Value(std::move(fields));
}

/// A value, and the structs that describe it to C.
class Owner {
 public:
  explicit Owner(Value value) : value_(std::move(value)) {}

  RelaxcValue description() { return describe(value_); }

 private:
  RelaxcValue describe(const Value& value) {
    if (const auto* tensor = value.as<Tensor>()) {
      tensors_.push_front(
          {.data = tensor->bytes.data(),
           .device = to_dlpack(tensor->device),
           .ndim = static_cast<int32_t>(tensor->shape.size()),
           .dtype = to_dlpack(tensor->dtype),
           .shape = const_cast<int64_t*>(tensor->shape.begin()),
           .strides = const_cast<int64_t*>(strides_.emplace_front(dense_strides(tensor->shape)).begin())});
      return {.kind = RELAXC_TENSOR, .as = {.tensor = &tensors_.front()}};
    }
    if (const auto* scalar = value.as<Scalar>()) {
      if (scalar->dtype.is_float()) return {.kind = RELAXC_FLOAT, .as = {.real = scalar->real}};
      return {.kind = kind_of_number(scalar->dtype), .as = {.integer = scalar->integer}};
    }
    if (const auto* shape = value.as<Extents>()) return {RELAXC_SHAPE, shape->size(), {.extents = shape->begin()}};
    if (const auto* text = value.as<std::string>()) return {.kind = RELAXC_STRING, .as = {.string = text->c_str()}};
    if (const auto* dtype = value.as<DType>()) return describe(dtype_names_.emplace_front(to_string(*dtype)));
    if (const auto* fields = value.as<Values>()) {
      tuples_.push_front(mapped(*fields, [&](const Value& field) { return describe(field); }));
      return {RELAXC_TUPLE, fields->size(), {.fields = tuples_.front().data()}};
    }
    return value.is_null() ? RelaxcValue{} : RelaxcValue{.kind = RELAXC_OBJECT, .as = {.object = &value}};
  }

  Value value_;
  std::forward_list<DLTensor> tensors_;
  std::forward_list<Extents> strides_;
  std::forward_list<std::vector<RelaxcValue>> tuples_;
  std::forward_list<Value> dtype_names_;
};

}  // namespace

DLDataType to_dlpack(DType dtype) { return {dlpack_type_code(dtype), dtype.bits, dtype.lanes}; }

DLDevice to_dlpack(Device device) { return {static_cast<DLDeviceType>(device.kind), device.index}; }

RelaxcKind kind_of_number(DType dtype) {
  return dtype.is_float() ? RELAXC_FLOAT : (dtype.is_bool() ? RELAXC_BOOL : RELAXC_INT);
}

Value borrow(const RelaxcValue& value, const Parameter& parameter) { return borrow(value, parameter, 0); }

Value owned(const Value& value) {
  if (const auto* fields = value.as<Values>()) return Value(mapped(*fields, owned));
  const auto* tensor = value.as<Tensor>();
  return tensor && tensor->bytes.shares_owner_with({lender(), nullptr, 0}) ? tensor->clone() : value;
}

RelaxcValue hand_over(Value value) {
  auto owner = std::make_unique<Owner>(std::move(value));
  RelaxcValue result = owner->description();
  result.owner = owner.release();
  return result;
}

void release(RelaxcValue& value) { delete static_cast<Owner*>(std::exchange(value, {}).owner); }

}  // namespace relaxc::capi
