// Run-time values to and from Python.

#include <nanobind/stl/string.h>

#include <cstring>

#include "bindings.h"
#include "interrupts.h"
#include "support/codes.h"
#include "support/containers.h"
#include "tensors.h"

namespace relaxc::python {
namespace {

using Kind = Parameter::Kind;

constexpr int kMaxTupleDepth = 100;

/// Shares ownership of a Python object with code that does not hold the interpreter's lock.
std::shared_ptr<void> keep_alive(nb::handle object) {
  return {object.inc_ref().ptr(), [](void* pointer) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire locked;
            nb::handle(static_cast<PyObject*>(pointer)).dec_ref();
          }};
}

nb::tuple tuple_of(const std::vector<nb::object>& items) {
  nb::list list;
  for (const nb::object& item : items) list.append(item);
  return nb::tuple(list);
}

nb::tuple tuple_of(const Extents& shape) {
  return tuple_of(mapped(shape, [](int64_t extent) -> nb::object { return nb::int_(extent); }));
}

/// A Python or NumPy number as `wanted`, or as its own dtype if it does not fit that, for the callee to refuse.
std::optional<Scalar> to_scalar(nb::handle object, DType wanted) {
  if (nb::isinstance<nb::bool_>(object)) return Scalar{kBool, object.is(Py_True) ? 1 : 0};
  if (nb::isinstance<nb::float_>(object))
    return Scalar::of(wanted.is_float() ? wanted : kFloat64, nb::cast<double>(object));
  if (!nb::isinstance<nb::int_>(object)) return std::nullopt;
  Scalar exact{kInt64};
  if (uint64_t large = 0; !nb::try_cast(object, exact.integer)) {
    if (!nb::try_cast(object, large)) throw Error(codes::kInvalidArgument, {}, "the integer does not fit in 64 bits");
    exact = {kUInt64, static_cast<int64_t>(large)};
  }
  const bool fits = wanted.is_float() || (wanted.is_integer() && to_string(exact.cast(wanted)) == to_string(exact));
  return fits ? exact.cast(wanted) : exact;
}

Value convert(nb::handle object, const Parameter& parameter, int depth);

Value convert_sequence(nb::handle sequence, const Parameter& parameter, int depth) {
  if (depth > kMaxTupleDepth)
    throw Error(codes::kLimit, {}, "`{}` is nested more than {} deep", parameter.name, kMaxTupleDepth);
  if (parameter.kind == Kind::kTensor) {
    throw Error(codes::kTypeMismatch, {}, "`{}` must be a tensor, but is a {}", parameter.name,
                nb::inst_name(sequence).c_str())
        .help("pass `numpy.asarray({}, dtype=\"{}\")`", parameter.name,
              parameter.dtype.is_void() ? kFloat32 : parameter.dtype);
  }
  const Parameter any{.name = parameter.name, .kind = parameter.kind == Kind::kShape ? Kind::kScalar : Kind::kAny};
  Values fields;
  for (const nb::handle item : sequence) {
    fields.push_back(
        convert(item, fields.size() < parameter.fields.size() ? parameter.fields[fields.size()] : any, depth + 1));
  }
  const auto is_extent = [](const Value& field) { return field.as<Scalar>() && field.scalar().dtype.is_integer(); };
  const bool is_shape = parameter.kind == Kind::kShape || nb::hasattr(sequence, "_is_shape");
  if (!is_shape || !std::ranges::all_of(fields, is_extent)) return Value(std::move(fields));
  return Extents(mapped(fields, [](const Value& field) { return field.scalar().integer; }));
}

Value convert(nb::handle object, const Parameter& parameter, int depth) {
  if (nb::isinstance<Tensor>(object)) return nb::cast<const Tensor&>(object);
  if (const std::optional<Scalar> number = to_scalar(object, parameter.dtype)) {
    return parameter.kind == Kind::kTensor ? Value(Tensor::scalar(*number)) : Value(*number);
  }
  if (std::optional<Tensor> tensor = import_tensor(object, parameter.name, parameter.tied_result >= 0)) {
    return parameter.kind == Kind::kScalar && tensor->shape.empty() ? Value(tensor->get(0)) : Value(std::move(*tensor));
  }
  if (object.is_none()) return {};
  if (nb::isinstance<Value>(object)) return nb::cast<const Value&>(object);
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object))
    return convert_sequence(object, parameter, depth);
  if (nb::hasattr(object, "dtype")) {
    // NumPy does not export the bfloat16 of ml_dtypes.
    if (nb::hasattr(object, "__array_interface__") && nb::str(object.attr("dtype")).equal(nb::str("bfloat16"))) {
      Tensor bits = convert(object.attr("view")("uint16"), {.name = parameter.name}, depth).tensor();
      bits.dtype = kBFloat16;
      return parameter.kind == Kind::kScalar && bits.shape.empty() ? Value(bits.get(0)) : Value(std::move(bits));
    }
    // A NumPy scalar, or an array that DLPack cannot describe as it is: byte-swapped, or strided within elements.
    if (depth <= kMaxTupleDepth && nb::hasattr(object.attr("dtype"), "newbyteorder")) {
      const nb::object native =
          nb::module_::import_("numpy").attr("array")(object, object.attr("dtype").attr("newbyteorder")("="));
      return convert(native, parameter, kMaxTupleDepth + 1);
    }
    throw Error(codes::kDTypeMismatch, {}, "`{}` has dtype {}, and cannot be passed by DLPack", parameter.name,
                nb::str("{}").format(object.attr("dtype")).c_str());
  }
  if (PyCallable_Check(object.ptr()) == 0) return Opaque{keep_alive(object)};
  return Value([function = keep_alive(object)](Arguments args) {
    const nb::gil_scoped_acquire locked;
    return to_value(nb::handle(static_cast<PyObject*>(function.get()))(*tuple_of(mapped(args, to_python))),
                    {.name = "the result"});
  });
}

