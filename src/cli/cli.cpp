#include "cli/cli.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>

#include "cli/commands.h"
#include "cli/host.h"
#include "support/codes.h"
#include "support/version.h"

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

void add_options(CLI::App& app, ReadOptions& options) {
  add_dialect(app, "--dialect", options.dialect, {"auto", "classic", "current"}, "The spelling of TVMScript to read");
  app.add_option("--allow-links-into", options.allowed_folders, "A folder to which links may lead external data")
      ->type_name("DIR")
      ->allow_extra_args(false);
  app.add_option("--state", options.state, "A parameter, or a pattern for several, that is updated in place")
      ->type_name("NAME")
      ->allow_extra_args(false);
  app.add_option_function<std::string>(
         "--cache", [&options](const std::string& name) { options.cache = DType::parse(name).value(); },
         "The dtype of a language model's keys and values")
      ->check(CLI::IsMember({"float16", "float32"}));
}

/// A flag that may be repeated, and takes `NAME=VALUE`.
template <class T>
void add_named_values(CLI::App& app, const std::string& flag, const std::string& form, std::map<std::string, T>& values,
                      const std::string& help) {
  const auto add = [=, &values](const std::vector<std::string>& entries) {
    for (const std::string& entry : entries) {
      const size_t sign = std::is_integral_v<T> ? entry.rfind('=') : entry.find('=');
      T value{};
      bool is_valid = sign != std::string::npos && sign > 0 && sign + 1 < entry.size();
      if constexpr (std::is_integral_v<T>) {
        const char* const end = entry.data() + entry.size();
        const auto [stop, problem] = std::from_chars(entry.data() + (sign + 1), end, value);
        is_valid &= problem == std::errc() && stop == end && value >= 0;
      } else {
        value = entry.substr(sign + 1);
      }
      if (!is_valid) throw CLI::ValidationError(flag, strf("`{}` is not of the form {}", entry, form));
      if (!values.emplace(entry.substr(0, sign), value).second) {
        throw CLI::ValidationError(flag, strf("`{}` is given twice", entry.substr(0, sign)));
      }
    }
  };
  app.add_option_function<std::vector<std::string>>(flag, add, help)->type_name(form)->allow_extra_args(false);
}

void add_options(CLI::App& app, GivenValues& given) {
  add_named_values(app, "--input", "NAME=FILE.npy", given.input_files, "The value of a parameter");
  add_named_values(app, "--dim", "NAME=N", given.dims, "The value of a symbolic dimension");
}

void add_options(CLI::App& app, CompileFlags& flags) {
  app.add_option("--target", flags.targets,
                 "The instruction sets, of which a machine runs the best that it has: host, x86-64, "
                 "x86-64-v3[+avxvnni], x86-64-v4[+avx512vnni] or aarch64[+dotprod][+i8mm]")
      ->type_name("A,B,...")
      ->capture_default_str();
  app.add_option_function<std::string>(
         "--quantize", [&flags](const std::string& name) { flags.quantize = name; },
         "Round the weights, which makes the model smaller and less exact")
      ->type_name("float16|int8|q8|q4");
  app.add_option("--dump-dir", flags.dump_dir, "Write each stage, the LLVM IR and the assembly to this folder");
}

void add_verify_weights(CLI::App& app, bool& verifies) {
  app.add_flag("--verify-weights", verifies, "Check an artifact's weights against their checksum");
}

void add_options(CLI::App& app, CallOptions& options) {
  app.add_option("FILE", options.file, "TVMScript, ONNX or an artifact")->required();
  app.add_option("--function", options.function, "The function to call; by default `main`, or the only public one");
  add_options(app, options.given);
  app.add_option("-o,--output", options.output, "Write the results to this .npz file");
  app.add_option("--threads", options.threads, "By default, all that are available")->check(CLI::Range(1, 1024));
  add_options(app, options.reading);
  add_options(app, options.compiling);
  app.add_flag("--huge-pages", options.huge_pages, "Copy an artifact's weights into huge pages");
  add_verify_weights(app, options.verify_weights);
}

