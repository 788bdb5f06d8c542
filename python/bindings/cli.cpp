// The command line, with ONNX Runtime for it to compare with, Hugging Face to download from, and PyTorch.

#include "cli/cli.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <iostream>

#include "bridge.h"
#include "cli/host.h"
#include "support/codes.h"
#include "support/containers.h"
#include "support/function_ref.h"

namespace relaxc::python {
namespace {

nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

std::string message_of(const nb::python_error& error) {
  return text_of(nb::bytes(nb::str(error.value()).attr("strip")().attr("encode")("utf-8", "backslashreplace")));
}

Error as_diagnostic(Code code, const nb::python_error& error) {
  const std::string message = message_of(error);
  return {code, {}, "{}", message.starts_with("error[") ? message.substr(message.find(": ") + 2) : message};
}

/// It is made and destroyed with the interpreter's lock, and used without.
class OnnxRuntime final : public cli::Peer {
 public:
  std::string open() override {
    const nb::gil_scoped_acquire locked;
    try {
      module_ = nb::module_::import_("relaxc._peer");
      return nb::cast<std::string>(module_.attr("NAME"));
    } catch (const nb::python_error& error) {
      throw Error(codes::kUnsupported, {}, "`compare` needs ONNX Runtime, which cannot be imported: {}",
                  message_of(error))
          .help("install it with `pip install onnxruntime`");
    }
  }

  Values start(const std::string& path, int threads, const std::vector<std::string>& names,
               const Values& args) override {
    path_ = path;
    Values results;
    attempt([&] {
      call_ = module_.attr("prepare")(bytes_of(path), threads, mapped(names, bytes_of), to_python(Value(args)));
      results = to_value(call_(), {.name = "ONNX Runtime's result"}).tuple();
    });
    return results;
  }

  void repeat() override {
    attempt([&] { call_(); });
  }

 private:
  void attempt(FunctionRef<void()> action) const {
    const nb::gil_scoped_acquire locked;
    try {
      action();
    } catch (const nb::python_error& error) {
      throw Error(codes::kUnsupported, Span::named(path_), "ONNX Runtime cannot run the model: {}", message_of(error))
          .help("`relaxc bench` times it with relaxc alone");
    }
  }

  nb::object module_;
  nb::object call_;
  std::string path_;
};

class Packages final : public cli::Host {
 public:
  cli::Peer& peer() override { return peer_; }

  std::string download(const std::string& name) override {
    const nb::gil_scoped_acquire locked;
    try {
      return text_of(nb::bytes(nb::module_::import_("relaxc.llm._command").attr("download")(bytes_of(name))));
    } catch (const nb::python_error& error) {
      throw as_diagnostic(codes::kIo, error);
    }
  }

  Module read_pytorch(const std::string& path) override {
    const nb::gil_scoped_acquire locked;
    try {
      return to_module(from_python(nb::module_::import_("relaxc._compile").attr("_read_pytorch")(bytes_of(path))));
    } catch (const nb::python_error& error) {
      throw as_diagnostic(codes::kUnsupported, error).locate(Span::named(path));
    }
  }

 private:
  OnnxRuntime peer_;
};

}  // namespace

void bind_cli(nb::module_& module) {
  module.def("run_cli", [](const std::vector<nb::bytes>& args) {
    const std::vector<std::string> words = mapped(args, text_of);
    Packages host;
    const nb::gil_scoped_release unlocked;
    const int status = run_cli(words, std::cout, std::cerr, &host);
    std::cout.flush();
    return status;
  });
}

}  // namespace relaxc::python