/// What a call gives for each parameter. A list, a tuple or a dict that is given for `x` holds `x.0` or `x.key`, if the
/// function has such parameters.
class GivenArguments {
 public:
  GivenArguments(const std::string& function, const std::vector<Parameter>& params)
      : function_(function), params_(params), given_(params.size()) {}

  void add(nb::handle value) {
    const size_t next = std::ranges::find_if(given_, [](nb::handle each) { return !each; }) - given_.begin();
    if (next == params_.size()) {
      throw Error(codes::kArgumentCount, {}, "`{}` takes {} ({}), but is given more", function_,
                  counted(params_.size(), "argument"), join(names()));
    }
    const std::string& name = params_[next].name;
    if (!is_container(value) || !contains(name, '.') || params_[next].kind != Kind::kTensor) {
      given_[next] = nb::borrow(value);
      return;
    }
    add(name.substr(0, name.find('.')), value);
  }

  void add(const std::string& name, nb::handle value) {
    const auto param = std::ranges::find(params_, name, &Parameter::name);
    if (param != params_.end()) {
      if (std::exchange(given_[param - params_.begin()], nb::borrow(value)))
        throw Error(codes::kArgumentCount, {}, "`{}` is given `{}` twice", function_, name);
      return;
    }
    const auto is_part = [&](const Parameter& each) { return each.name.starts_with(name + "."); };
    if (!is_container(value) || std::ranges::none_of(params_, is_part)) {
      throw Error(codes::kUndefinedName, {}, "`{}` has no parameter `{}`", function_, name)
          .help("it has: {}", join(names()));
    }
    size_t position = 0;
    for (const nb::handle item : value) {
      const bool is_key = nb::isinstance<nb::dict>(value);
      add(is_key ? strf("{}.{}", name, nb::str(item).c_str()) : strf("{}.{}", name, position++),
          is_key ? nb::object(value[item]) : nb::borrow(item));
    }
  }

  Values converted() const {
    Values values;
    values.reserve(params_.size());
    for (const Parameter& param : params_) {
      if (!given_[values.size()]) {
        throw Error(codes::kArgumentCount, {}, "`{}` needs the argument `{}`, which is {}", function_, param.name,
                    param.type);
      }
      values.push_back(convert(given_[values.size()], param, 0));
    }
    return values;
  }

  std::vector<std::string> names() const {
    return mapped(params_, [](const Parameter& param) { return param.name; });
  }

 private:
  static bool is_container(nb::handle value) {
    return nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value) || nb::isinstance<nb::dict>(value);
  }

  const std::string& function_;
  const std::vector<Parameter>& params_;
  std::vector<nb::object> given_;
};

Tensor empty_tensor(nb::handle shape, const std::string& dtype) {
  const DType element = DType::parse(dtype).value_or(kVoid);
  if (!is_computable(element) || element.is_vector())
    throw Error(codes::kInvalidArgument, {}, "a tensor cannot have dtype `{}`", dtype);
  return Tensor::allocate(element, to_value(shape, {.name = "the shape", .kind = Kind::kShape}).shape());
}

}  // namespace

Value to_value(nb::handle object, const Parameter& parameter) { return convert(object, parameter, 0); }

