// `I.*`, devices, and the decorators.

#include <numeric>

#include "ir/global_info.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "script/spelling.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

Module& module_of(const Evaluator& e) {
  if (!e.module) throw Error(codes::kMisplaced, {}, "this belongs in a module's class");
  return *e.module;
}

/// A dict, or a string such as "llvm -mcpu=znver4".
Attrs to_target(Evaluator& e, const Value& value) {
  const auto* boxed = value.as<Boxed<AttrValue>>();
  if (boxed && boxed->value.as<Attrs>()) return *boxed->value.as<Attrs>();
  Attrs target = value.as<Dict>() ? to_attrs(e, value) : Attrs();
  for_each_part(value.as<Dict>() ? "" : std::string_view(to_text(value)), " ", [&](std::string_view word) {
    if (word.empty()) return;
    if (!word.starts_with('-')) return target.set("kind", std::string(word));
    word.remove_prefix(word.starts_with("--") ? 2 : 1);
    const size_t equals = word.find('=');
    target.set(word.substr(0, equals), equals == word.npos ? AttrValue(true) : std::string(word.substr(equals + 1)));
  });
  if (!target["kind"].as<std::string>())
    throw Error(codes::kInvalidArgument, {}, "a target needs a kind, such as \"llvm\"");
  return target;
}

Value target(Evaluator& e, const Bound& a) {
  Attrs attrs = to_target(e, a[0]);
  if (!a[1].is_none()) attrs.set("host", to_target(e, a[1]));
  return make_item<Boxed<AttrValue>>(std::move(attrs), "a target");
}

Value device(Evaluator& e, const Bound& a) {
  VDevice device;
  device.target = to_target(e, a[0]);
  if (!a[1].is_none()) device.id = to_int(a[1]);
  if (!a[2].is_none()) device.memory_scope = to_text(a[2]);
  return box_info(make(std::move(device)));
}

/// A run-time device, as the name of the virtual device that stands for it.
Value runtime_device(const Value& type, const Value& index) {
  constexpr std::pair<int64_t, std::string_view> kKinds[] = {{1, "llvm"},   {2, "cuda"},  {4, "opencl"},
                                                             {7, "vulkan"}, {8, "metal"}, {10, "rocm"}};
  const auto* known = std::ranges::find(kKinds, type.as_int(), &std::pair<int64_t, std::string_view>::first);
  std::string name = known != std::end(kKinds) ? std::string(known->second) : to_text(type);
  if (name.starts_with("cpu")) name.replace(0, 3, "llvm");
  if (!index.is_none()) return strf("{}:{}", name, to_int(index));
  return name.find(':') == std::string::npos ? name + ":0" : name;
}

Value device_mesh(Evaluator& /*e*/, const Bound& a) {
  DeviceMesh mesh;
  mesh.shape = mapped(as_values(a[0]), to_int);
  const int64_t count = Extents(mesh.shape).volume();
  const auto* range = a[1].as<Boxed<IndexRange>>();
  if (!range) mesh.device_ids = mapped(to_values(a[1]), to_int);
  if (range && to_int(range->value.extent) == count && count <= kMaxSequenceLength) {
    mesh.device_ids.resize(count);
    std::iota(mesh.device_ids.begin(), mesh.device_ids.end(), to_int(range->value.min));
  }
  if (std::ssize(mesh.device_ids) == count) return box_info(make(std::move(mesh)));
  throw Error(codes::kShapeMismatch, {}, "a mesh of shape {} needs {}", tuple_text(mesh.shape),
              counted(count, "device"));
}

Value set_attrs(Evaluator& e, const Bound& a) {
  Module& module = module_of(e);
  Attrs attrs = to_attrs(e, a[0]);
  if (!module.attrs.empty() && (a[1].is_none() || !to_bool(a[1]))) {
    throw Error(codes::kDuplicate, {}, "the module has its attributes already").help("pass `allow_overwrite=True`");
  }
  module.attrs = std::move(attrs);
  return {};
}

Value set_global_infos(Evaluator& e, const Bound& a) {
  Module& module = module_of(e);
  if (!module.global_infos.empty()) throw Error(codes::kDuplicate, {}, "the module has its global infos already");
  if (!a[0].as<Dict>()) throw wrong_value("a dict", a[0]);
  for (const auto& [key, infos] : a[0].as<Dict>()->entries) {
    module.global_infos[to_text(key)] = mapped(to_values(infos), [](const Value& info) {
      if (!info.as<Boxed<GlobalInfo>>()) throw wrong_value("a device or a mesh", info);
      return info.as<Boxed<GlobalInfo>>()->value;
    });
  }
  return {};
}

Value range(Evaluator& e, const Bound& a) {
  const PrimExpr first = to_prim(e, a[1].is_none() ? Value(int64_t{0}) : a[0]);
  return make_item<Boxed<IndexRange>>(range_between(first, to_prim(e, a[a[1].is_none() ? 0 : 1])), "a range");
}

}  // namespace

void add_module_names(Library& library) {
  using Kind = Decorator::Kind;
  auto& [I, R, T, X] = library;
  I.set("ir_module", make_item<Decorator>(Kind::kModule));
  I.set("pyfunc", make_item<Decorator>(Kind::kPythonFunction));
  R.set("function", make_item<Decorator>(Kind::kFunction));
  R.set("macro", make_item<Decorator>(Kind::kMacro));
  T.set("prim_func", make_item<Decorator>(Kind::kPrimFunc));
  T.set("macro", make_item<Decorator>(Kind::kMacro));
  T.set("inline", make_item<Decorator>(Kind::kInline));
  X.define("named", "name", [](Evaluator&, const Bound& a) { return make_item<GlobalName>(to_text(a[0])); });

  I.define("module_attrs", "attrs, allow_overwrite=", set_attrs);
  I.define("module_set_attr", "attr_key, attr_value, allow_override=", [](Evaluator& e, const Bound& a) {
    module_of(e).attrs.set(to_text(a[0]), to_attr(e, a[1]));
    return Value();
  });
  I.define("module_global_infos", "global_infos", set_global_infos);
  I.define("dummy_global_info DummyGlobalInfo", "", [](Evaluator&, const Bound&) { return box_info({}); });
  I.define("vdevice VDevice", "target, vdevice_id=, memory_scope=", device);
  I.define("lookup_vdevice", "target_kind, device_index=", [](Evaluator& e, const Bound& a) {
    return box_info(find_device(module_of(e), strf("{}:{}", to_text(a[0]), a[1].as_int().value_or(0))));
  });
  R.define("device", "device_type, index=", [](Evaluator&, const Bound& a) { return runtime_device(a[0], a[1]); });
  for (const std::string_view kind : {"cpu", "cuda", "opencl", "vulkan", "metal", "rocm"}) {
    R.define(kind, "index=", [kind](Evaluator&, const Bound& a) { return runtime_device(std::string(kind), a[0]); });
  }
  R.define("device_mesh dist.device_mesh", "shape, device_ids", device_mesh);
  T.define("target", "target_config, host=", target);
  for (Namespace* each : {&I, &T}) {
    each->define("Range", "begin, end=", range);
    each->define("meta_var", "value", [](Evaluator&, const Bound& a) { return make_item<Alias>(a[0]); });
  }
}

}  // namespace relaxc::script
