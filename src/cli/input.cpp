#include "cli/commands.h"
#include "script/parse.h"
#include "support/file.h"

namespace relaxc::cli {

std::vector<Module> load_modules(const std::string& path, Dialect dialect) {
  return parse_modules(make(Source(path, std::string(read_file(path).view()))), {.dialect = dialect});
}

}  // namespace relaxc::cli
