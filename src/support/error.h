#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "support/span.h"
#include "support/text.h"

namespace relaxc {

/// The stable name of a kind of mistake. Each layer declares its own in `codes.h`; docs/diagnostics.md lists them.
struct Code {
  std::string_view name;
  bool operator==(const Code&) const = default;
};

struct Note {
  Span span;
  std::string message;
};

struct Diagnostic {
  Code code;
  Span span;
  std::string message;
  std::vector<Note> notes;
  std::string help;
};

/// `file:line:column: error[code]: message`, then the underlined source line, the notes and the help.
std::string render(const Diagnostic& diagnostic, bool colour = false);

/// Whatever a user can get wrong. Holds one diagnostic or more; `what()` is all of them rendered.
///
///     throw Error(codes::kShapeMismatch, span, "needs {} rows", n).note(other, "declared here").help("transpose it");
class Error : public std::exception {
 public:
  template <class... Args>
  Error(Code code, const Span& span, Pattern<sizeof...(Args)> pattern, const Args&... args)
      : diagnostics_{Diagnostic{code, span, strf(pattern, args...)}} {}
  explicit Error(std::vector<Diagnostic> diagnostics) : diagnostics_(std::move(diagnostics)) {}

  template <class... Args>
  Error&& note(const Span& span, Pattern<sizeof...(Args)> pattern, const Args&... args) {
    diagnostics_.back().notes.push_back({span, strf(pattern, args...)});
    return std::move(*this);
  }
  template <class... Args>
  Error&& help(Pattern<sizeof...(Args)> pattern, const Args&... args) {
    diagnostics_.back().help = strf(pattern, args...);
    return std::move(*this);
  }
  /// Adds "did you mean" if one of `candidates` is close to `name`.
  Error&& suggest(std::string_view name, const std::vector<std::string>& candidates);
  /// Places the diagnostics that have no place yet.
  Error&& locate(const Span& span);

  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }
  Code code() const { return diagnostics_.front().code; }
  const char* what() const noexcept override;

 private:
  std::vector<Diagnostic> diagnostics_;
  mutable std::string rendered_;
};

/// A bug in relaxc itself.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void fail_assertion(std::string_view what, const char* file, int line);

}  // namespace relaxc

/// For our own invariants only, and always on.
#define RELAXC_ASSERT(condition) ((condition) ? void() : ::relaxc::fail_assertion(#condition, __FILE_NAME__, __LINE__))
#define RELAXC_UNREACHABLE() ::relaxc::fail_assertion("unreachable", __FILE_NAME__, __LINE__)
