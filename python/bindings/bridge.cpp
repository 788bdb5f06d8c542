#include "bridge.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "interrupts.h"
#include "ir/op.h"
#include "ops/registry.h"
#include "script/codes.h"
#include "script/host_macro.h"
#include "script/library/library.h"
#include "script/meta/operators.h"
#include "script/parse.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

using namespace nb::literals;
using script::make_item;

constexpr int kMaxNesting = 100;

thread_local HostedParse* current_parse = nullptr;

/// The Python classes, by what `class_of` calls them. Looking one up imports it, which `nb::dict` would bypass.
nb::object classes() { return nb::module_::import_("relaxc._core").attr("classes"); }

/// An exception from Python code that a script called, as a diagnostic.
Error as_error(const nb::python_error& raised) {
  if (!raised.matches(PyExc_Exception)) throw raised;
  const nb::object described = nb::module_::import_("relaxc.error").attr("_describe")(raised.value());
  if (current_parse && current_parse->cause.is_none()) current_parse->cause = nb::borrow(raised.value());
  Error error(codes::kPythonException, {}, "{}", nb::cast<std::string>(described[0]));
  if (const auto place = nb::cast<std::string>(described[1]); !place.empty())
    error.note(Span::named(place), "it was raised here");
  return error;
}

/// Runs Python code on behalf of `evaluator`.
template <class Action>
auto in_python(Evaluator* evaluator, Action&& action) {
  Evaluator* unused = nullptr;
  Evaluator*& slot = current_parse ? current_parse->evaluator : unused;
  const script::Override scope(slot, evaluator ? evaluator : slot);
  try {
    return action();
  } catch (const nb::python_error& raised) {
    throw as_error(raised);
  }
}

struct PythonObject final : script::Item {
  explicit PythonObject(nb::object object) : object(std::move(object)) {}

  std::string describe() const override { return strf("a Python `{}`", nb::inst_name(object).c_str()); }

  std::optional<Meta> attribute(Evaluator& e, std::string_view name) const override {
    return in_python(&e, [&] { return from_python(nb::getattr(object, nb::str(name.data(), name.size()))); });
  }
  std::optional<Meta> subscript(Evaluator& e, const Meta& index) const override {
    return in_python(&e, [&] { return from_python(object[meta_to_python(index)]); });
  }
  std::optional<Meta> call(Evaluator& e, const script::Arguments& arguments) const override {
    return in_python(&e, [&] {
      nb::dict keywords;
      for (const auto& [name, value] : arguments.keywords) keywords[name.c_str()] = meta_to_python(value);
      return from_python(object(*meta_to_python(script::tuple_of(arguments.positional)), **keywords));
    });
  }

  std::optional<std::vector<std::string>> parameter_names() const override {
    return in_python(nullptr, [&]() -> std::optional<std::vector<std::string>> {
      const nb::module_ inspect = nb::module_::import_("inspect");
      if (!nb::cast<bool>(inspect.attr("isfunction")(object))) return std::nullopt;
      const nb::object given = inspect.attr("getfullargspec")(object);
      std::vector<std::string> names;
      for (const nb::handle name : given.attr("args")) names.push_back(nb::cast<std::string>(name));
      if (!given.attr("varargs").is_none()) names.emplace_back("*");
      return names;
    });
  }

  std::optional<Tensor> as_tensor() const override {
    if (!nb::hasattr(object, "__dlpack__")) return std::nullopt;
    return in_python(nullptr, [&] {
      return to_value(object, {.name = "the array", .kind = Parameter::Kind::kTensor}).tensor().clone();
    });
  }

  nb::object object;
};

/// Outside a script, a name in a quoted extent is a new symbol.
struct SymbolMaker final : script::Host {
  std::optional<Meta> lookup(std::string_view name) const override {
    return script::predefined_names().members.contains(name)
               ? std::nullopt
               : std::optional<Meta>(symbols.find_or_add(name, kInt64, {}));
  }

  mutable script::Symbols symbols;
};

