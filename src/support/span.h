#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/ref.h"

namespace relaxc {

/// Something that diagnostics point into: a file's text, or a place with only a name, such as an ONNX node.
class Source : public Object {
 public:
  explicit Source(std::string name, std::string text = {});

  const std::string& name() const { return name_; }
  const std::string& text() const { return text_; }
  /// Line `number`, counted from 1, without its line ending. Empty if there is no such line.
  std::string_view line(uint32_t number) const;

 private:
  std::string name_;
  std::string text_;
  std::vector<size_t> line_starts_;
};

/// A stretch of a source. Lines and columns count from 1, columns in code points, and the end is exclusive.
/// Line 0 means the source as a whole.
struct Span {
  Ref<Source> source;
  uint32_t line = 0;
  uint32_t column = 0;
  uint32_t end_line = 0;
  uint32_t end_column = 0;

  /// A place that has a name but no text.
  static Span named(std::string name) { return {make(Source(std::move(name)))}; }

  explicit operator bool() const { return static_cast<bool>(source); }
  /// This span, or `fallback` if this one is empty.
  const Span& or_else(const Span& fallback) const { return source ? *this : fallback; }
  /// From the start of this span to the end of `last`.
  Span through(const Span& last) const { return {source, line, column, last.end_line, last.end_column}; }
};

/// `file:line:column`, or as much of it as is known.
std::string to_string(const Span& span);

}  // namespace relaxc
