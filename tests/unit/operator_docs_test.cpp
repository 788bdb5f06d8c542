// Keeps the generated parts of docs/operators.md and docs/onnx.md current. RELAXC_UPDATE=1 rewrites them.

#include <cstdlib>
#include <map>

#include "onnx/translators.h"
#include "ops/registry.h"
#include "runtime/builtins.h"
#include "support/containers.h"
#include "support/file.h"

namespace relaxc {
namespace {

/// Everything in the page after its marker is `generated`.
void expect_current(const std::string& page, const std::string& generated) {
  constexpr std::string_view kMarker = "<!-- The rest is generated: RELAXC_UPDATE=1 build/dev/tests/relaxc_tests -->\n";
  const std::string path = RELAXC_SOURCE_DIR "/docs/" + page;
  const std::string text(read_file(path).view());
  ASSERT_NE(text.find(kMarker), std::string::npos);
  const std::string wanted = text.substr(0, text.find(kMarker) + kMarker.size()) + generated;
  if (std::getenv("RELAXC_UPDATE")) return write_file(path, wanted);
  EXPECT_EQ(text, wanted) << "run again with RELAXC_UPDATE=1";
}

bool runs(const OpDef& op) {
  const bool is_bytecode = op.name == "call_tir" || op.name == "call_tir_inplace" || op.name == "call_dps_packed" ||
                           op.name == "builtin.scan";
  return op.has_loops() || op.expand || !op.infer || find_builtin(op.name) || is_bytecode;
}

TEST(Docs, ListEveryOperator) {
  std::string page;
  for (const bool runnable : {true, false}) {
    page +=
        strf("\n## {}\n\n| Operator | Result |\n| --- | --- |\n", runnable ? "Compiled" : "Checked and printed only");
    for (const OpDef* op : all_ops()) {
      if (runs(*op) != runnable) continue;
      page +=
          strf("| `{}` | {}{} |\n", written_signature(*op), op->doc, op->effect == Effect::kImpure ? " Impure." : "");
    }
  }
  expect_current("operators.md", page);
}

TEST(Docs, ListEveryOnnxOperator) {
  std::map<std::string_view, std::map<std::string_view, std::vector<int64_t>>> domains;
  for (const onnx::Translator* entry : onnx::all_translators())
    domains[entry->domain][entry->op_type].push_back(entry->since);
  std::string page;
  for (const auto& [domain, operators] : domains) {
    page += strf("\n### {}\n\n| Operator | From opset |\n| --- | --- |\n", domain.empty() ? "ai.onnx" : domain);
    for (const auto& [name, opsets] : operators) page += strf("| `{}` | {} |\n", name, opsets.front());
  }
  expect_current("onnx.md", page);
}

}  // namespace
}  // namespace relaxc
