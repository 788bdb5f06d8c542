#include "driver/build_id.h"

#include <dlfcn.h>
#include <link.h>

#include <span>

#include "support/containers.h"
#include "support/error.h"

namespace relaxc {

std::string build_id() {
  Dl_info library;
  dladdr(reinterpret_cast<const void*>(&build_id), &library);
  const auto* const base = static_cast<const unsigned char*>(library.dli_fbase);
  const auto* const header = reinterpret_cast<const ElfW(Ehdr)*>(base);
  for (const auto& segment : std::span(reinterpret_cast<const ElfW(Phdr)*>(base + header->e_phoff), header->e_phnum)) {
    const auto padded = [&](size_t size) { return (size + segment.p_align - 1) & -segment.p_align; };
    for (size_t at = 0; segment.p_type == PT_NOTE && at < segment.p_memsz;) {
      const auto* const note = reinterpret_cast<const ElfW(Nhdr)*>(base + segment.p_vaddr + at);
      const size_t content = at + padded(sizeof *note + note->n_namesz);
      const std::span bytes(base + segment.p_vaddr + content, note->n_descsz);
      if (note->n_type == NT_GNU_BUILD_ID)
        return join(mapped(bytes, [](int byte) { return strf("{:02x}", byte); }), "");
      at = content + padded(note->n_descsz);
    }
  }
  RELAXC_UNREACHABLE();
}

}  // namespace relaxc
