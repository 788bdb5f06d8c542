#pragma once

#include <string>
#include <string_view>

#include "ir/module.h"

namespace relaxc {

/// How types name a device or a mesh of `module`: "llvm:0", "mesh[1]". Empty if the module does not list it.
std::string global_info_name(const Module& module, const GlobalInfo& info);
/// Each raises an `Error` if the module lists no such thing.
Ref<VDevice> find_device(const Module& module, std::string_view name);
Ref<DeviceMesh> find_mesh(const Module& module, std::string_view name);

}  // namespace relaxc
