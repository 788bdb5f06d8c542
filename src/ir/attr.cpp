#include "ir/attr.h"

#include <algorithm>

#include "support/containers.h"

namespace relaxc {
namespace {

template <class Entries>
auto position(Entries& entries, std::string_view name) {
  return std::partition_point(entries.begin(), entries.end(), [&](const Attrs::Entry& e) { return e.first < name; });
}

}  // namespace

Attrs::Attrs() = default;
Attrs::Attrs(const Attrs& other) = default;
Attrs::Attrs(Attrs&& other) noexcept = default;
Attrs::~Attrs() = default;

Attrs::Attrs(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

Attrs& Attrs::operator=(Attrs other) noexcept {
  entries_.swap(other.entries_);
  return *this;
}

const AttrValue& Attrs::operator[](std::string_view name) const {
  static const AttrValue none;
  return contains(name) ? position(entries_, name)->second : none;
}

bool Attrs::contains(std::string_view name) const {
  const auto found = position(entries_, name);
  return found != entries_.end() && found->first == name;
}

bool Attrs::flag(std::string_view name) const { return (*this)[name].as_int().value_or(0) != 0; }

void Attrs::set(std::string_view name, AttrValue value) {
  erase(name);
  entries_.emplace(position(entries_, name), name, std::move(value));
}

void Attrs::erase(std::string_view name) {
  if (contains(name)) entries_.erase(position(entries_, name));
}

bool Attrs::empty() const { return entries_.empty(); }
const Attrs::Entry* Attrs::begin() const { return entries_.data(); }
const Attrs::Entry* Attrs::end() const { return entries_.data() + entries_.size(); }

std::optional<int64_t> AttrValue::as_int() const {
  if (const auto* flag = as<bool>()) return *flag ? 1 : 0;
  if (const auto* integer = as<int64_t>()) return *integer;
  if (const auto* expr = as<PrimExpr>()) return expr->as_int();
  return std::nullopt;
}

std::string to_string(const AttrValue& value) {
  if (const auto* flag = value.as<bool>()) return *flag ? "True" : "False";
  if (const auto* integer = value.as<int64_t>()) return std::to_string(*integer);
  if (const auto* real = value.as<double>()) return to_string(Scalar::of(kFloat64, *real));
  if (const auto* text = value.as<std::string>()) return strf("\"{}\"", *text);
  if (const auto* dtype = value.as<DType>()) return strf("\"{}\"", *dtype);
  if (const auto* expr = value.as<PrimExpr>()) return to_string(*expr);
  if (const auto* tensor = value.as<Tensor>()) return strf("a tensor of shape {}", tensor->shape);
  if (const auto* list = value.as<AttrList>()) return strf("[{}]", join(*list));
  if (const auto* map = value.as<Ref<IndexMap>>()) {
    return strf("lambda {}: {}", join((*map)->inputs), tuple_text((*map)->outputs));
  }
  if (const auto* attrs = value.as<Attrs>()) {
    std::vector<std::string> entries;
    for (const auto& [name, entry] : *attrs) entries.push_back(strf("\"{}\": {}", name, entry));
    return strf("{{{}}}", join(entries));
  }
  return "None";
}

}  // namespace relaxc
