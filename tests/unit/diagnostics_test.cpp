// Keeps the declared codes, docs/diagnostics.md and the tests in step.

#include <filesystem>
#include <map>
#include <regex>

#include "support/containers.h"
#include "support/file.h"
#include "unit/round_trip.h"

namespace relaxc {
namespace {

std::string text_of(const std::string& path) { return std::string(read_file(path).view()); }

/// The files under `folder` whose names end in one of `endings`, one after the other.
std::string all_text(const std::string& folder, const std::vector<std::string>& endings) {
  std::string text;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(RELAXC_SOURCE_DIR "/" + folder)) {
    const std::string path = entry.path();
    if (std::ranges::any_of(endings, [&](const std::string& end) { return path.ends_with(end); }))
      text += text_of(path);
  }
  return text;
}

/// The name of each code's constant, by the code.
std::map<std::string, std::string> declared_codes() {
  const std::string text = all_text("src", {"/codes.h"});
  const std::regex declaration(R"re(Code (k\w+)\{"([^"]+)"\})re");
  std::map<std::string, std::string> codes;
  for (std::sregex_iterator each(text.begin(), text.end(), declaration); each != std::sregex_iterator(); ++each) {
    EXPECT_TRUE(codes.emplace((*each)[2], (*each)[1]).second) << (*each)[2] << " is declared twice";
  }
  return codes;
}

struct Example {
  std::string language;
  std::string text;
};

std::map<std::string, Example> documented_codes() {
  const std::string page = text_of(RELAXC_SOURCE_DIR "/docs/diagnostics.md");
  const auto between = [&](size_t from, size_t to) { return page.substr(from, to - from); };
  std::map<std::string, Example> examples;
  for (size_t heading = page.find("\n### "); heading != std::string::npos;) {
    const size_t next = page.find("\n### ", heading + 1);
    const size_t fence = page.find("\n```", heading);
    const size_t body = page.find('\n', fence + 1);
    const std::string code = between(heading + 5, page.find('\n', heading + 1));
    if (fence < next) examples[code] = {between(fence + 4, body), between(body, page.find("```", body))};
    heading = next;
  }
  return examples;
}

TEST(Diagnostics, ExactlyTheDeclaredCodesAreDocumentedWithAnExample) {
  const auto keys = [](const auto& table) { return mapped(table, [](const auto& entry) { return entry.first; }); };
  EXPECT_EQ(keys(documented_codes()), keys(declared_codes()));
}

TEST(Diagnostics, EachScriptInTheDocsGivesItsCodeAndNoOther) {
  for (const auto& [code, example] : documented_codes()) {
    if (example.language != "python") continue;
    try {
      parse_text(example.text);
      ADD_FAILURE() << "the example of " << code << " is accepted";
    } catch (const Error& error) {
      EXPECT_EQ(error.code().name, code) << error.what();
      EXPECT_EQ(error.diagnostics().size(), 1U) << error.what();
    }
  }
}

TEST(Diagnostics, SomeTestExpectsEachCode) {
  const std::string tests = all_text("tests", {".py", ".cpp"});
  std::map<std::string, Example> examples = documented_codes();
  for (const auto& [code, constant] : declared_codes()) {
    if (examples[code].language == "python") continue;  // The test above runs it.
    const std::string forms[] = {"[" + code + "]", "[" + code + "\\]", '"' + code + '"', "codes::" + constant + "}",
                                 "codes::" + constant + ")"};
    EXPECT_TRUE(std::ranges::any_of(forms, [&](const std::string& form) {
      return tests.find(form) != std::string::npos;
    })) << code;
  }
}

}  // namespace
}  // namespace relaxc
