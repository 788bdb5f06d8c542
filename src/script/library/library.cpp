#include "script/library/library.h"

#include "ops/user_ops.h"
#include "script/codes.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

/// `metadata`, in a text that was printed without its table.
struct MissingConstants final : Item {
  std::string describe() const override { return "`metadata`"; }
  std::optional<Value> subscript(Evaluator& /*evaluator*/, const Value& /*index*/) const override {
    throw Error(codes::kMissingConstants, {}, "this text was printed without its large constants")
        .help("print it with `--with-constants`, or in TVM with `show_meta=True`");
  }
};

struct Names {
  Namespace predefined{""};
  Namespace importable{""};
};

/// The package `tvm`, as far as scripts name things in it.
Namespace tvm_package(const Library& library) {
  const Value tir = make(library.tir);
  Namespace script("tvm.script");
  script.members = {{"ir", make(library.ir)},
                    {"relax", make(library.relax)},
                    {"tir", tir},
                    {"tirx", tir},
                    {"unstable", make(library.extra)},
                    {"ir_module", library.ir.members.at("ir_module")}};
  script.set("parser", make(script));

  Namespace relax = library.relax;
  relax.name = "relax";
  relax.set("op", make(library.relax));
  relax.set("Tuple", relax.members.at("tuple"));
  relax.set("BasePyModule", make(Namespace("BasePyModule")));
  relax.set("base_py_module.BasePyModule", relax.members.at("BasePyModule"));

  Namespace ir = library.ir;
  ir.define("load_json", "json", [](Evaluator&, const Bound& a) { return load_constants(to_text(a[0])); });

  ir.define("Op.get", "op_name",
            [](Evaluator&, const Bound& a) -> Value { return make_op(op_of_full_name(to_text(a[0]))); });

  Namespace tvm("tvm");
  tvm.members = {{"script", make(script)}, {"relax", make(relax)}, {"ir", make(ir)}, {"tir", tir}, {"tirx", tir}};
  tvm.set("target.Target", library.tir.members.at("target"));
  for (const std::string_view name : {"cpu", "cuda", "device"}) tvm.set(name, library.relax.members.at(name));
  return tvm;
}

Names make_names() {
  Library library;
  add_operators(library.relax);
  library.extra.set("inspect", library.relax.members.at("inspect"));
  library.relax.set("stop_lift_params",
                    library.relax.members.at("builtin").as<Namespace>()->members.at("stop_lift_params"));
  add_module_names(library);
  add_relax_names(library);
  add_relax_statements(library);
  add_tir_expressions(library);
  add_tir_statements(library);
  const Value package = make(tvm_package(library));
  const auto& tvm = package.as<Namespace>()->members;
  const auto& script = tvm.at("script").as<Namespace>()->members;

  Names names;
  names.predefined.members = {{"I", script.at("ir")},
                              {"R", script.at("relax")},
                              {"T", script.at("tir")},
                              {"X", script.at("unstable")},
                              {"tvm", package},
                              {"relax", tvm.at("relax")},
                              {"tir", tvm.at("tir")},
                              {"tirx", tvm.at("tir")},
                              {"metadata", make(MissingConstants())},
                              {"ir_module", script.at("ir_module")}};
  add_python_builtins(names.predefined);
  names.importable.members = {
      {"tvm", package}, {"relaxc", package}, {"math", make(math_module())}, {"numpy", make(numpy_module())}};
  names.importable.set("typing.TypeVar", names.predefined.members.at("TypeVar"));
  return names;
}

const Names& names() {
  static const Names all = make_names();
  return all;
}

}  // namespace

const Namespace& predefined_names() { return names().predefined; }

std::optional<Value> find_import(Evaluator& evaluator, std::string_view path) {
  std::optional<Value> found;
  const Item* place = &names().importable;
  for_each_part(path, ".", [&](std::string_view name) {
    found = place ? place->attribute(evaluator, name) : std::nullopt;
    place = found ? found->as<Item>() : nullptr;
  });
  return found;
}

Tensor tensor_from_bytes(DType dtype, const Extents& shape, std::string_view bytes) {
  const size_t size = Tensor::size_in_bytes(to_scalar(false, dtype).dtype, shape);
  if (size == bytes.size()) return {dtype, {}, shape, Bytes::copy_of(bytes)};
  throw Error(codes::kShapeMismatch, {}, "a constant of {} and shape {} takes {}, but is given {}", dtype, shape,
              counted(size, "byte"), bytes.size());
}

Extents to_constant_shape(const Value& value) { return mapped(as_values(value), to_int); }

}  // namespace relaxc::script
