#include "pass_context.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bridge.h"

namespace relaxc::python {
namespace {

std::vector<std::string> names_in(nb::handle list) {
  std::vector<std::string> names;
  for (const nb::handle name : list) names.emplace_back(nb::str(name).c_str());
  return names;
}

}  // namespace

BridgedContext::BridgedContext(nb::handle given) : instruments_(given) {
  context = {{&instruments_},
             nb::cast<int>(nb::int_(given.attr("opt_level"))),
             names_in(given.attr("required_pass")),
             names_in(given.attr("disabled_pass"))};
  plan_seed = nb::cast<uint64_t>(given.attr("_plan_seed")());
}

bool BridgedContext::Instruments::tell(const char* hook, const Pass& pass, const Module& module) const {
  const nb::gil_scoped_acquire lock;
  const nb::list instruments(context.attr("instruments"));
  if (instruments.size() == 0) return true;
  const nb::object seen = current.is_valid() ? current : meta_to_python(box(module));
  const nb::object info = nb::module_::import_("relaxc.ir.transform")
                              .attr("PassInfo")(pass.opt_level, pass.name, nb::tuple(nb::cast(pass.required)));
  bool agree = true;
  for (const nb::handle each : instruments) agree &= static_cast<bool>(nb::bool_(each.attr(hook)(seen, info)));
  return agree;
}

nb::object BridgedContext::run(nb::handle module, const nb::list& passes, bool only_enabled) {
  nb::object& current = instruments_.current = nb::borrow(module);
  std::vector<Pass> all;
  for (const nb::handle pass : passes) {
    const nb::object info = pass.attr("info");
    const auto apply = [&, pass](const Module& /*same*/) {
      current = pass.attr("_apply")(current, instruments_.context);
      return to_module(from_python(current));
    };
    all.push_back({nb::str(info.attr("name")).c_str(), apply, nb::cast<int>(nb::int_(info.attr("opt_level"))),
                   names_in(info.attr("required"))});
  }
  Module result = to_module(from_python(module));
  if (only_enabled) context.run_enabled(all, result);
  for (size_t i = 0; !only_enabled && i < all.size(); ++i) result = context.run(all[i], result);
  return current;
}

}  // namespace relaxc::python
