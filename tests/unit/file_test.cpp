// Runs every tests/**/*.py that has `# RUN: relaxc ... %s` lines, and compares what the commands write with the file's
// `#|` lines. A diagnostic stands under the line that it points at, and all else at the end.
// With RELAXC_UPDATE=1 in the environment, the `#|` lines are rewritten instead.

#include <filesystem>
#include <map>
#include <regex>
#include <sstream>

#include "cli/cli.h"
#include "support/file.h"
#include "unit/round_trip.h"

namespace relaxc {
namespace {

using Lines = std::vector<std::string>;

constexpr std::string_view kRun = "# RUN: relaxc ";

Lines lines_of(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::string margin_of(const std::string& line) { return line.substr(0, line.find_first_not_of(" \t")); }

bool is_expectation(const std::string& line) { return line.compare(margin_of(line).size(), 2, "#|") == 0; }

/// What the commands of one file wrote, by the number of the line that it goes under.
class Outcome {
 public:
  explicit Outcome(std::string path) : path_(std::move(path)), lines_(lines_of(std::string(read_file(path_).view()))) {
    for (const std::string& line : lines_) {
      if (line.starts_with(kRun)) run(line.substr(kRun.size()));
    }
  }

  /// The file as it should be.
  std::string text() {
    std::string text;
    for (size_t number = 1; number <= lines_.size() + 1; ++number) {
      const std::string line = number <= lines_.size() ? lines_[number - 1] : "#|";
      if (!is_expectation(line)) text += line + '\n';
      for (const std::string& written : under_[number])
        text += margin_of(line) + (written.empty() ? "#|" : "#| ") + written + '\n';
    }
    return text;
  }

 private:
  void run(const std::string& command) {
    Lines args;
    std::istringstream words(command);
    for (std::string word; words >> word;) args.push_back(word == "%s" ? path_ : word);
    std::ostringstream out;
    std::ostringstream err;
    const int status = run_cli(args, out, err);
    EXPECT_NE(status, 70) << err.str();
    EXPECT_TRUE(err.str().empty() || status != 0) << err.str();
    add_diagnostics(err.str());
    for (std::string line : lines_of(out.str())) {
      if (const size_t at = line.find(path_); at != std::string::npos) line.replace(at, path_.size(), "%s");
      under_[lines_.size() + 1].push_back(line);
    }
  }

  void add_diagnostics(const std::string& text) {
    static const std::regex kExcerpt(R"( *\d* \| .*)");
    static const std::regex kPlace(R"(:(\d+):(\d+: (error|note).*))");
    const size_t end = lines_.size() + 1;
    size_t place = end;
    for (std::string line : lines_of(text)) {
      if (std::regex_match(line, kExcerpt)) continue;
      if (line.starts_with(path_)) line.erase(0, path_.size());
      if (std::smatch parts; std::regex_match(line, parts, kPlace)) {
        const size_t number = std::min<size_t>(std::stoul(parts[1]), end);
        if (parts[3] == "error") place = number;
        line = (number == place ? "" : strf("line {:+}, ", distance(place, number))) + parts[2].str();
      } else if (line.starts_with(": ") || line.starts_with("error")) {
        place = end;
        line.erase(0, line.find("error"));
      }
      under_[place].push_back(line);
    }
  }

  /// Counts no expectations, so that adding some changes none of the others.
  int64_t distance(size_t from, size_t to) const {
    if (to < from) return -distance(to, from);
    return std::count_if(lines_.begin() + static_cast<int64_t>(from - 1), lines_.begin() + static_cast<int64_t>(to - 1),
                         std::not_fn(is_expectation));
  }

  std::string path_;
  Lines lines_;
  std::map<size_t, Lines> under_;
};

class FileTest : public testing::TestWithParam<std::string> {};

TEST_P(FileTest, MeetsItsExpectations) {
  const std::string path = RELAXC_SOURCE_DIR "/tests/" + GetParam();
  const std::string text(read_file(path).view());
  const std::string wanted = Outcome(path).text();
  if (!std::getenv("RELAXC_UPDATE")) {
    EXPECT_EQ(text, wanted) << "if the change is right, run again with RELAXC_UPDATE=1";
  } else if (text != wanted) {
    write_file(path, wanted);
  }

  std::vector<Module> modules;
  try {
    modules = parse_modules(make(Source(path, text)));
  } catch (const Error&) {
    return;  // Its diagnostics were compared above.
  }
  for (const Module& module : modules)
    expect_round_trip(module, text.find("check_well_formed=False") == std::string::npos);
}

Lines test_files() {
  const std::filesystem::path root = RELAXC_SOURCE_DIR "/tests";
  Lines files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (entry.path().extension() != ".py") continue;
    const Lines lines = lines_of(std::string(read_file(entry.path()).view()));
    if (std::ranges::any_of(lines, [](const std::string& line) { return line.starts_with(kRun); })) {
      files.push_back(entry.path().lexically_relative(root));
    }
  }
  std::ranges::sort(files);
  return files;
}

INSTANTIATE_TEST_SUITE_P(Files, FileTest, testing::ValuesIn(test_files()), [](const auto& test) {
  return std::regex_replace(test.param.substr(0, test.param.size() - 3), std::regex("\\W"), "_");
});

}  // namespace
}  // namespace relaxc
