#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/module.h"

namespace relaxc {

struct Pass {
  std::string name;
  std::function<Module(const Module&)> run;
};

/// Watches passes run. Checking, timing and dumping are done here, so that no pass mentions them.
class PassInstrument {
 public:
  virtual ~PassInstrument() = default;

  virtual bool should_run(const Pass& /*pass*/, const Module& /*module*/) { return true; }
  virtual void before(const Pass& /*pass*/, const Module& /*module*/) {}
  virtual void after(const Pass& /*pass*/, const Module& /*module*/) {}
};

/// Runs each pass that every instrument agrees to. Instruments nest: the first is outermost.
Module run_passes(Module module, std::span<const Pass> passes, std::span<PassInstrument* const> instruments = {});

/// Raises an `Error` with every violation, if there is any.
void require_well_formed(const Module& module);

/// Whether `pass` is one of those that repair a module: `Normalize` and `ResolveGlobals`.
bool accepts_ill_formed(const Pass& pass);

/// Checks the module before and after each pass that needs it well-formed, and names the pass that broke it.
class WellFormedInstrument : public PassInstrument {
 public:
  void before(const Pass& pass, const Module& module) override;
  void after(const Pass& pass, const Module& module) override;
};

}  // namespace relaxc