Meta convert(nb::handle object, int depth) {
  if (depth > kMaxNesting)
    throw Error(codes::kLimit, {}, "a Python value is nested more than {} levels deep", kMaxNesting);
  const auto inner = [&](nb::handle item) { return convert(item, depth + 1); };
  if (nb::isinstance<Node>(object)) {
    const auto& node = nb::cast<const Node&>(object);
    if (node.lease && node.lease->expired())
      throw Error(codes::kMisplaced, {}, "this value is used after its script was read");
    return node.value;
  }
  if (object.is_none()) return {};
  if (nb::isinstance<nb::bool_>(object)) return object.is(Py_True);
  if (nb::isinstance<nb::float_>(object)) return nb::cast<double>(object);
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<nb::int_>(object)) {
    const Scalar number = to_value(object, {}).scalar();
    return number.dtype.is_signed() ? Meta(number.integer) : Meta(number.to_bits());
  }
  const bool is_plain_tuple = nb::isinstance<nb::tuple>(object) && !nb::hasattr(object, "_script_value");
  if (is_plain_tuple || nb::isinstance<nb::list>(object) || PyRange_Check(object.ptr())) {
    if (nb::len(object) > script::kMaxSequenceLength) throw Error(codes::kLimit, {}, "a Python sequence is too long");
    script::Values items;
    for (const nb::handle item : object) items.push_back(inner(item));
    return make_item<script::Sequence>(std::move(items), nb::isinstance<nb::tuple>(object));
  }
  if (nb::isinstance<nb::dict>(object)) {
    script::Dict::Entries entries;
    for (const auto& [key, value] : nb::borrow<nb::dict>(object)) entries.emplace_back(inner(key), inner(value));
    return make_item<script::Dict>(std::move(entries));
  }
  if (PySlice_Check(object.ptr()))
    return make_item<script::Slice>(inner(object.attr("start")), inner(object.attr("stop")),
                                    inner(object.attr("step")));
  if (nb::isinstance<Tensor>(object)) return box(nb::cast<const Tensor&>(object).clone());
  if (!PyType_Check(object.ptr())) {
    if (nb::hasattr(object, "_script_value")) return inner(object.attr("_script_value")());
    if (nb::hasattr(object, "__array_interface__") && !nb::hasattr(object, "__dlpack__") && nb::hasattr(object, "item"))
      return inner(object.attr("item")());
  }
  return make_item<PythonObject>(nb::borrow(object));
}

nb::object wrap(const Meta& value, const std::string& class_name) {
  nb::object instance = nb::inst_alloc(classes()[class_name.c_str()]);
  Node* const node = new (nb::inst_ptr<Node>(instance)) Node{value, std::nullopt};
  nb::inst_mark_ready(instance);
  const bool may_dangle = value.as<script::Lambda>() || value.as<script::Closure>() ||
                          (class_name == "Item" && script::describe(value).starts_with("the macro"));
  if (current_parse && may_dangle) node->lease = current_parse->lease;
  return instance;
}

/// Runs `action` in the script that is being read, or else in one that has no text.
nb::object evaluated(FunctionRef<Meta(Evaluator&)> action) {
  const Interruptible interruptible;
  const auto finish = [&](Evaluator& evaluator) {
    const Meta given = action(evaluator);
    const Meta result = given.as<script::Alias>() && evaluator.reader ? given.as<script::Alias>()->value : given;
    check_extent(result);
    return meta_to_python(result);
  };
  if (current_parse && current_parse->evaluator) return finish(*current_parse->evaluator);
  Module module;
  const SymbolMaker maker;
  Evaluator evaluator({}, Dialect::kClassic, script::predefined_names(), &maker);
  evaluator.module = &module;  // A class's body is run by Python before it is read, and that must do no harm.
  evaluator.symbols = &maker.symbols;
  evaluator.reader = hand_reader;
  return finish(evaluator);
}

/// Equal for two values exactly if they are the same node. Operators and globals are known by name.
nb::object identity_of(const Meta& value) {
  const auto address = [](const auto& ref) { return nb::int_(reinterpret_cast<uintptr_t>(ref.identity())); };
  if (const auto* expr = value.as<Expr>()) {
    if (const auto* op = (*expr)->as<OpNode>()) return nb::make_tuple(op->def->name);
    return (*expr)->is<GlobalNode>() ? nb::cast((*expr)->to<GlobalNode>().name) : address(*expr);
  }
  if (const auto* type = value.as<Type>()) return address(*type);
  if (const auto* prim = value.as<PrimExpr>()) return address(*prim);
  if (const auto* buffer = value.as<Buffer>()) return address(*buffer);
  if (const auto* binding = boxed<Binding>(value))
    return nb::make_tuple(address(binding->var), address(binding->value));
  if (const auto* body = boxed<Body>(value); body && !body->empty())
    return nb::make_tuple(address(body->front()), body->size());
  return nb::int_(reinterpret_cast<uintptr_t>(value.as<script::Item>()));
}

nb::object parse_hosted(const std::string& text, const std::string& file, const nb::object& names, int dialect,
                        bool checks, nb::list causes) {
  const Interruptible interruptible;
  HostedParse parse;
  const PythonHost host(names);
  try {
    return meta_to_python(box(parse_module(
        make(Source(file, text)), {.dialect = static_cast<Dialect>(dialect), .check = checks, .host = &host})));
  } catch (const Error& error) {
    causes.append(parse.cause);
    for (const Diagnostic& fault : error.diagnostics())
      causes.append(meta_to_python(script::tuple_of({fault.message, from_span(fault.span)})));
    throw;
  }
}

}  // namespace

thread_local script::FunctionReader* hand_reader = nullptr;

HostedParse::HostedParse() : outer_(std::exchange(current_parse, this)) {}

HostedParse::~HostedParse() { current_parse = outer_; }

