#include "script/print.h"

#include <ostream>

#include "cli/commands.h"
#include "driver/load.h"
#include "driver/pipeline.h"
#include "support/file.h"

namespace relaxc::cli {

int PrintCommand::run(const Console& console) const {
  const std::vector<Pass> chosen = passes_named(passes, {Target::named(target), given.dims, given.read_inputs()});
  WellFormedInstrument checker;
  const PassContext context{{&checker}};
  std::string text;
  for (const Module& module : load_modules(file, reading)) {
    if (!text.empty()) text += '\n';
    text += print_script(context.run_enabled(chosen, module), {.dialect = emit, .with_constants = with_constants});
  }
  if (output.empty()) {
    console.out << text;
  } else {
    write_file(output, text);
  }
  return kSuccess;
}

}  // namespace relaxc::cli
