#include "bindings.h"

NB_MODULE(_core, module) {
  using namespace relaxc::python;
  nb::set_leak_warnings(false);  // Registered functions and classes live until the process ends.
  bind_errors(module);
  bind_interrupts(module);
  bind_values(module);
  bind_ir(module);
  bind_passes(module);
  nb::module_ parts = module.def_submodule("parts");
  bind_rewrites(parts);
  bind_user_ops(parts);
  bind_patterns(parts);
  bind_kernels(parts);
  bind_tir_builder(parts);
  bind_onnx(module);
  nb::module_ graph = module.def_submodule("graph");
  bind_frontend(graph);
  bind_runtime(module);
  bind_guest(module);
  bind_session(module);
  bind_session_file(module);
  bind_state(module);
  bind_cli(module);
}
