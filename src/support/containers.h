#pragma once

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <vector>

namespace relaxc {

/// `fn` applied to each item, in order.
template <class Range, class Fn>
auto mapped(const Range& items, Fn&& fn) {
  std::vector<std::decay_t<decltype(fn(*std::begin(items)))>> result;
  result.reserve(std::size(items));
  for (const auto& item : items) result.push_back(fn(item));
  return result;
}

template <class T, class Range>
void append(std::vector<T>& to, const Range& items) {
  to.insert(to.end(), std::begin(items), std::end(items));
}

template <class T>
std::vector<T> concatenated(std::vector<T> first, const std::vector<T>& second) {
  append(first, second);
  return first;
}

template <class Range, class T>
bool contains(const Range& items, const T& item) {
  return std::find(std::begin(items), std::end(items), item) != std::end(items);
}

/// The position of the first `item`, or -1.
template <class Range, class T>
int index_of(const Range& items, const T& item) {
  const auto found = std::find(std::begin(items), std::end(items), item);
  return found == std::end(items) ? -1 : static_cast<int>(found - std::begin(items));
}

/// The value stored under `key`, or null.
template <class Map, class Key>
auto find_in(Map& map, const Key& key) -> decltype(&map.begin()->second) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

/// Lets a range-for walk `items` from the back.
template <class Range>
auto reversed(Range& items) {
  struct View {
    Range* range;
    auto begin() const { return std::rbegin(*range); }
    auto end() const { return std::rend(*range); }
  };
  return View{&items};
}

}  // namespace relaxc
