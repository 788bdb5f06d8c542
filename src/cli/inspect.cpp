#include <nlohmann/json.hpp>
#include <ostream>

#include "cli/commands.h"
#include "runtime/artifact/artifact.h"
#include "runtime/executable.h"
#include "support/containers.h"
#include "support/file.h"
#include "support/printable.h"

namespace relaxc::cli {
namespace {

using Json = nlohmann::ordered_json;

/// The functions that the host program has to register, as far as the bytecode names them.
std::vector<std::string> registered_names(const Program& program) {
  std::vector<std::string> names;
  for (const ProgramFunction& function : program.functions) {
    for (const Instruction& instruction : function.code) {
      if (instruction.opcode == Opcode::kExtern && !contains(names, program.texts[instruction.index]))
        names.push_back(program.texts[instruction.index]);
    }
  }
  return names;
}

Json to_json(const Dimension& dimension) {
  if (dimension.kind == Dimension::Kind::kConstant) return dimension.value;
  return dimension.text.empty() ? Json() : Json(dimension.text);
}

Json to_json(const Parameter& parameter) {
  using enum Parameter::Kind;
  constexpr const char* kKinds[] = {"any", "tensor", "shape", "scalar", "tuple"};
  const auto list = [](const auto& items) {
    return Json(mapped(items, [](const auto& item) { return to_json(item); }));
  };
  Json out = {{"name", parameter.name}, {"type", parameter.type}, {"kind", kKinds[static_cast<int>(parameter.kind)]}};
  if (!parameter.dtype.is_void()) out["dtype"] = to_string(parameter.dtype);
  if (parameter.kind == kTensor) out["device"] = "cpu";
  if (parameter.shape && parameter.kind != kScalar) out["shape"] = list(*parameter.shape);
  if (parameter.kind == kTuple) out["fields"] = list(parameter.fields);
  return out;
}

/// The one that would run here, or else the first.
const Program& described(const std::vector<Program>& programs) {
  const Program* const chosen = choose_program(programs);
  return chosen ? *chosen : programs.front();
}

std::string as_json(const std::vector<Program>& programs, const std::vector<Section>& sections) {
  const Program& program = described(programs);
  Json out = {{"format_version", kArtifactVersion}, {"producer", program.producer},
              {"target", program.cpu.name},         {"architecture", program.cpu.architecture},
              {"features", program.cpu.features},   {"runs_here", program.cpu.unmet().empty()},
              {"kernels", program.kernels.size()},  {"calls", registered_names(program)},
              {"sections", Json::array()},          {"functions", Json::array()}};
  for (const Program& each : programs) {
    out["targets"].push_back({{"name", each.cpu.name},
                              {"architecture", each.cpu.architecture},
                              {"features", each.cpu.features},
                              {"lacks", each.cpu.unmet()}});
  }
  for (const Section& section : sections)
    out["sections"].push_back({{"tag", section.tag}, {"offset", section.offset}, {"size", section.content.size()}});
  for (const ProgramFunction& function : program.functions) {
    if (!function.is_public) continue;
    out["functions"].push_back({{"name", function.name},
                                {"parameters", mapped(function.params, [](const auto& p) { return to_json(p); })},
                                {"result", to_json(function.result)}});
  }
  return out.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string verdict(const Program& program, const Program& chosen) {
  const std::vector<std::string> unmet = program.cpu.unmet();
  if (!unmet.empty()) return "which this machine cannot run: it lacks " + join(unmet);
  return &program == &chosen ? "which this machine runs" : "which this machine passes over for a better one";
}

std::string as_text(const std::vector<Program>& programs, const std::vector<Section>& sections) {
  const Program& program = described(programs);
  std::string out;
  const auto row = [&](std::string_view label, const std::string& text) {
    out += strf("{:<10}{}\n", label, printable(text));
  };
  row("format", strf("version {}, made by {}", kArtifactVersion, program.producer));
  for (const Program& each : programs) {
    row("target", strf("{}, {}", each.cpu.name, verdict(each, program)));
    if (!each.cpu.features.empty()) row("features", join(each.cpu.features, " "));
  }
  row("kernels", std::to_string(program.kernels.size()));
  if (const std::vector<std::string> names = registered_names(program); !names.empty()) row("calls", join(names));
  for (const Section& section : sections)
    row("section", strf("{} at {}, {}", section.tag, section.offset, counted(section.content.size(), "byte")));
  for (const ProgramFunction& function : program.functions) {
    if (!function.is_public) continue;
    out += '\n';
    row("function", function.name);
    for (const Parameter& param : function.params) row("  takes", param.name + ": " + param.type);
    const Parameter& result = function.result;
    for (const Parameter& part : result.fields.empty() ? std::span(&result, 1) : std::span(result.fields))
      row("  gives", part.name + ": " + part.type);
  }
  return out;
}

}  // namespace

int InspectCommand::run(const Console& console) const {
  const Bytes content = read_file(file);
  try {
    const std::vector<Program> programs = decode_artifact(content, {.verify_weights = verify_weights});
    console.out << (format == "json" ? as_json : as_text)(programs, split_sections(content));
  } catch (Error& error) {
    throw error.locate(Span::named(file));
  }
  return kSuccess;
}

}  // namespace relaxc::cli
