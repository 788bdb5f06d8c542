// A GGUF file is a header, typed metadata, a table of tensors, and their elements.

#include "llm/gguf_file.h"

#include <bit>

#include "support/cancellation.h"
#include "support/containers.h"
#include "support/git_lfs.h"

namespace relaxc::llm {
namespace {

constexpr int64_t kString = 8;
constexpr int64_t kArray = 9;
/// By the number of their type.
constexpr DType kNumbers[] = {kUInt8, kInt8, kUInt16, kInt16,  kUInt32, kInt32,  kFloat32,
                              kBool,  kVoid, kVoid,   kUInt64, kInt64,  kFloat64};

class Reader {
 public:
  explicit Reader(const RegularFile& file) : content_(file.map(0, file.size())), place_(Span::named(file.path())) {}

  size_t position() const { return position_; }
  /// For messages.
  void now_in(std::string part) { part_ = std::move(part); }
  Error error(const std::string& complaint) const { return {codes::kInvalidModel, place_, "{}", complaint}; }

  std::string_view bytes(uint64_t count) {
    if (count > content_.size() - position_) {
      throw error(strf("the file ends after {}, inside {}", counted(content_.size(), "byte"), part_))
          .help("it is truncated or damaged, so copy or download it again");
    }
    return content_.view().substr(std::exchange(position_, position_ + count), count);
  }
  int64_t integer(DType dtype) { return Scalar::load(dtype, bytes(dtype.size()).data()).integer; }
  std::string_view text() { return bytes(integer(kUInt64)); }
  std::string name() {
    constexpr size_t kLongest = 65535;
    const std::string_view found = text();
    if (found.size() > kLongest)
      throw error(strf("a name in {} has {} bytes, but the most is {}", part_, found.size(), kLongest));
    return std::string(found);
  }
  /// How many items follow. Each takes many times more memory than it does of the file.
  uint64_t count() {
    constexpr uint64_t kMostItems = 1 << 23;
    const uint64_t claimed = integer(kUInt64);
    if (claimed > kMostItems - items_)
      throw error(strf("{} claims {} items, but a file can have {} in all", part_, claimed, kMostItems));
    items_ += claimed;
    return claimed;
  }

  Json value(int64_t type, int depth = 0) {
    constexpr int kDeepest = 4;
    if (type == kString) return text();
    if (type == kArray && depth < kDeepest) {
      const int64_t item_type = integer(kUInt32);
      Json items = Json::array();
      for (uint64_t left = count(); left > 0; --left) items.push_back(value(item_type, depth + 1));
      return items;
    }
    if (type >= std::ssize(kNumbers) || type == kArray) throw error(strf("{} has the unknown type {}", part_, type));
    if (kNumbers[type].is_bool()) return integer(kUInt8) != 0;
    const Scalar number = Scalar::load(kNumbers[type], bytes(kNumbers[type].size()).data());
    return number.dtype.is_float() ? Json(number.real) : Json(number.integer);
  }

 private:
  Bytes content_;
  Span place_;
  size_t position_ = 0;
  uint64_t items_ = 0;
  std::string part_ = "its header";
};

void set_type(Weights& weights, int64_t type) {
  const std::map<int64_t, DType> floats = {{0, kFloat32}, {1, kFloat16}, {30, kBFloat16}};
  const std::span formats = frontend::block_formats();
  if (const auto format = std::ranges::find(formats, type, &frontend::BlockFormat::number); format != formats.end()) {
    weights.blocks = &*format;
  } else if (floats.contains(type)) {
    weights.dtype = floats.at(type);
  } else {
    const std::map<int64_t, std::string> names = {{16, "iq2_xxs"}, {17, "iq2_xs"}, {18, "iq3_xxs"}, {19, "iq1_s"},
                                                  {21, "iq3_s"},   {22, "iq2_s"},  {29, "iq1_m"}};
    throw weights
        .error(codes::kUnsupported, strf("has the quantisation {}, which is not supported",
                                         names.contains(type) ? names.at(type) : strf("number {}", type)))
        .help("the types are: f32, f16, bf16, {}",
              join(mapped(formats, [](const frontend::BlockFormat& each) { return each.name; })));
  }
}

Weights read_entry(Reader& in, const std::shared_ptr<const RegularFile>& file) {
  constexpr int64_t kHighestRank = 4;
  Weights weights{.name = in.name(), .file = file};
  const int64_t rank = in.integer(kUInt32);
  if (rank > kHighestRank) throw weights.error(codes::kInvalidModel, strf("has rank {}", rank));
  Ints shape(rank);
  for (int64_t& extent : reversed(shape)) extent = in.integer(kInt64);
  weights.shape = shape;
  set_type(weights, in.integer(kUInt32));
  weights.offset = in.integer(kUInt64);
  return weights;
}

}  // namespace

GgufFile::GgufFile(const std::string& path) {
  constexpr int64_t kUsualAlignment = 32;
  const auto file = std::make_shared<const RegularFile>(path);
  Reader in(*file);
  if (in.bytes(4) != "GGUF")
    throw with_lfs_hint(in.error("this is no GGUF file, since it does not start with `GGUF`"),
                        file->map(0, file->size()).view());
  if (const int64_t version = in.integer(kUInt32); version != 2 && version != 3)
    throw Error(codes::kUnsupported, Span::named(path),
                "this is GGUF version {}, but only 2 and 3, little-endian, are supported", version);
  uint64_t tensor_count = in.count();
  for (uint64_t left = in.count(); left > 0; --left) {
    stop_if_asked();
    in.now_in("its metadata");
    const std::string key = in.name();
    in.now_in(strf("the setting `{}`", key));
    if (metadata.contains(key)) throw in.error(strf("the setting `{}` is given twice", key));
    metadata[key] = in.value(in.integer(kUInt32));
  }
  in.now_in("its table of tensors");
  for (; tensor_count > 0; --tensor_count) {
    stop_if_asked();
    const Weights weights = read_entry(in, file);
    if (!tensors.emplace(weights.name, weights).second) throw weights.error(codes::kInvalidModel, "is listed twice");
  }
  const std::string key = "general.alignment";
  const int64_t alignment =
      Settings({{key, metadata.value(key, Json())}}, Span::named(path)).count(key, kUsualAlignment);
  for (auto& [name, weights] : tensors) {
    if (weights.offset % alignment != 0)
      throw weights.error(codes::kInvalidModel,
                          strf("has the offset {}, which is no multiple of {}", weights.offset, alignment));
    if (weights.offset <= file->size()) weights.offset += align_up(in.position(), alignment);
    weights.check();
  }
  require_apart(tensors);
}

}  // namespace relaxc::llm
