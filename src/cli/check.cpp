#include <nlohmann/json.hpp>
#include <ostream>

#include "cli/commands.h"
#include "driver/load.h"

namespace relaxc::cli {
namespace {

using Json = nlohmann::ordered_json;

Json place_of(const Span& span) {
  Json place = {{"file", span ? Json(span.source->name()) : Json()}};
  if (span.line == 0) return place;
  place.update(
      Json{{"line", span.line}, {"column", span.column}, {"end_line", span.end_line}, {"end_column", span.end_column}});
  return place;
}

Json to_json(const Diagnostic& diagnostic) {
  Json entry = {{"severity", "error"}, {"code", diagnostic.code.name}, {"message", diagnostic.message}};
  entry.update(place_of(diagnostic.span));
  entry["notes"] = Json::array();
  for (const Note& note : diagnostic.notes)
    entry["notes"].emplace_back(Json{{"message", note.message}}).update(place_of(note.span));
  if (!diagnostic.help.empty()) entry["help"] = diagnostic.help;
  return entry;
}

}  // namespace

int CheckCommand::run(const Console& console) const {
  Json entries = Json::array();
  for (const std::string& file : files) {
    try {
      load_modules(file, reading);
    } catch (Error& error) {
      if (format == "text") console.report(error);
      for (const Diagnostic& diagnostic : error.locate(Span::named(file)).diagnostics())
        entries.push_back(to_json(diagnostic));
    }
  }
  if (format == "json") console.out << entries.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
  return entries.empty() ? kSuccess : kBadInput;
}

}  // namespace relaxc::cli
