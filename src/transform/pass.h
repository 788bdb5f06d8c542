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
  int opt_level = 0;
  /// For instruments to see. Nothing runs them for it.
  std::vector<std::string> required = {};
};

/// Watches passes run. Checking, timing and dumping are done here, so that no pass mentions them.
class PassInstrument {
 public:
  virtual ~PassInstrument() = default;

  virtual bool should_run(const Pass& /*pass*/, const Module& /*module*/) { return true; }
  virtual void before(const Pass& /*pass*/, const Module& /*module*/) {}
  virtual void after(const Pass& /*pass*/, const Module& /*module*/) {}
};

/// The one place where passes are run, from C++ and from Python.
struct PassContext {
  /// Runs `pass`, if it is required or every instrument agrees. The instruments are told in their order.
  Module run(const Pass& pass, Module module) const;
  /// Does so for each of `passes` that is not disabled, and is required or within `opt_level`.
  Module run_enabled(std::span<const Pass> passes, Module module) const;

  std::vector<PassInstrument*> instruments;
  int opt_level = 2;
  std::vector<std::string> required = {};
  std::vector<std::string> disabled = {};
};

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
