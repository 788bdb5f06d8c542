#include "support/error.h"

#include <algorithm>

#include "support/printable.h"

namespace relaxc {
namespace {

constexpr std::string_view kBold = "1";
constexpr std::string_view kRed = "1;31";
constexpr std::string_view kGreen = "1;32";
constexpr std::string_view kCyan = "1;36";
/// Columns shown on each side of the start of a span, so that a very long line stays readable.
constexpr uint32_t kExcerptReach = 100;

class Renderer {
 public:
  explicit Renderer(bool colour) : colour_(colour) {}

  void message(const Span& span, std::string_view label, std::string_view style, std::string_view text) {
    if (!out_.empty()) out_ += '\n';
    if (span) out_ += paint(printable(to_string(span)) + ": ", kBold);
    out_ += paint(strf("{}: ", label), style);
    out_ += printable(text);
    if (span) excerpt(span, style);
  }

  std::string take() { return std::move(out_); }

 private:
  std::string paint(const std::string& text, std::string_view style) const {
    return colour_ ? strf("\x1b[{}m{}\x1b[0m", style, text) : text;
  }

  void excerpt(const Span& span, std::string_view style) {
    const std::string_view line = span.source->line(span.line);
    if (line.empty()) return;
    std::string shown;
    std::string indent;
    size_t width = 0;
    uint32_t column = 0;
    for (const char byte : line) {
      const bool starts_character = (static_cast<unsigned char>(byte) & 0xC0) != 0x80;
      column += starts_character ? 1 : 0;
      if (column + kExcerptReach < span.column) continue;
      if (column > span.column + kExcerptReach) break;
      const bool is_control = static_cast<unsigned char>(byte) < ' ' && byte != '\t';
      shown += is_control ? '?' : byte;
      if (!starts_character) continue;
      if (column < span.column) {
        indent += byte == '\t' ? '\t' : ' ';
      } else if (span.end_line > span.line || column < span.end_column) {
        ++width;
      }
    }
    const std::string marks = "^" + std::string(std::max<size_t>(width, 1) - 1, '~');
    out_ += strf("\n{:>5} | {}\n{:>5} | {}{}", span.line, shown, "", indent, paint(marks, style));
  }

  bool colour_;
  std::string out_;
};

}  // namespace

std::string render(const Diagnostic& diagnostic, bool colour) {
  Renderer renderer(colour);
  renderer.message(diagnostic.span, strf("error[{}]", diagnostic.code.name), kRed, diagnostic.message);
  for (const Note& note : diagnostic.notes) renderer.message(note.span, "note", kCyan, note.message);
  if (!diagnostic.help.empty()) renderer.message({}, "help", kGreen, diagnostic.help);
  return renderer.take();
}

Error&& Error::suggest(std::string_view name, const std::vector<std::string>& candidates) {
  const std::string nearest = nearest_name(name, candidates);
  return nearest.empty() ? std::move(*this) : help("did you mean `{}`?", nearest);
}

Error&& Error::locate(const Span& span) {
  for (Diagnostic& diagnostic : diagnostics_) diagnostic.span = diagnostic.span.or_else(span);
  return std::move(*this);
}

const char* Error::what() const noexcept {
  try {
    std::string text;
    for (const Diagnostic& diagnostic : diagnostics_) text += (text.empty() ? "" : "\n") + render(diagnostic);
    if (text != rendered_) rendered_ = std::move(text);  // Earlier results stay valid while nothing changes.
    return rendered_.c_str();
  } catch (const std::bad_alloc&) {
    return diagnostics_.empty() ? "" : diagnostics_.front().message.c_str();
  }
}

void fail_assertion(std::string_view what, const char* file, int line) {
  throw InternalError(strf("internal error at {}:{}: {}\nThis is a bug in relaxc.", file, line, what));
}

}  // namespace relaxc
