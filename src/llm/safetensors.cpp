// A safetensors file is the length of a header, that header in JSON, and the elements.

#include "llm/safetensors.h"

#include <filesystem>

#include "llm/settings.h"
#include "support/git_lfs.h"

namespace relaxc::llm {

WeightsByName read_safetensors(const std::string& path) {
  constexpr size_t kLengthBytes = 8;
  const auto file = std::make_shared<const RegularFile>(path);
  const Span place = Span::named(path);
  const uint64_t length =
      file->size() < kLengthBytes ? UINT64_MAX : Scalar::load(kUInt64, file->map(0, kLengthBytes).data()).integer;
  if (length == UINT64_MAX || length > file->size() - kLengthBytes)
    throw with_lfs_hint(Error(codes::kInvalidModel, place,
                              "this is no safetensors file, or it is truncated: its header ends beyond its {}",
                              counted(file->size(), "byte")),
                        file->map(0, file->size()).view());
  Json header = parse_object(file->map(kLengthBytes, length).view(), place);
  header.erase("__metadata__");
  const std::map<std::string, DType> dtypes = {{"F32", kFloat32}, {"F16", kFloat16}, {"BF16", kBFloat16}};
  Settings entries(header, place);
  WeightsByName all;
  for (const auto& item : header.items()) {
    Settings entry = entries.part(item.key());
    Weights& weights = all[item.key()] = {.name = item.key(), .file = file, .shape = entry.get<Ints>("shape")};
    const auto dtype = entry.get<std::string>("dtype");
    if (!dtypes.contains(dtype))
      throw weights.error(codes::kUnsupported, strf("has the type {}, but must be F32, F16 or BF16", dtype));
    weights.dtype = dtypes.at(dtype);
    const Ints range = entry.get<Ints>("data_offsets");
    if (range.size() != 2 || range[0] < 0 || range[1] < range[0])
      throw weights.error(codes::kInvalidModel, strf("has the offsets {}, which are no range", tuple_text(range)));
    weights.offset = kLengthBytes + length + range[0];
    weights.check();
    if (std::cmp_not_equal(range[1] - range[0], weights.size()))
      throw weights.error(codes::kInvalidModel, strf("has {} bytes, but its shape {} needs {}", range[1] - range[0],
                                                     weights.shape, weights.size()));
  }
  require_apart(all);
  return all;
}

WeightsByName read_safetensors_in(const std::string& folder) {
  const std::string whole = folder + "/model.safetensors";
  const std::string index = whole + ".index.json";
  if (std::error_code absent; std::filesystem::exists(whole, absent)) return read_safetensors(whole);
  if (std::error_code absent; !std::filesystem::exists(index, absent))
    throw Error(codes::kInvalidModel, Span::named(folder),
                "the folder has neither model.safetensors nor model.safetensors.index.json");
  Settings homes = Settings::of_file(index).part("weight_map");
  std::set<std::string> shards;
  for (const std::string& name : homes.names()) shards.insert(homes.file_name(name));
  WeightsByName all;
  for (const std::string& shard : shards) {
    WeightsByName own = read_safetensors(strf("{}/{}", folder, shard));
    all.merge(own);
    if (!own.empty()) throw own.begin()->second.error(codes::kInvalidModel, "is in two shards");
  }
  for (const std::string& name : homes.names()) {
    if (!all.contains(name)) throw homes.error(name, "names a shard that lacks this tensor");
  }
  return all;
}

}  // namespace relaxc::llm
