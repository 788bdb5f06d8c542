#include "ir/global_info.h"

#include <charconv>

#include "ir/codes.h"
#include "ir/equal.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Those of one kind that the module lists under `key`.
template <class Info>
std::vector<Ref<Info>> listed(const Module& module, std::string_view key) {
  std::vector<Ref<Info>> result;
  if (const auto* infos = find_in(module.global_infos, key)) {
    for (const GlobalInfo& info : *infos) {
      if (const auto* wanted = std::get_if<Ref<Info>>(&info)) result.push_back(*wanted);
    }
  }
  return result;
}

std::vector<Ref<VDevice>> devices_of_kind(const Module& module, std::string_view kind) {
  std::vector<Ref<VDevice>> devices = listed<VDevice>(module, "vdevice");
  std::erase_if(devices, [&](const Ref<VDevice>& device) {
    const auto* its_kind = device->target["kind"].as<std::string>();
    return kind != "vdevice" && (!its_kind || *its_kind != kind);
  });
  return devices;
}

/// The number after the character at `separator`, or 0 if there is no such character.
size_t number_after(std::string_view text, size_t separator) {
  size_t number = separator == std::string_view::npos ? 0 : SIZE_MAX;
  if (number != 0) std::from_chars(text.data() + separator + 1, text.data() + text.size(), number);
  return number;
}

}  // namespace

std::string global_info_name(const Module& module, const GlobalInfo& info) {
  if (const auto* device = std::get_if<Ref<VDevice>>(&info)) {
    const auto* kind = (*device)->target["kind"].as<std::string>();
    const std::vector<Ref<VDevice>> devices = devices_of_kind(module, kind ? *kind : "");
    for (size_t i = 0; i < devices.size(); ++i) {
      if (same_device(devices[i], *device)) return strf("{}:{}", *kind, i);
    }
  }
  if (const auto* mesh = std::get_if<Ref<DeviceMesh>>(&info)) {
    const std::vector<Ref<DeviceMesh>> meshes = listed<DeviceMesh>(module, "mesh");
    for (size_t i = 0; i < meshes.size(); ++i) {
      if (meshes[i]->shape == (*mesh)->shape && meshes[i]->device_ids == (*mesh)->device_ids)
        return strf("mesh[{}]", i);
    }
  }
  return {};
}

Ref<VDevice> find_device(const Module& module, std::string_view name) {
  const size_t colon = name.find(':');
  const std::vector<Ref<VDevice>> devices = devices_of_kind(module, name.substr(0, colon));
  if (const size_t position = number_after(name, colon); position < devices.size()) return devices[position];
  throw Error(codes::kUndefinedName, {}, "the module lists no device \"{}\"", name)
      .help("list it under \"vdevice\" in `I.module_global_infos`");
}

Ref<DeviceMesh> find_mesh(const Module& module, std::string_view name) {
  const size_t bracket = name.find('[');
  const std::vector<Ref<DeviceMesh>> meshes = listed<DeviceMesh>(module, name.substr(0, bracket));
  if (const size_t position = number_after(name, bracket); position < meshes.size()) return meshes[position];
  throw Error(codes::kUndefinedName, {}, "the module lists no device mesh \"{}\"", name);
}

}  // namespace relaxc
