#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace relaxc {

namespace cli {
class Host;
}

/// Runs the command line `args`, which do not include the program's name. Returns the exit status: 0 for success,
/// 1 if the input is at fault, 2 for wrong usage, and 70 for a bug of ours. Without a `host`, `compare` only says how
/// to run it from Python.
int run_cli(const std::vector<std::string>& args, std::ostream& out, std::ostream& err, cli::Host* host = nullptr);

}  // namespace relaxc
