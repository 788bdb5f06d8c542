#include "runtime/artifact/sections.h"

#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace relaxc {
namespace {

/// As in PNG, the odd bytes expose a transfer that took the file for text.
constexpr std::string_view kMagic = "\x89RLX\r\n\x1a\n";
constexpr size_t kPage = 4096;
constexpr uint32_t kOptional = 1;

struct Header {
  char magic[8];
  uint32_t version;
  uint32_t section_count;
  uint64_t file_size;
};

struct Entry {
  char tag[4];
  uint32_t flags;
  uint64_t offset;
  uint64_t size;
  uint64_t checksum;
};
static_assert(sizeof(Header) == 24 && sizeof(Entry) == 32);

uint64_t checksum_of(std::string_view content) { return XXH3_64bits(content.data(), content.size()); }

/// Where the table ends, and the checksum of it and the header lies.
size_t table_end(size_t section_count) { return sizeof(Header) + section_count * sizeof(Entry); }

template <class T>
void put(std::string& out, const T& record) {
  out.append(reinterpret_cast<const char*>(&record), sizeof record);
}

template <class T>
T get(std::string_view file, size_t offset) {
  T record;
  std::memcpy(&record, file.data() + offset, sizeof record);
  return record;
}

Header read_header(std::string_view file) {
  if (!is_artifact(file)) {
    throw Error(codes::kInvalidArtifact, {}, "not a relaxc artifact: {}",
                file.empty() ? "it is empty" : "it does not start as one does")
        .help("`relaxc compile FILE -o OUT.rlx` makes one from a model");
  }
  if (file.size() < sizeof(Header)) throw Error(codes::kInvalidArtifact, {}, "the artifact is truncated in its header");
  const auto header = get<Header>(file, 0);
  if (header.version > kArtifactVersion) throw newer_artifact(strf("version {} of the format", header.version));
  if (file.size() < header.file_size) {
    throw Error(codes::kInvalidArtifact, {}, "the artifact is truncated: it has {} of its {} bytes", file.size(),
                header.file_size);
  }
  const size_t end = table_end(header.section_count);
  if (header.version == 0 || end + sizeof(uint64_t) > file.size() ||
      get<uint64_t>(file, end) != checksum_of(file.substr(0, end))) {
    throw damaged_artifact("its header does not match its checksum");
  }
  return header;
}

}  // namespace

Error damaged_artifact(std::string_view why) {
  return {codes::kInvalidArtifact, {}, "the artifact is damaged: {}", why};
}

Error newer_artifact(std::string_view what) {
  return Error(codes::kIncompatibleArtifact, {}, "the artifact uses {}, which this runtime does not know", what)
      .help("load it with the release of relaxc that made it, or a later one");
}

void Section::verify() const {
  if (checksum_of(content.view()) != checksum)
    throw damaged_artifact(strf("section {:?} does not match its checksum", tag));
}

bool is_artifact(std::string_view file) { return file.starts_with(kMagic); }

std::vector<Bytes> join_sections(const std::vector<Section>& sections) {
  std::vector<Bytes> pieces(1);
  std::string table;
  size_t end = table_end(sections.size()) + sizeof(uint64_t);
  for (const Section& section : sections) {
    Entry entry{.flags = section.is_optional ? kOptional : 0,
                .offset = &section == &sections.back() ? align_up(end, kPage) : end,
                .size = section.content.size(),
                .checksum = checksum_of(section.content.view())};
    section.tag.copy(entry.tag, sizeof entry.tag);
    put(table, entry);
    pieces.push_back(Bytes::copy_of(std::string(entry.offset - end, '\0')));
    pieces.push_back(section.content);
    end = entry.offset + entry.size;
  }
  Header header{.version = kArtifactVersion, .section_count = static_cast<uint32_t>(sections.size()), .file_size = end};
  kMagic.copy(header.magic, sizeof header.magic);
  std::string front;
  put(front, header);
  front += table;
  put(front, checksum_of(front));
  pieces[0] = Bytes::copy_of(front);
  return pieces;
}

std::vector<Section> split_sections(const Bytes& file) {
  const std::string_view text = file.view();
  const Header header = read_header(text);
  std::vector<Section> sections;
  size_t end = table_end(header.section_count) + sizeof(uint64_t);
  for (size_t i = 0; i < header.section_count; ++i) {
    const auto entry = get<Entry>(text, table_end(i));
    if (entry.offset < end || entry.offset > text.size() || entry.size > text.size() - entry.offset) {
      throw damaged_artifact("its sections overlap, or lie outside it");
    }
    if (text.substr(end, entry.offset - end).find_first_not_of('\0') != std::string_view::npos) {
      throw damaged_artifact("there are stray bytes between its sections");
    }
    if ((entry.flags & ~kOptional) != 0) throw newer_artifact(strf("the section flags {:#x}", entry.flags));
    sections.push_back({std::string(entry.tag, sizeof entry.tag), file.slice(entry.offset, entry.size),
                        entry.flags == kOptional, entry.offset, entry.checksum});
    end = entry.offset + entry.size;
  }
  if (end != text.size() || end != header.file_size) throw damaged_artifact("there are stray bytes after its end");
  return sections;
}

}  // namespace relaxc
