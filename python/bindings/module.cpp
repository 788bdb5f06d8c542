#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <iostream>

#include "bindings.h"
#include "cli/cli.h"
#include "support/containers.h"

NB_MODULE(_core, module) {
  using namespace relaxc::python;
  nb::set_leak_warnings(false);  // Registered functions and classes live until the process ends.
  bind_errors(module);
  bind_interrupts(module);
  bind_values(module);
  bind_ir(module);
  bind_passes(module);
  bind_onnx(module);
  bind_runtime(module);
  module.def("run_cli", [](const std::vector<nb::bytes>& args) {
    const std::vector<std::string> words = relaxc::mapped(args, text_of);
    const nb::gil_scoped_release unlocked;
    const int status = relaxc::run_cli(words, std::cout, std::cerr);
    std::cout.flush();
    return status;
  });
}
