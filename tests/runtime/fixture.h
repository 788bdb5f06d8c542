#pragma once

#include <gtest/gtest.h>
#include <relaxc/runtime.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

namespace relaxc {

/// A dense tensor that holds its own elements.
template <class T>
struct Array {
  RelaxcValue value() {
    tensor = {.data = elements.data(),
              .device = {kDLCPU, 0},
              .ndim = static_cast<int32_t>(shape.size()),
              .dtype = {std::is_floating_point_v<T> ? kDLFloat : kDLInt, 8 * sizeof(T), 1},
              .shape = shape.data()};
    return {.kind = RELAXC_TENSOR, .as = {.tensor = &tensor}};
  }

  std::vector<int64_t> shape;
  std::vector<T> elements;
  DLTensor tensor{};
};

template <class T>
std::vector<T> elements_of(const RelaxcValue& value) {
  if (value.kind != RELAXC_TENSOR) return {};
  const DLTensor& tensor = *value.as.tensor;
  int64_t count = 1;
  for (int32_t axis = 0; axis < tensor.ndim; ++axis) count *= tensor.shape[axis];
  return {static_cast<const T*>(tensor.data), static_cast<const T*>(tensor.data) + count};
}

inline RelaxcValue integer(int64_t value) { return {.kind = RELAXC_INT, .as = {.integer = value}}; }

struct Result : RelaxcValue {
  Result(const RelaxcExecutable* executable, const char* function, const std::vector<RelaxcValue>& args)
      : RelaxcValue(), status(relaxc_call(executable, function, args.data(), args.size(), this)) {}
  Result(const Result&) = delete;
  ~Result() { relaxc_release(this); }

  /// The code of the failure, or "".
  std::string failure() const { return status == 0 ? "" : relaxc_last_error_code(); }

  int status;
};

/// Has the stored artifact loaded, whose source is tests/artifacts/version1.py.
class RuntimeTest : public testing::Test {
 protected:
  static constexpr const char* kPath = RELAXC_SOURCE_DIR "/tests/artifacts/version1.rlx";

  void SetUp() override {
#if !defined(__x86_64__)
    GTEST_SKIP() << "the stored code is for x86-64";
#endif
    ASSERT_EQ(relaxc_load(kPath, 0, &executable), 0) << relaxc_last_error();
    ASSERT_EQ(relaxc_set_threads(executable, 3), 0);
  }
  void TearDown() override { relaxc_unload(executable); }

  Result call(const char* function, const std::vector<RelaxcValue>& args) const { return {executable, function, args}; }

  Result ones(int64_t count) const { return call("ones", {{RELAXC_SHAPE, 1, {.extents = &count}}}); }

  /// Whether `main` is right for that many rows of zeros, whose softmax is a third everywhere.
  bool main_is_right(int64_t rows) const {
    Array<float> x{{rows, 4}, std::vector<float>(rows * 4)};
    const std::vector<float> y = elements_of<float>(call(nullptr, {x.value()}));
    const double expected = std::sin(1.0 / 3) + static_cast<double>(rows) / 3;
    const auto is_close = [&](float actual) { return std::abs(actual - expected) <= 1e-3 * expected; };
    return std::ssize(y) == rows * 3 && std::ranges::all_of(y, is_close);
  }

  /// Whether `shifted`, which uses scratch memory and a parallel loop, is right for that many elements.
  bool shifted_is_right(int32_t count) const {
    Array<int32_t> a{{count}, std::vector<int32_t>(count, count)};
    Array<int32_t> b{{count}, std::vector<int32_t>(count)};
    return call("shifted", {a.value(), integer(0), b.value()}).status == 0 &&
           std::ranges::count(b.elements, count + 1) == count;
  }

  RelaxcExecutable* executable = nullptr;
};

}  // namespace relaxc
