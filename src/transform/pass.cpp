#include "transform/pass.h"

#include <algorithm>

#include "analysis/well_formed.h"
#include "support/cancellation.h"
#include "support/containers.h"

namespace relaxc {
namespace {

void check_around(const Pass& pass, const Module& module, std::string_view moment) {
  try {
    if (!accepts_ill_formed(pass)) require_well_formed(module);
  } catch (Error& error) {
    throw error.note({}, "the module is ill-formed {} the pass {}", moment, pass.name);
  }
}

}  // namespace

void require_well_formed(const Module& module) {
  if (std::vector<Diagnostic> faults = check_well_formed(module); !faults.empty()) throw Error(std::move(faults));
}

bool accepts_ill_formed(const Pass& pass) { return pass.name == "Normalize" || pass.name == "ResolveGlobals"; }

Module PassContext::run(const Pass& pass, Module module) const {
  stop_if_asked();
  if (!contains(required, pass.name)) {
    const auto objects = [&](PassInstrument* each) { return !each->should_run(pass, module); };
    if (std::ranges::count_if(instruments, objects) > 0) return module;
  }
  for (PassInstrument* instrument : instruments) instrument->before(pass, module);
  module = pass.run(module);
  for (PassInstrument* instrument : instruments) instrument->after(pass, module);
  return module;
}

Module PassContext::run_enabled(std::span<const Pass> passes, Module module) const {
  for (const Pass& pass : passes) {
    if (!contains(disabled, pass.name) && (contains(required, pass.name) || pass.opt_level <= opt_level))
      module = run(pass, std::move(module));
  }
  return module;
}

void WellFormedInstrument::before(const Pass& pass, const Module& module) { check_around(pass, module, "before"); }

void WellFormedInstrument::after(const Pass& pass, const Module& module) { check_around(pass, module, "after"); }

}  // namespace relaxc
