#include "support/printable.h"

#include "support/text.h"

namespace relaxc {

std::string printable(std::string_view text) {
  std::string out;
  for (const unsigned char byte : text) {
    if (byte < ' ' || byte == 0x7F) {
      out += strf("\\x{:02x}", byte);
    } else {
      out += static_cast<char>(byte);
    }
  }
  return out;
}

}  // namespace relaxc
