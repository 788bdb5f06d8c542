#include "support/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <system_error>
#include <tuple>

#include "support/cancellation.h"
#include "support/codes.h"

namespace relaxc {
namespace {

/// Of waiting for a pipe.
constexpr int kMsBetweenStops = 50;

Error io_error(const std::string& path, std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  return {codes::kIo, Span::named(path), "cannot {} the file: {}", action, reason};
}

/// The files of /proc are regular too, but claim to be empty.
bool is_mappable(const struct stat& status) { return S_ISREG(status.st_mode) && status.st_size > 0; }

Bytes map_range(const Descriptor& file, const std::string& path, size_t offset, size_t size) {
  const size_t before = offset % sysconf(_SC_PAGESIZE);
  const size_t length = before + size;
  void* const data = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(),
                          static_cast<off_t>(offset - before));
  if (data == MAP_FAILED) throw io_error(path, "map");
  return Bytes(std::shared_ptr<void>(data, [length](void* mapping) { munmap(mapping, length); }), data, length)
      .slice(before, size);
}

}  // namespace

Descriptor::Descriptor(const std::string& path, int flags) : fd_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

bool Descriptor::write_all(std::span<const std::string_view> pieces) const {
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      stop_if_asked();
      const ssize_t written = write(fd_, rest.data(), std::min(rest.size(), kBytesBetweenStops));
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) rest.remove_prefix(written);
    }
  }
  return true;
}

// Without `O_NONBLOCK`, opening a pipe would wait for a writer.
RegularFile::RegularFile(std::string path) : path_(std::move(path)), file_(path_, O_RDONLY | O_NONBLOCK) {
  if (file_.get() < 0 || fstat(file_.get(), &status_) != 0) throw io_error(path_, "open");
  if (!S_ISREG(status_.st_mode)) throw Error(codes::kIo, Span::named(path_), "this is not a regular file");
}

Bytes RegularFile::copy(size_t offset, size_t size) const {
  Bytes content = Bytes::allocate_to_fill(size);
  size_t done = 0;
  for (ssize_t count = -1; done < size && count != 0; done += std::max<ssize_t>(count, 0)) {
    stop_if_asked();
    count = pread(file_.get(), content.data() + done, std::min(size - done, kBytesBetweenStops),
                  static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) throw io_error(path_, "read");
  }
  struct stat now{};
  if (fstat(file_.get(), &now) != 0) throw io_error(path_, "read");
  const auto version = [](const struct stat& s) { return std::tuple(s.st_size, s.st_mtim.tv_sec, s.st_mtim.tv_nsec); };
  if (done < size || version(now) != version(status_))
    throw Error(codes::kIo, Span::named(path_), "the file changed while it was being read");
  return content;
}

Bytes RegularFile::map(size_t offset, size_t size) const {
  RELAXC_ASSERT(offset <= this->size() && size <= this->size() - offset);
  return size == 0 ? Bytes::allocate(0) : map_range(file_, path_, offset, size);
}

Bytes copy_file(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !is_mappable(status)) return read_file(path);
  const RegularFile file(path);
  return file.copy(0, file.size());
}

Bytes read_file(const std::string& path) {
  const Descriptor file(path, O_RDONLY);
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) throw io_error(path, "open");
  if (is_mappable(status)) return map_range(file, path, 0, status.st_size);
  std::string content;
  char chunk[1 << 14];
  for (ssize_t count = -1; count != 0; content.append(chunk, std::max<ssize_t>(count, 0))) {
    pollfd wanted{.fd = file.get(), .events = POLLIN};
    for (int ready = 0; ready == 0 || (ready < 0 && errno == EINTR);) {
      stop_if_asked();
      ready = poll(&wanted, 1, kMsBetweenStops);
    }
    count = read(file.get(), chunk, sizeof chunk);
    if (count < 0 && errno != EINTR) throw io_error(path, "read");
  }
  return Bytes::copy_of(content);
}

void write_file(const std::string& path, std::string_view content) { write_file(path, std::span(&content, 1)); }

void write_file(const std::string& path, std::span<const std::string_view> pieces) {
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    const Descriptor file(path, O_WRONLY);
    if (file.get() < 0 || !file.write_all(pieces)) throw io_error(path, "write");
    return;
  }
  char resolved[PATH_MAX];
  const std::string target = realpath(path.c_str(), resolved) ? resolved : path;  // A link keeps pointing at it.
  // Named at random, since writers in different containers may share a folder and have the same process number.
  std::random_device random;
  const std::string draft =
      strf("{}relaxc-{:08x}{:08x}.tmp", target.substr(0, target.rfind('/') + 1), random(), random());
  const Descriptor file(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (file.get() < 0) throw io_error(path, "create");
  if (exists) fchmod(file.get(), status.st_mode);
  try {
    if (!file.write_all(pieces) || fsync(file.get()) != 0 || std::rename(draft.c_str(), target.c_str()) != 0)
      throw io_error(path, "write");
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace relaxc
