#include "ir/op.h"

#include <algorithm>

#include "ir/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

std::optional<AttrValue> convert(Kind kind, const AttrValue& value);

std::optional<AttrValue> convert_list(Kind item_kind, const AttrValue& value) {
  AttrList items = value.as<AttrList>() ? *value.as<AttrList>() : AttrList(1, value);
  for (AttrValue& item : items) {
    const std::optional<AttrValue> converted = convert(item_kind, item);
    if (!converted) return std::nullopt;
    item = *converted;
  }
  return AttrValue(items);
}

std::optional<AttrValue> convert(Kind kind, const AttrValue& value) {
  const auto when = [](bool suits, const AttrValue& result) {
    return suits ? std::optional<AttrValue>(std::in_place, result) : std::nullopt;
  };
  const std::optional<int64_t> integer = value.as_int();
  switch (kind) {
    case Kind::kBoolAttr: return when(integer.has_value(), integer != 0);
    case Kind::kIntAttr: return when(integer.has_value(), integer);
    case Kind::kFloatAttr:
      if (const auto* expr = value.as<PrimExpr>()) {
        return when((*expr)->kind == PrimKind::kConst, (*expr)->value.as_double());
      }
      return integer ? when(true, static_cast<double>(*integer)) : when(value.as<double>(), value);
    case Kind::kStringAttr: return when(value.as<std::string>(), value);
    case Kind::kDTypeAttr:
      if (const auto* name = value.as<std::string>()) return when(DType::parse(*name).has_value(), DType::parse(*name));
      return when(value.is_none() || value.as<DType>(), value.is_none() ? AttrValue(kVoid) : value);
    case Kind::kIntsAttr: return convert_list(Kind::kIntAttr, value);
    case Kind::kFloatsAttr: return convert_list(Kind::kFloatAttr, value);
    case Kind::kIndexMapAttr: return when(value.as<Ref<IndexMap>>(), value);
    default: return value;
  }
}

std::string_view expectation(Kind kind) {
  switch (kind) {
    case Kind::kBoolAttr: return "True or False";
    case Kind::kIntAttr: return "a constant integer";
    case Kind::kFloatAttr: return "a constant number";
    case Kind::kStringAttr: return "a string";
    case Kind::kDTypeAttr: return "a dtype";
    case Kind::kIntsAttr: return "a list of constant integers";
    case Kind::kFloatsAttr: return "a list of constant numbers";
    default: return "an index map";
  }
}

}  // namespace

Attrs complete_attrs(const OpDef& op, const Attrs& given, const Span& span) {
  Attrs result = given;
  std::vector<std::string> known;
  for (const Param& param : op.params) {
    if (!param.is_attr()) continue;
    known.emplace_back(param.name);
    if (!given.contains(param.name)) {
      if (!param.fallback) throw Error(codes::kArgumentCount, span, "{} needs the argument `{}`", op.name, param.name);
      result.set(param.name, *param.fallback);
      continue;
    }
    const AttrValue& value = given[param.name];
    if (value.is_none() && param.is_nullable()) continue;
    std::optional<AttrValue> converted = convert(param.kind, value);
    if (!converted) {
      throw Error(codes::kInvalidArgument, span, "`{}` of {} must be {}, but is {}", param.name, op.name,
                  expectation(param.kind), value);
    }
    result.set(param.name, std::move(*converted));
  }
  for (const auto& [name, value] : given) {
    if (op.takes_any_attrs || contains(known, name)) continue;
    throw Error(codes::kInvalidArgument, span, "{} has no attribute `{}`", op.name, name).suggest(name, known);
  }
  return result;
}

void check_input_count(const OpDef& op, size_t count, const Span& span) {
  size_t least = 0;
  size_t most = 0;
  for (const Param& param : op.params) {
    if (param.kind == Kind::kRest) most = SIZE_MAX;
    if (!param.is_input() || param.kind == Kind::kRest) continue;
    least += param.is_nullable() ? 0 : 1;
    most += most == SIZE_MAX ? 0 : 1;
  }
  if (count >= least && count <= most) return;
  const std::string_view bound = least == most ? "" : (count < least ? "at least " : "at most ");
  throw Error(codes::kArgumentCount, span, "{} takes {}{}, but is given {}", op.name, bound,
              counted(count < least ? least : most, "input"), count);
}

}  // namespace relaxc
