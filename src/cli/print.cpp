#include "script/print.h"

#include <ostream>

#include "cli/commands.h"
#include "support/file.h"

namespace relaxc::cli {

int PrintCommand::run(const Console& console) const {
  std::string text;
  for (const Module& module : load_modules(file, dialect)) {
    if (!text.empty()) text += '\n';
    text += print_script(module, {.dialect = emit, .with_constants = with_constants});
  }
  if (output.empty()) {
    console.out << text;
  } else {
    write_file(output, text);
  }
  return kSuccess;
}

}  // namespace relaxc::cli