void add_options(CLI::App& app, CompileCommand& command) {
  app.add_option("FILE", command.file, "TVMScript, ONNX, or a language model: GGUF, a folder or a Hugging Face name")
      ->required();
  app.add_option("-o,--output", command.output, "The artifact to write")->type_name("OUT.rlx")->required();
  add_options(app, command.compiling);
  add_named_values(app, "--dim", "NAME=N", command.dims, "Fix a symbolic dimension at this value");
  add_options(app, command.reading);
}

void add_options(CLI::App& app, InspectCommand& command) {
  app.add_option("FILE", command.file, "The artifact")->required();
  app.add_option("--format", command.format, "Text or JSON")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
  add_verify_weights(app, command.verify_weights);
}

void add_options(CLI::App& app, BenchCommand& command) {
  add_options(app, static_cast<CallOptions&>(command));
  app.add_flag("--profile", command.profiles, "Also list each kernel's time, GFLOP/s and GB/s");
  app.add_option("--trace", command.trace, "Write the kernels of one call to this file, as a Chrome trace");
}

void add_options(CLI::App& app, CompareCommand& command) {
  add_options(app, static_cast<CallOptions&>(command));
  app.get_option("FILE")->description("An ONNX model");
  app.footer(
      "ONNX Runtime is a Python package, so this runs as `python -m relaxc compare`, or from the `relaxc` that pip "
      "installs.");
}

void add_options(CLI::App& app, CheckCommand& command) {
  app.add_option("FILE", command.files, "The files to check")->required();
  app.add_option("--format", command.format, "Diagnostics as text on stderr, or as JSON on stdout")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
  add_options(app, command.reading);
}

void add_options(CLI::App& app, PrintCommand& command) {
  app.add_option("FILE", command.file, "The file to print")->required();
  app.add_option("--passes", command.passes, "Run these passes first")
      ->delimiter(',')
      ->type_name("A,B,...")
      ->allow_extra_args(false);
  app.add_option("--target", command.target, "One of the instruction sets that `compile` takes")->capture_default_str();
  add_options(app, command.given);
  add_options(app, command.reading);
  add_dialect(app, "--emit", command.emit, {"classic", "current"}, "The spelling of TVMScript to write");
  app.add_flag("--with-constants", command.with_constants,
               "Include large constants, so that the text can be read back");
  app.add_option("-o,--output", command.output, "Write to this file");
}

int run(const std::vector<std::string>& args, const Console& console, Host* host) {
  CLI::App app("Compiles tensor programs with symbolic shapes to native code.", "relaxc");
  app.set_version_flag("--version", strf("relaxc {}", version()));
  app.require_subcommand(1);
  int status = kSuccess;
  const auto add = [&](const char* name, const char* help, auto& command) {
    add_options(*app.add_subcommand(name, help)->callback([&] { status = command.run(console); }), command);
  };
  CheckCommand check;
  add("check", "Report every mistake in the files", check);
  PrintCommand print;
  add("print", "Print a file as TVMScript", print);
  CompileCommand compile{.host = host};
  add("compile", "Compile a file to an artifact", compile);
  InspectCommand inspect;
  add("inspect", "Describe an artifact", inspect);
  RunCommand call;
  add("run", "Call a model or an artifact", call);
  BenchCommand bench;
  add("bench", "Time a model or an artifact", bench);
  CompareCommand compare{{}, host ? &host->peer() : nullptr, args};
  add("compare", "Compare a model's answers and speed with ONNX Runtime's", compare);
  for (ReadOptions* reading : {&check.reading, &print.reading, &compile.reading, &call.reading, &bench.reading}) {
    if (host) reading->read_pytorch = [host](const std::string& path) { return host->read_pytorch(path); };
  }
  // Python has the tokenizer, and reads this command's options itself.
  app.add_subcommand("generate", "Continue a text with a language model, or chat with it")
      ->prefix_command()
      ->set_help_flag();
  app.get_subcommand("generate")->callback([&] {
    throw Error(codes::kUnsupported, {}, "`generate` needs a tokenizer, which is a Python package")
        .help("run `python -m relaxc generate`, or the `relaxc` that pip installs");
  });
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

int run_cli(const std::vector<std::string>& args, std::ostream& out, std::ostream& err, cli::Host* host) {
  const cli::Console console{out, err, cli::wants_colour(err)};
  try {
    return cli::run(args, console, host);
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
