#include "support/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <system_error>

#include "support/codes.h"

namespace relaxc {
namespace {

Error io_error(const std::string& path, std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  return {codes::kIo, Span::named(path), "cannot {} the file: {}", action, reason};
}

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags) : fd_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }

  bool write_all(std::span<const std::string_view> pieces) const {
    for (std::string_view rest : pieces) {
      while (!rest.empty()) {
        const ssize_t written = write(fd_, rest.data(), rest.size());
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) rest.remove_prefix(written);
      }
    }
    return true;
  }

 private:
  int fd_;
};

}  // namespace

Bytes read_file(const std::string& path) {
  const Descriptor file(path, O_RDONLY);
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) throw io_error(path, "open");
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const auto size = static_cast<size_t>(status.st_size);
    void* const data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
    if (data == MAP_FAILED) throw io_error(path, "map");
    return {std::shared_ptr<void>(data, [size](void* mapping) { munmap(mapping, size); }), data, size};
  }
  std::string content;
  char chunk[1 << 14];
  while (const ssize_t count = read(file.get(), chunk, sizeof chunk)) {
    if (count < 0 && errno != EINTR) throw io_error(path, "read");
    if (count > 0) content.append(chunk, count);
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
  if (file.write_all(pieces) && fsync(file.get()) == 0 && std::rename(draft.c_str(), target.c_str()) == 0) return;
  const int cause = errno;
  unlink(draft.c_str());
  errno = cause;
  throw io_error(path, "write");
}

}  // namespace relaxc
