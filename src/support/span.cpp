#include "support/span.h"

#include "support/text.h"

namespace relaxc {

Source::Source(std::string name, std::string text) : name_(std::move(name)), text_(std::move(text)) {
  if (text_.empty()) return;
  line_starts_.push_back(text_.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  for (size_t i = 0; i < text_.size(); ++i) {
    if (text_[i] == '\n' || (text_[i] == '\r' && text_[i + 1] != '\n')) line_starts_.push_back(i + 1);
  }
}

std::string_view Source::line(uint32_t number) const {
  if (number == 0 || number > line_starts_.size()) return {};
  const std::string_view rest = std::string_view(text_).substr(line_starts_[number - 1]);
  return rest.substr(0, rest.find_first_of("\r\n"));
}

std::string to_string(const Span& span) {
  if (!span) return {};
  return span.line == 0 ? span.source->name() : strf("{}:{}:{}", span.source->name(), span.line, span.column);
}

}  // namespace relaxc
