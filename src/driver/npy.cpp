#include "driver/npy.h"

#include <zlib.h>

#include <charconv>
#include <cstring>

#include "driver/codes.h"
#include "ir/type.h"
#include "support/file.h"
#include "support/printable.h"

namespace relaxc {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Header {
  DType dtype;
  bool is_big_endian = false;
  bool is_column_major = false;
  Extents shape;
};

[[noreturn]] void fail(std::string_view why) {
  throw Error(codes::kInvalidNpy, {}, "not a readable .npy file: {}", why);
}

/// The text after `'key':` in the header's dictionary.
std::string_view entry(std::string_view header, std::string_view key) {
  const size_t name = header.find(strf("'{}'", key));
  const size_t start = name == std::string_view::npos ? name : header.find_first_not_of(": ", name + key.size() + 2);
  if (start == std::string_view::npos) fail(strf("its header has no `{}`", key));
  return header.substr(start);
}

Header parse_header(std::string_view text) {
  Header header;
  std::string_view descr = entry(text, "descr").substr(1);
  descr = descr.substr(0, descr.find('\''));
  constexpr std::pair<std::string_view, DType> kDTypes[] = {
      {"b1", kBool},   {"i1", kInt8},   {"i2", kInt16},  {"i4", kInt32},   {"i8", kInt64},   {"u1", kUInt8},
      {"u2", kUInt16}, {"u4", kUInt32}, {"u8", kUInt64}, {"f2", kFloat16}, {"f4", kFloat32}, {"f8", kFloat64}};
  for (const auto& [name, dtype] : kDTypes) {
    if (descr.size() == 3 && descr.ends_with(name)) header.dtype = dtype;
  }
  if (header.dtype.is_void()) fail("its elements are not bools, integers or floats");
  header.is_big_endian = descr.front() == '>';
  header.is_column_major = entry(text, "fortran_order").starts_with("True");

  std::string_view shape = entry(text, "shape").substr(1);
  while (true) {
    shape.remove_prefix(std::min(shape.find_first_not_of(", L"), shape.size()));
    if (shape.starts_with(')')) return header;
    int64_t extent = 0;
    const auto [end, status] = std::from_chars(shape.data(), shape.data() + shape.size(), extent);
    if (status != std::errc()) fail("its shape is malformed");
    if (header.shape.size() == kMaxRank) throw Error(codes::kLimit, {}, "the array has more than {} axes", kMaxRank);
    header.shape.push_back(extent);
    shape.remove_prefix(end - shape.data());
  }
}

/// The row-major, little-endian copy of `data`.
Tensor rearranged(const Header& header, const std::byte* data) {
  Tensor tensor = Tensor::allocate(header.dtype, header.shape);
  const size_t width = header.dtype.size();
  for (int64_t target = 0; target < tensor.size(); ++target) {
    int64_t source = target;
    if (header.is_column_major) {
      source = 0;
      for (int64_t axis = std::ssize(header.shape), rest = target; axis-- > 0; rest /= header.shape[axis]) {
        source = source * header.shape[axis] + rest % header.shape[axis];
      }
    }
    std::byte* const element = tensor.bytes.data() + target * width;
    std::memcpy(element, data + source * width, width);
    if (header.is_big_endian) std::reverse(element, element + width);
  }
  return tensor;
}

void put(std::string& out, uint64_t value, int bytes) {
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(value >> (8 * i));
}

/// As the name of a file in an archive, which cannot then lead out of the folder that it is unpacked in.
std::string harmless(const std::string& name) {
  std::string text = printable(name);
  for (size_t dots = 0; (dots = text.find("../", dots)) != std::string::npos;) text.replace(dots, 2, "__");
  return text;
}

}  // namespace

Tensor decode_npy(const Bytes& content) {
  const std::string_view text = content.view();
  if (!text.starts_with(kMagic) || text.size() < 12) fail("it does not start as one does");
  const DType length_dtype = text[6] == 1 ? kUInt16 : kUInt32;
  const size_t start = 8 + length_dtype.size();
  const auto length = static_cast<size_t>(Scalar::load(length_dtype, &text[8]).integer);
  if (length > text.size() - start) fail("it ends inside its header");
  const Header header = parse_header(text.substr(start, length));
  const size_t size = Tensor::size_in_bytes(header.dtype, header.shape);
  if (size > text.size() - start - length) fail(strf("it is too short for shape {}", header.shape));
  const Bytes data = content.slice(start + length, size);
  if (header.is_big_endian || header.is_column_major) return rearranged(header, data.data());
  return Tensor{header.dtype, {}, header.shape, data}.clone();
}

Tensor read_npy(const std::string& path) {
  try {
    return decode_npy(read_file(path));
  } catch (Error& error) {
    throw error.locate(Span::named(path));
  }
}

std::string encode_npy(const Tensor& tensor) {
  if (tensor.dtype == kBFloat16) {  // NumPy has none, and float32 holds each exactly.
    const Tensor wide = Tensor::allocate(kFloat32, tensor.shape);
    for (int64_t i = 0; i < wide.size(); ++i) wide.set(i, tensor.get(i));
    return encode_npy(wide);
  }
  std::string header = strf("{{'descr': '<{}{}', 'fortran_order': False, 'shape': {}}}", to_string(tensor.dtype)[0],
                            tensor.dtype.size(), tensor.shape);
  header.resize(align_up(header.size() + 11, 64) - 11, ' ');
  std::string out(kMagic);
  put(out, 1, 2);
  put(out, header.size() + 1, 2);
  return out.append(header).append("\n").append(tensor.bytes.view());
}

std::string encode_npz(const std::vector<std::pair<std::string, Tensor>>& arrays) {
  std::string out;
  std::string directory;
  NameSupply names;
  for (const auto& [stem, tensor] : arrays) {
    const std::string name = names.fresh(harmless(stem)) + ".npy";
    const std::string content = encode_npy(tensor);
    if (out.size() + content.size() > INT32_MAX || name.size() > UINT16_MAX || arrays.size() > UINT16_MAX) {
      throw Error(codes::kLimit, {}, "the results are too large for an .npz file, which holds 2 GB");
    }
    std::string fields;
    put(fields, 20, 2);        // The version needed to extract.
    put(fields, 1 << 11, 2);   // The name is UTF-8.
    put(fields, 0, 2);         // Stored, not compressed.
    put(fields, 0x210000, 4);  // 1 January 1980, so that equal results give equal files.
    put(fields, crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size()), 4);
    put(fields, content.size(), 4);
    put(fields, content.size(), 4);
    put(fields, name.size(), 4);

    directory += "PK\x01\x02";
    put(directory, 20, 2);
    directory += fields + std::string(10, '\0');
    put(directory, out.size(), 4);
    directory += name;
    out.append("PK\x03\x04").append(fields).append(name).append(content);
  }
  std::string end = "PK\x05\x06" + std::string(4, '\0');
  put(end, arrays.size(), 2);
  put(end, arrays.size(), 2);
  put(end, directory.size(), 4);
  put(end, out.size(), 6);
  return out + directory + end;
}

}  // namespace relaxc
