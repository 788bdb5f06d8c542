#include "cli/cli.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.h"
#include "support/codes.h"

namespace relaxc::cli {
namespace {

bool wants_colour(const std::ostream& err) {
  const char* refusal = std::getenv("NO_COLOR");
  return &err == &std::cerr && isatty(STDERR_FILENO) != 0 && (!refusal || *refusal == '\0');
}

void add_dialect(CLI::App& app, const std::string& flag, Dialect& dialect, const std::vector<std::string>& choices,
                 const std::string& help) {
  const auto choose = [&dialect](const std::string& name) {
    dialect = name == "classic" ? Dialect::kClassic : (name == "current" ? Dialect::kCurrent : Dialect::kAuto);
  };
  app.add_option_function<std::string>(flag, choose, help)->check(CLI::IsMember(choices))->default_str(choices.front());
}

void add_input_dialect(CLI::App& app, Dialect& dialect) {
  add_dialect(app, "--dialect", dialect, {"auto", "classic", "current"}, "The spelling of TVMScript to read");
}

void add_options(CLI::App& app, CheckCommand& command) {
  app.add_option("FILE", command.files, "The files to check")->required();
  app.add_option("--format", command.format, "Diagnostics as text on stderr, or as JSON on stdout")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
  add_input_dialect(app, command.dialect);
}

void add_options(CLI::App& app, PrintCommand& command) {
  app.add_option("FILE", command.file, "The file to print")->required();
  add_input_dialect(app, command.dialect);
  add_dialect(app, "--emit", command.emit, {"classic", "current"}, "The spelling of TVMScript to write");
  app.add_flag("--with-constants", command.with_constants,
               "Include large constants, so that the text can be read back");
  app.add_option("-o,--output", command.output, "Write to this file");
}

int run(const std::vector<std::string>& args, const Console& console) {
  CLI::App app("Compiles tensor programs with symbolic shapes to native code.", "relaxc");
  app.set_version_flag("--version", "relaxc " RELAXC_VERSION);
  app.require_subcommand(1);
  int status = kSuccess;
  const auto add = [&](const char* name, const char* help, auto& command) {
    add_options(*app.add_subcommand(name, help)->callback([&] { status = command.run(console); }), command);
  };
  CheckCommand check;
  add("check", "Report every mistake in the files", check);
  PrintCommand print;
  add("print", "Print a file as TVMScript", print);
  try {
    app.parse(std::vector<std::string>(args.rbegin(), args.rend()));
  } catch (const CLI::ParseError& error) {
    status = app.exit(error, console.out, console.err) == 0 ? kSuccess : kBadUsage;
  }
  if (!console.out.flush()) throw Error(codes::kIo, {}, "cannot write the output");
  return status;
}

}  // namespace

void Console::report(const Error& error) const {
  for (const Diagnostic& diagnostic : error.diagnostics()) err << render(diagnostic, has_colour) << '\n';
}

}  // namespace relaxc::cli

namespace relaxc {

int run_cli(const std::vector<std::string>& args, std::ostream& out, std::ostream& err) {
  const cli::Console console{out, err, cli::wants_colour(err)};
  try {
    return cli::run(args, console);
  } catch (const Error& error) {
    console.report(error);
  } catch (const std::bad_alloc&) {
    console.report(Error(codes::kOutOfMemory, {}, "there is not enough memory"));
  } catch (const std::exception& error) {
    err << "relaxc: " << error.what() << '\n';
    return cli::kInternalError;
  }
  return cli::kBadInput;
}

}  // namespace relaxc
