#pragma once

#include "bindings.h"
#include "transform/pass.h"

namespace relaxc::python {

/// A `relaxc.transform.PassContext` as the pass manager takes it. It is made and destroyed with the interpreter's lock,
/// and may be used without.
class BridgedContext {
 public:
  explicit BridgedContext(nb::handle given);
  BridgedContext(const BridgedContext&) = delete;
  BridgedContext& operator=(const BridgedContext&) = delete;

  /// Runs `passes`, each a `relaxc.transform.Pass`, on an `IRModule`: those that are enabled, or else all. It needs the
  /// interpreter's lock, and gives the very object that the last of them did.
  nb::object run(nb::handle module, const nb::list& passes, bool only_enabled);

  PassContext context;
  /// The setting `relaxc.plan_seed`, or 0.
  uint64_t plan_seed = 0;

 private:
  /// Stands for all the instruments that the context has at each moment.
  class Instruments : public PassInstrument {
   public:
    explicit Instruments(nb::handle given) : context(given) {}

    bool should_run(const Pass& pass, const Module& module) override { return tell("should_run", pass, module); }
    void before(const Pass& pass, const Module& module) override { tell("run_before_pass", pass, module); }
    void after(const Pass& pass, const Module& module) override { tell("run_after_pass", pass, module); }

    /// Whether each gave something true.
    bool tell(const char* hook, const Pass& pass, const Module& module) const;

    nb::handle context;
    /// The module as Python has it, while passes of Python run.
    nb::object current;
  };

  Instruments instruments_;
};

}  // namespace relaxc::python
