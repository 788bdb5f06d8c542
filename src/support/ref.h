#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

namespace relaxc {

/// Base of everything that is shared through `Ref`. A copy starts with no references.
class Object {
 public:
  Object() = default;
  Object(const Object& /*other*/) noexcept {}
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  void retain() const noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() const noexcept {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

 private:
  /// Frees this object and all that only it holds, in a loop: a chain of any depth is safe on a small stack.
  void destroy() const noexcept;

  mutable std::atomic<uintptr_t> references_{0};
};

/// A nullable, shared handle to an immutable `T`. `==` and hashing go by identity.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  /// `node` must have come from `make`.
  Ref(const T* node) : object_(node) { retain(); }
  Ref(const Ref& other) : object_(other.object_) { retain(); }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <class U>
    requires(!std::same_as<U, T> && std::derived_from<U, T>)
  Ref(const Ref<U>& other) : Ref(other.get()) {}
  ~Ref() {
    if (object_) object_->release();
  }
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  const T* get() const { return static_cast<const T*>(object_); }
  const T* operator->() const { return get(); }
  const T& operator*() const { return *get(); }
  explicit operator bool() const { return object_ != nullptr; }
  const Object* identity() const { return object_; }

 private:
  void retain() const {
    if (object_) object_->retain();
  }

  const Object* object_ = nullptr;
};

template <class T, class U>
bool operator==(const Ref<T>& a, const Ref<U>& b) {
  return a.identity() == b.identity();
}

/// Moves a finished node to the heap, after which it never changes.
template <class T>
Ref<T> make(T node) {
  return Ref<T>(new T(std::move(node)));
}

/// A copy of `node` with `change` applied to it.
template <class T, class Change>
Ref<T> edit(const T& node, Change&& change) {
  T copy = node;
  change(copy);
  return make(std::move(copy));
}

[[noreturn]] void fail_downcast();

/// Base of a node family that is told apart by a tag. Each member names its own tag as `kKind`.
template <class Kind>
struct Tagged : Object {
  explicit Tagged(Kind tag) : kind(tag) {}

  template <class T>
  bool is() const {
    return kind == T::kKind;
  }
  /// This node as a `T`, or null if it is something else.
  template <class T>
  const T* as() const {
    return is<T>() ? static_cast<const T*>(this) : nullptr;
  }
  /// This node as a `T`, which the caller knows it to be.
  template <class T>
  const T& to() const {
    if (!is<T>()) fail_downcast();
    return static_cast<const T&>(*this);
  }

  Kind kind;
};

/// The member of the family `Base` that has the tag `K`.
template <class Base, auto K>
struct Member : Base {
  static constexpr auto kKind = K;
  Member() : Base(K) {}
};

}  // namespace relaxc

template <class T>
struct std::hash<relaxc::Ref<T>> {
  size_t operator()(const relaxc::Ref<T>& ref) const noexcept { return std::hash<const void*>()(ref.identity()); }
};
