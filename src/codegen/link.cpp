#include <lld/Common/Driver.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/raw_ostream.h>

#include <mutex>

#include "codegen/native.h"
#include "support/codes.h"
#include "support/containers.h"
#include "support/file.h"

LLD_HAS_DRIVER(elf)

namespace relaxc {

Bytes link_shared_object(const std::vector<std::string>& objects) {
  // LLD reads and writes only files.
  llvm::SmallString<128> created;
  std::error_code problem = llvm::sys::fs::createUniqueDirectory("relaxc", created);
  const auto require_no_problem = [&] {
    if (problem)
      throw Error(codes::kIo, {}, "cannot write to the temporary folder: {}", problem.message())
          .help("set TMPDIR to a writable folder");
  };
  require_no_problem();
  const std::string folder(created);
  const auto clean_up =
      llvm::make_scope_exit([&] { static_cast<void>(llvm::sys::fs::remove_directories(folder).value()); });

  const std::string image = folder + "/kernels.so";
  std::vector<std::string> args = {"ld.lld",      "-shared",       "--threads=1", "-z",
                                   "noexecstack", "--discard-all", "-o",          image};
  for (const std::string& object : objects) {
    llvm::raw_fd_ostream file(args.emplace_back(strf("{}/{}.o", folder, args.size())), problem);
    require_no_problem();
    file << object;
    file.close();
    problem = file.error();
    file.clear_error();
    require_no_problem();
  }

  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const std::vector<const char*> argv = mapped(args, [](const std::string& arg) { return arg.c_str(); });
  if (lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    throw Error(codes::kIo, {}, "cannot link the compiled code: {}", messages);
  }
  return Bytes::copy_of(read_file(image).view());
}

}  // namespace relaxc
