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

Module run_passes(Module module, std::span<const Pass> passes, std::span<PassInstrument* const> instruments) {
  for (const Pass& pass : passes) {
    stop_if_asked();
    if (!std::ranges::all_of(instruments, [&](PassInstrument* each) { return each->should_run(pass, module); }))
      continue;
    for (PassInstrument* instrument : instruments) instrument->before(pass, module);
    module = pass.run(module);
    for (PassInstrument* instrument : reversed(instruments)) instrument->after(pass, module);
  }
  return module;
}

void WellFormedInstrument::before(const Pass& pass, const Module& module) { check_around(pass, module, "before"); }

void WellFormedInstrument::after(const Pass& pass, const Module& module) { check_around(pass, module, "after"); }

}  // namespace relaxc
