#include "ops/user_ops.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "ir/codes.h"
#include "ops/registry.h"

namespace relaxc {
namespace {

constexpr std::string_view kOurPrefix = "relax.";

std::mutex table_mutex;

std::map<std::string, OpDef, std::less<>>& table() {
  static std::map<std::string, OpDef, std::less<>> ops;
  return ops;
}

const OpDef* find_ours(std::string_view name) {
  return name.starts_with(kOurPrefix) ? find_op(name.substr(kOurPrefix.size())) : nullptr;
}

std::string_view first_part(std::string_view name) { return name.substr(0, name.find('.')); }

}  // namespace

OpDef& define_user_op(const std::string& name) {
  if (find_ours(name)) throw Error(codes::kInvalidArgument, {}, "`{}` is built in, so its rules cannot change", name);
  // Passes know our operators by their short names, and some by how those begin.
  const auto begins_alike = [&](const OpDef* ours) { return first_part(ours->name) == first_part(name); };
  if (name.empty() || name.starts_with("call_tir") || std::ranges::any_of(all_ops(), begins_alike)) {
    throw Error(codes::kInvalidArgument, {}, "`{}` could be mistaken for a built-in operator", name)
        .help("give it a prefix of your own, as in `custom.{}`", name);
  }
  const std::scoped_lock lock(table_mutex);
  const auto [entry, is_new] = table().try_emplace(name);
  if (is_new) {
    entry->second = {.name = entry->first,
                     .params = {{"args", Param::Kind::kRest}, {"sinfo_args", Param::Kind::kTypes, AttrValue()}},
                     .takes_any_attrs = true};
  }
  return entry->second;
}

bool is_user_op(const OpDef& op) { return find_op(op.name) != &op; }

std::string full_name(const OpDef& op) { return strf("{}{}", is_user_op(op) ? "" : kOurPrefix, op.name); }

const OpDef& op_of_full_name(std::string_view name) {
  if (const OpDef* ours = find_ours(name)) return *ours;
  const std::scoped_lock lock(table_mutex);
  const auto found = table().find(name);
  if (found == table().end()) throw Error(codes::kUndefinedName, {}, "there is no operator `{}`", name);
  return found->second;
}

}  // namespace relaxc