nb::object to_python(const Value& value) {
  if (const auto* tensor = value.as<Tensor>()) return nb::cast(*tensor, nb::rv_policy::copy);
  if (const auto* fields = value.as<Values>()) return tuple_of(mapped(*fields, to_python));
  if (const auto* shape = value.as<Extents>())
    return nb::module_::import_("relaxc.runtime").attr("ShapeTuple")(tuple_of(*shape));
  if (const auto* text = value.as<std::string>()) return nb::cast(*text);
  if (const auto* dtype = value.as<DType>()) return nb::cast(to_string(*dtype));
  if (const auto* opaque = value.as<Opaque>()) return nb::borrow(static_cast<PyObject*>(opaque->object.get()));
  if (const auto* scalar = value.as<Scalar>()) {
    if (scalar->dtype.is_float()) return nb::float_(scalar->real);
    if (scalar->dtype.is_bool()) return nb::bool_(!scalar->is_zero());
    return scalar->dtype.is_signed() ? nb::int_(scalar->integer) : nb::int_(scalar->to_bits());
  }
  return value.is_null() ? nb::none() : nb::cast(value, nb::rv_policy::copy);
}

Values bind_arguments(const std::string& function, const std::vector<Parameter>& params, const nb::args& args,
                      const nb::kwargs& kwargs) {
  GivenArguments given(function, params);
  if (args.size() > params.size()) {
    throw Error(codes::kArgumentCount, {}, "`{}` takes {} ({}), but is given {}", function,
                counted(params.size(), "argument"), join(given.names()), args.size());
  }
  for (const nb::handle value : args) given.add(value);
  for (const auto& [key, value] : kwargs) given.add(nb::cast<std::string>(key), value);
  return given.converted();
}

void bind_values(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Tensor>(module, "Tensor",
                     "An array that compiled code returned. Any DLPack consumer can use it without a copy.")
      .def_prop_ro("shape", [](const Tensor& tensor) { return tuple_of(tensor.shape); })
      .def_prop_ro("dtype", [](const Tensor& tensor) { return to_string(tensor.dtype); })
      .def(
          "numpy", [](const Tensor& tensor) { return to_numpy(tensor, nb::none(), Py_True); },
          "A copy, as a NumPy array.")
      .def_prop_ro("device", [](const Tensor&) { return nb::module_::import_("relaxc.runtime").attr("cpu")(); })
      .def(
          "copyfrom",
          [](nb::handle_t<Tensor> self, nb::handle array) {
            const auto& target = nb::cast<const Tensor&>(self);
            if (target.bytes.is_read_only()) throw Error(codes::kInvalidArgument, {}, "the tensor is read-only");
            const Tensor source = to_value(array, {.name = "the array", .kind = Kind::kTensor}).tensor();
            if (!(source.shape == target.shape))
              throw Error(codes::kShapeMismatch, {}, "cannot copy shape {} into {}", source.shape, target.shape);
            for (int64_t i = 0; source.dtype != target.dtype && i < source.size(); ++i) target.set(i, source.get(i));
            if (source.dtype == target.dtype && source.size() > 0)
              std::memmove(target.bytes.data(), source.bytes.data(), source.bytes.size());
            return nb::borrow(self);
          },
          "Overwrites the elements with those of an array of the same shape, and returns this tensor.")
      .def("__dlpack__", to_capsule)
      .def("__dlpack_device__",
           [](const Tensor& tensor) {
             return nb::make_tuple(static_cast<int>(tensor.device.kind), tensor.device.index);
           })
      .def("__array__", to_numpy, "dtype"_a.none() = nb::none(), "copy"_a.none() = nb::none())
      .def("__getstate__",
           [](const Tensor& tensor) {
             return nb::make_tuple(tuple_of(tensor.shape), to_string(tensor.dtype),
                                   nb::bytes(tensor.bytes.data(), tensor.bytes.size()));
           })
      .def("__setstate__",
           [](Tensor& tensor, const nb::tuple& state) {
             const auto elements = nb::cast<nb::bytes>(state[2]);
             const Tensor copy = empty_tensor(state[0], nb::cast<std::string>(state[1]));
             if (elements.size() != copy.bytes.size())
               throw Error(codes::kInvalidArgument, {}, "the pickled elements do not fill shape {}", copy.shape);
             std::memcpy(copy.bytes.data(), elements.data(), elements.size());
             new (&tensor) Tensor(copy);
           })
      .def("__repr__", [](const Tensor& tensor) {
        return strf("relaxc.Tensor(shape={}, dtype=\"{}\")", tensor.shape, tensor.dtype);
      });

  module.def(
      "tensor", [](nb::handle array) { return to_value(array, {.name = "the array", .kind = Kind::kTensor}).tensor(); },
      "array"_a.none());
  module.def("empty", empty_tensor);

  nb::class_<Value>(module, "Object", "A closure or storage that compiled code returned, to be called or passed back.")
      .def("__call__",
           [](const Value& callee, const nb::args& args) {
             const Value given = to_value(args, {.name = "an argument"});
             Value result;
             {
               const Unlocked unlocked;
               result = callee.function()(given.tuple());
             }
             return to_python(result);
           })
      .def("__repr__", [](const Value& value) { return strf("<relaxc: {}>", describe(value)); });
}

}  // namespace relaxc::python
