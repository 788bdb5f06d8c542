#include "codegen/digest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

#include "runtime/thread_pool.h"
#include "support/cancellation.h"
#include "support/side_by_side.h"
#include "support/text.h"

namespace relaxc {

std::string digest_of(const std::vector<std::string_view>& parts) {
  constexpr size_t kPiece = size_t{4} << 20;
  llvm::BLAKE3 whole;
  whole.update(strf("{}:", parts.size()));
  std::vector<std::string_view> pieces;
  size_t total = 0;
  for (const std::string_view part : parts) {
    whole.update(strf("{},", part.size()));
    for (size_t start = 0; start < part.size(); start += kPiece) pieces.push_back(part.substr(start, kPiece));
    total += part.size();
  }
  std::vector<llvm::BLAKE3Result<>> hashes(pieces.size());
  run_side_by_side(pieces.size(), std::min<size_t>(available_threads(), total / kPiece + 1), [&](size_t i) {
    stop_if_asked();
    hashes[i] = llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(pieces[i]));
  });
  for (const llvm::BLAKE3Result<>& hash : hashes) whole.update(hash);
  return llvm::toHex(whole.final(), true);
}

}  // namespace relaxc
