#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>

#include "arith/build.h"

// A dtype is its name in Python. A scalar expression is an `int` or a `bool` if it is constant, and otherwise a `Size`.

namespace relaxc::python {

struct Size {
  PrimExpr formula;
};

}  // namespace relaxc::python

namespace nanobind::detail {

template <>
struct type_caster<relaxc::DType> {
  NB_TYPE_CASTER(relaxc::DType, const_name("str"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    std::string_view name;
    if (!try_cast(source, name)) return false;
    value = relaxc::DType::parse(name).value_or(relaxc::kVoid);
    return !value.is_void();
  }
  static handle from_cpp(relaxc::DType dtype, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    return str(to_string(dtype).c_str()).release();
  }
};

template <>
struct type_caster<relaxc::PrimExpr> {
  NB_TYPE_CASTER(relaxc::PrimExpr, const_name("int | Size"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) {
    int64_t number = 0;
    if (isinstance<relaxc::python::Size>(source)) {
      value = inst_ptr<relaxc::python::Size>(source)->formula;
    } else if (isinstance<bool_>(source)) {
      value = relaxc::prim_bool(source.is(Py_True));
    } else if (isinstance<int_>(source) && try_cast(source, number)) {
      value = number;
    } else {
      return false;
    }
    return true;
  }
  static handle from_cpp(const relaxc::PrimExpr& formula, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    const std::optional<int64_t> number = formula.as_int();
    if (!number) return nanobind::cast(relaxc::python::Size{formula}).release();
    return formula->dtype.is_bool() ? bool_(*number != 0).release() : int_(*number).release();
  }
};

}  // namespace nanobind::detail
