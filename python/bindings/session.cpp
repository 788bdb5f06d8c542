// A run of a session, from its feed to its list of results. On a small model, this is most of what a run costs.

#include "interrupts.h"
#include "support/containers.h"
#include "tensors.h"

namespace relaxc::python {
namespace {

nb::object text_from(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

/// Null if `dict` does not have `key`.
nb::handle item_of(nb::handle dict, nb::handle key) { return PyDict_GetItem(dict.ptr(), key.ptr()); }

nb::object array_of(const Tensor& tensor) {
  if (tensor.dtype != kBFloat16) return to_numpy(tensor, nb::none(), nb::none());
  return to_numpy({kUInt16, tensor.device, tensor.shape, tensor.bytes}, nb::none(), nb::none())
      .attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
}

/// A tensor as an array, or a sequence as a list of them. What shares its memory with one of `taken` is copied, and
/// the rest joins them.
nb::object unshared(const Value& value, Values& taken) {
  if (const auto* items = value.as<Values>()) {
    nb::list arrays;
    for (const Value& item : *items) arrays.append(unshared(item, taken));
    return arrays;
  }
  const Tensor& tensor = value.tensor();
  const auto is_shared = [&](const Value& other) { return tensor.bytes.shares_owner_with(other.tensor().bytes); };
  if (std::ranges::any_of(taken, is_shared)) return array_of(tensor.clone());
  taken.push_back(value);
  return array_of(tensor);
}

class Runner {
 public:
  Runner(const LoadedProgram& program, nb::dict positions, std::vector<nb::object> decoders)
      : executable_(program.executable),
        main_(&executable_->entry()),
        inputs_(mapped(main_->params, [](const Parameter& param) { return text_from(param.name); })),
        positions_(std::move(positions)),
        decoders_(std::move(decoders)) {}

  int threads() const { return executable_->threads(); }

  nb::object run(nb::handle names, nb::handle feed, const Cancellation* cancellation, nb::handle launches) const {
    const CancellationScope scope(cancellation);
    std::vector<size_t> wanted;
    Values tensors;
    if (!find_outputs(names, wanted) || !import_inputs(feed, tensors)) return nb::none();
    Profile profile;
    Value result;
    {
      const Unlocked unlocked;
      result = executable_->call(*main_, tensors, launches.is_none() ? nullptr : &profile);
    }
    const Program& program = executable_->program();
    for (const Profile::Launch& launch : profile.launches) {
      launches.attr("append")(nb::make_tuple(text_from(program.kernels[launch.kernel].name),
                                             text_from(to_string(program.places[launch.place])), launch.start,
                                             launch.seconds));
    }
    nb::list outputs;
    for (const size_t position : wanted) {
      const nb::object array = unshared(decoders_.size() == 1 ? result : result.tuple()[position], tensors);
      outputs.append(decoders_[position].is_none() ? array : decoders_[position](array));
    }
    return outputs;
  }

 private:
  bool find_outputs(nb::handle names, std::vector<size_t>& wanted) const {
    wanted.reserve(decoders_.size());
    if (!names.is_none()) {
      if (!nb::isinstance<nb::list>(names) && !nb::isinstance<nb::tuple>(names)) return false;
      for (const nb::handle name : names) {
        const nb::handle position = item_of(positions_, name);
        if (!position) return false;
        wanted.push_back(nb::cast<size_t>(position));
      }
    }
    if (wanted.empty()) {
      for (size_t position = 0; position < decoders_.size(); ++position) wanted.push_back(position);
    }
    return true;
  }

  bool import_inputs(nb::handle feed, Values& tensors) const {
    if (!PyDict_CheckExact(feed.ptr()) || PyDict_Size(feed.ptr()) != std::ssize(inputs_)) return false;
    tensors.reserve(inputs_.size() + decoders_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const nb::object given = nb::borrow(item_of(feed, inputs_[i]));
      if (!given) return false;
      if (nb::isinstance<Tensor>(given)) {
        tensors.emplace_back(nb::cast<const Tensor&>(given));
        continue;
      }
      std::optional<Tensor> tensor = import_tensor(given, main_->params[i].name);
      if (!tensor || tensor->dtype != main_->params[i].dtype) return false;
      tensors.emplace_back(std::move(*tensor));
    }
    return true;
  }

  std::shared_ptr<const Executable> executable_;
  const ProgramFunction* main_;
  std::vector<nb::object> inputs_;
  nb::dict positions_;
  std::vector<nb::object> decoders_;
};

}  // namespace

void bind_session(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Runner>(module, "Runner",
                     "A compiled ONNX model, with the position of each output by its name, and its decoder or None.")
      .def(
          "__init__",
          [](Runner* self, const LoadedProgram& program, const nb::dict& positions, const nb::list& decoders) {
            std::vector<nb::object> each;
            for (const nb::handle decoder : decoders) each.push_back(nb::borrow(decoder));
            new (self) Runner(program, positions, std::move(each));
          },
          "executable"_a, "positions"_a, "decoders"_a)
      .def_prop_ro("threads", &Runner::threads)
      .def("run", &Runner::run, "names"_a.none(), "feed"_a.none(), "cancellation"_a.none(), "launches"_a.none(),
           "The outputs, with memory of their own. Each kernel adds its name, place, start and seconds to `launches`.\n"
           "Runs nothing and gives None, unless `names` is None or lists outputs, and `feed` is a dict with a\n"
           "`Tensor`, or an array of the right dtype, for each parameter and nothing else.");
  module.def("array", array_of, "An array that shares the tensor's memory. bfloat16 is that of `ml_dtypes`.");
}

}  // namespace relaxc::python
