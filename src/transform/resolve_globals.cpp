#include "ir/mutator.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

class Resolver : public Mutator {
 public:
  using Mutator::Mutator;

 private:
  Expr visit_global(const Expr& global) override {
    const Expr function = builder().module().find(global->to<GlobalNode>().name);
    return function && function->type ? with_type(global, function->type) : global;
  }
};

}  // namespace

Module resolve_globals(const Module& module) { return mutate_functions<Resolver>(module); }

}  // namespace relaxc
