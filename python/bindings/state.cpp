// The tensors that a compiled function updates in place.

#include "runtime/state.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "interrupts.h"
#include "support/codes.h"

namespace relaxc::python {
namespace {

using namespace nb::literals;
using Counts = std::vector<int64_t>;

void open_state(State* self, const LoadedProgram& program, const std::optional<std::string>& function,
                int64_t sequences, std::optional<int64_t> limit) {
  if (limit == 0) throw Error(codes::kInvalidArgument, {}, "the limit of a state cannot be 0");
  const Executable& executable = *program.executable;
  new (self) State(program.executable, function ? executable.function(*function) : executable.entry(), sequences,
                   limit.value_or(0));
}

nb::object append_to(State& state, int64_t first, const Counts& counts, const nb::args& args,
                     const nb::kwargs& kwargs) {
  const Values values = bind_arguments(state.function().name, state.parameters(), args, kwargs);
  Value result;
  {
    const Unlocked unlocked;
    result = state.append(counts, values, first);
  }
  return to_python(result);
}

nb::object append_to_all(State& state, const std::variant<int64_t, Counts>& rows, const nb::args& args,
                         const nb::kwargs& kwargs) {
  const Counts counts = rows.index() == 0 ? Counts(state.sequences(), std::get<int64_t>(rows)) : std::get<Counts>(rows);
  if (counts.size() != state.sequences())
    throw Error(codes::kInvalidArgument, {}, "the state has {}, but is given rows for {}",
                counted(state.sequences(), "sequence"), counts.size());
  return append_to(state, 0, counts, args, kwargs);
}

std::unique_ptr<State> copy_of(const State& state) { return std::make_unique<State>(state); }

}  // namespace

void bind_state(nb::module_& module) {
  nb::class_<State>(
      module, "State",
      "Holds the tensors that a function updates in place, and how many rows of them each sequence has filled.")
      .def("__init__", open_state, "executable"_a, "function"_a = nb::none(), nb::kw_only(), "sequences"_a = 1,
           "limit"_a = nb::none())
      .def("append", append_to_all,
           "Calls the function with the state and the other arguments, and gives its other results. Each sequence "
           "keeps so "
           "many more rows: one number, or a list with one for each. If the call fails, the state is as it was.")
      .def("_append_from", append_to)
      .def_prop_ro("lengths", &State::lengths)
      .def("__len__", [](const State& state) { return std::ranges::max(state.lengths()); })
      .def(
          "truncate", [](State& state, int64_t length, int64_t sequence) { state.truncate(sequence, length); },
          "length"_a, "sequence"_a = 0, "Forgets the rows of a sequence from `length` on.")
      .def("copy", copy_of, "A state with the same rows, which shares no memory with this one.")
      .def("__copy__", copy_of);
}

}  // namespace relaxc::python
