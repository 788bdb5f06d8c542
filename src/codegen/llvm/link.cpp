// LLD reads and writes only files. To write a regular one it would install signal handlers, in place of the host's, so
// it is given a pipe to write to. It reads from a file in memory.

#include <fcntl.h>
#include <lld/Common/CommonLinkerContext.h>
#include <lld/Common/Driver.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/raw_ostream.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "codegen/llvm/native.h"
#include "codegen/llvm/threads.h"
#include "runtime/process_wide.h"
#include "support/codes.h"
#include "support/containers.h"
#include "support/file.h"
#include "support/thread.h"

LLD_HAS_DRIVER(elf)

namespace relaxc {
namespace {

constexpr size_t kLinkerBytes = size_t{4} << 20;
constexpr size_t kLinkerBytesPerInputByte = 8;

/// LLD's state is global, so whoever runs it holds this.
struct LinkerTurn {};

Error link_error(std::string_view reason) { return {codes::kIo, {}, "cannot link the compiled code: {}", reason}; }

void require_success(bool succeeded) {
  if (!succeeded) throw link_error(std::generic_category().message(errno));
}

std::string path_of(const Descriptor& file) { return strf("/proc/self/fd/{}", file.get()); }

/// As one file, the objects take one descriptor however many they are.
void write_archive(const std::vector<std::string>& objects, const Descriptor& file) {
  std::vector<llvm::NewArchiveMember> members;
  members.reserve(objects.size());
  for (const std::string& object : objects) members.emplace_back(llvm::MemoryBufferRef(object, "kernel.o"));
  const std::unique_ptr<llvm::MemoryBuffer> archive = llvm::cantFail(llvm::writeArchiveToBuffer(
      members, llvm::SymtabWritingMode::NoSymtab, llvm::object::Archive::K_GNU, true, false));
  const std::string_view content = archive->getBuffer();
  require_success(file.write_all({&content, 1}));
}

void run_linker(const std::vector<std::string>& objects, const Descriptor& output) {
  size_t size = 0;
  for (const std::string& object : objects) size += object.size();
  const MemoryClaim claim(kLinkerBytes + kLinkerBytesPerInputByte * size);
  if (!claim.is_granted()) throw std::bad_alloc();
  const Descriptor input(memfd_create("relaxc-objects", MFD_CLOEXEC));
  require_success(input.get() >= 0);
  write_archive(objects, input);

  const std::vector<std::string> args = {"ld.lld",          "-shared",       "--threads=1", "-z",
                                         "noexecstack",     "--discard-all", "-o",          path_of(output),
                                         "--whole-archive", path_of(input)};
  const std::vector<const char*> argv = mapped(args, [](const std::string& arg) { return arg.c_str(); });
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const ProcessWide<LinkerTurn> turn;
  const auto clean_up = llvm::make_scope_exit(lld::CommonLinkerContext::destroy);
  if (!lld::elf::link(argv, stream, stream, false, false)) throw link_error(messages);
}

/// Hands `take` what comes through `pipe`, until `is_done`. It cannot wait for the pipe's end instead: a child that the
/// host forks meanwhile would hold that open.
void drain(const Descriptor& pipe, const std::atomic<bool>& is_done, FunctionRef<void(std::string_view)> take) {
  char chunk[1 << 14];
  for (bool is_last = false; !is_last;) {
    pollfd wanted{.fd = pipe.get(), .events = POLLIN};
    poll(&wanted, 1, 1);
    is_last = is_done;
    for (ssize_t count = 0; (count = read(pipe.get(), chunk, sizeof chunk)) > 0;) take(std::string_view(chunk, count));
  }
}

}  // namespace

Bytes link_shared_object(const std::vector<std::string>& objects) {
  int ends[2];
  require_success(pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0);  // LLD opens its end anew, to block.
  const Descriptor from_linker(ends[0]);
  const Descriptor to_caller(ends[1]);
  std::atomic<bool> is_done = false;
  std::exception_ptr failure;
  std::thread linker = start_thread([&] {
    try {
      run_linker(objects, to_caller);
    } catch (...) {
      failure = std::current_exception();
    }
    is_done = true;
  });
  std::string image;
  bool is_whole = true;
  drain(from_linker, is_done, [&](std::string_view chunk) {
    try {
      if (is_whole) image += chunk;
    } catch (const std::bad_alloc&) {
      is_whole = false;  // The rest is still read, so that the linker ends.
    }
  });
  linker.join();
  if (failure) std::rethrow_exception(failure);
  if (!is_whole) throw std::bad_alloc();
  return Bytes::copy_of(image);
}

}  // namespace relaxc