std::optional<Meta> PythonHost::lookup(std::string_view name) const {
  return in_python(nullptr, [&]() -> std::optional<Meta> {
    const nb::str key(name.data(), name.size());
    return nb::cast<bool>(names_.attr("__contains__")(key)) ? std::optional(from_python(names_[key])) : std::nullopt;
  });
}

Meta PythonHost::tensor_expr_runner() const {
  return from_python(nb::module_::import_("relaxc.te._call").attr("kernel_call"));
}

Meta from_python(nb::handle object) { return convert(object, 0); }

nb::object meta_to_python(const Meta& value) {
  if (value.is_none()) return nb::none();
  if (const auto* flag = value.as<bool>()) return nb::bool_(*flag);
  if (const auto* integer = value.as<int64_t>()) return nb::int_(*integer);
  if (const auto* large = value.as<uint64_t>()) return nb::int_(*large);
  if (const auto* real = value.as<double>()) return nb::float_(*real);
  if (const auto* text = value.as<std::string>())
    return nb::steal(PyUnicode_DecodeUTF8(text->data(), std::ssize(*text), "replace"));
  if (const std::string name = class_of(value); !name.empty()) return wrap(value, name);
  if (const auto* object = value.as<PythonObject>()) return object->object;
  if (const auto* declaration = value.as<script::Declaration>()) return meta_to_python(declaration->var);
  if (const auto* tensor = boxed<Tensor>(value)) return to_python(tensor->clone());
  if (const auto* slice = value.as<script::Slice>())
    return nb::slice(meta_to_python(slice->start), meta_to_python(slice->stop), meta_to_python(slice->step));
  if (const auto* sequence = value.as<script::Sequence>()) {
    nb::list items;
    for (const Meta& item : sequence->items) items.append(meta_to_python(item));
    return sequence->is_tuple ? nb::object(nb::tuple(items)) : items;
  }
  if (const auto* dict = value.as<script::Dict>()) {
    nb::object entries = classes()["Attrs"]();
    for (const auto& [key, entry] : dict->entries) entries[meta_to_python(key)] = meta_to_python(entry);
    return entries;
  }
  return wrap(value, "Item");
}

void bind_ir(nb::module_& module) {
  module.attr("classes") = nb::dict();
  nb::class_<Node>(module, "Node")
      .def(nb::init<const Node&>())
      .def("_become", [](Node& self, const Node& other) { self.value = other.value; })
      .def("_identity", [](const Node& self) { return identity_of(self.value); })
      .def("_fields", [](const Node& self) {
        nb::dict fields;
        for (const auto& [name, value] : fields_of(self.value)) fields[name.c_str()] = meta_to_python(value);
        return fields;
      });

  module.def("names",
             [](bool of_scripts) { return meta_to_python(make(of_scripts ? script::predefined_names() : api())); });
  module.def("describe", [](nb::handle value) { return script::describe(from_python(value)); });
  module.def("operator_docs", [] {
    nb::dict docs;
    for (const OpDef* op : all_ops())
      docs[nb::cast(strf("`R.{}`", op->name))] = strf("{}\n\n{}", written_signature(*op), op->doc);
    return docs;
  });
  module.def("members", [](nb::handle value) {
    const Meta item = from_python(value);
    return meta_to_python(script::list_from(item.as<script::Item>() ? item.as<script::Item>()->attribute_names()
                                                                    : std::vector<std::string>()));
  });
  module.def("call", [](nb::handle callee, const nb::tuple& args, const nb::dict& kwargs) {
    return evaluated([&](Evaluator& e) {
      script::Arguments arguments{script::to_values(from_python(args)), {}};
      for (const auto& [name, value] : kwargs)
        arguments.keywords.emplace_back(nb::cast<std::string>(name), from_python(value));
      return e.call(from_python(callee), arguments);
    });
  });
  module.def("attribute", [](nb::handle object, std::string_view name) {
    return evaluated([&](Evaluator& e) { return get_attribute(e, from_python(object), name); });
  });
  module.def(
      "subscript",
      [](nb::handle object, nb::handle index) {
        return evaluated([&](Evaluator& e) { return get_item(e, from_python(object), from_python(index)); });
      },
      "object"_a, "index"_a.none());
  module.def("operate", [](std::string_view symbol, const nb::tuple& operands) {
    return evaluated([&](Evaluator& e) {
      const script::Values values = script::to_values(from_python(operands));
      if (values.size() == 1) return apply_unary(e, symbol, values[0]);
      const bool compares = symbol.ends_with('=') || symbol == "<" || symbol == ">";
      return (compares ? script::apply_comparison : script::apply_binary)(e, symbol, values.at(0), values.at(1));
    });
  });
  module.def("parse_hosted", parse_hosted);
  module.def("macro", [](const std::string& text, const std::string& file, const nb::object& names, bool is_hygienic) {
    return wrap(script::host_macro(make(Source(file, text)), std::make_shared<PythonHost>(names), is_hygienic), "Item");
  });
}

}  // namespace relaxc::python
