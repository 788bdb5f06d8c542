#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace relaxc {

template <class Signature>
class FunctionRef;

/// A callback parameter. It does not own the callable, so never store one.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F>
    requires(!std::is_same_v<F, FunctionRef> && !std::is_function_v<F> &&
             std::is_invocable_r_v<Result, const F&, Args...>)
  FunctionRef(const F& callable)
      : callable_(std::addressof(callable)), call_([](const void* erased, Args... args) -> Result {
          return static_cast<Result>((*static_cast<const F*>(erased))(std::forward<Args>(args)...));
        }) {}

  FunctionRef(Result (*function)(Args...))
      : callable_(reinterpret_cast<const void*>(function)), call_([](const void* erased, Args... args) -> Result {
          return reinterpret_cast<Result (*)(Args...)>(const_cast<void*>(erased))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace relaxc
