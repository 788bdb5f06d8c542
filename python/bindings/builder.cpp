// What `BlockBuilder` is made of.

#include "ir/builder.h"

#include <memory>

#include "api.h"
#include "ir/canonical.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

Builder& builder_of(const Meta& value) { return *unbox<std::shared_ptr<Builder>>(value, "a builder"); }

/// Declares a function that acts on a builder and gives nothing.
void define_action(Namespace& api, std::string_view name, std::string_view signature,
                   void (*action)(Builder&, Evaluator&, const Bound&)) {
  api.define(name, signature, [action](Evaluator& e, const Bound& a) {
    action(builder_of(a[0]), e, a);
    return Meta();
  });
}

}  // namespace

void add_builder(Namespace& api) {
  api.define("Builder", "", [](Evaluator&, const Bound&) { return box(std::make_shared<Builder>()); });
  define_action(api, "begin_sequence", "builder, params",
                [](Builder& b, Evaluator&, const Bound& a) { b.begin_sequence(mapped(to_values(a[1]), to_var)); });
  define_action(api, "abandon_sequence", "builder", [](Builder& b, Evaluator&, const Bound&) { b.abandon_sequence(); });
  define_action(api, "set_dataflow", "builder, is_on",
                [](Builder& b, Evaluator&, const Bound& a) { to_bool(a[1]) ? b.begin_dataflow() : b.end_dataflow(); });
  define_action(api, "append", "builder, binding",
                [](Builder& b, Evaluator&, const Bound& a) { b.append(unbox<Binding>(a[1], "a binding")); });
  api.define("normalize", "builder, expr", [](Evaluator& e, const Bound& a) {
    return builder_of(a[0]).normalize(untyped_unless_canonical(to_leaf(e, a[1])));
  });
  api.define("emit", "builder, expr, name",
             [](Evaluator& e, const Bound& a) { return builder_of(a[0]).emit(to_leaf(e, a[1]), to_text(a[2])); });
  api.define("emit_output", "builder, expr, name", [](Evaluator& e, const Bound& a) {
    return builder_of(a[0]).emit_output(to_leaf(e, a[1]), to_text(a[2]));
  });
  api.define("match_cast", "builder, expr, type, name", [](Evaluator& e, const Bound& a) {
    return builder_of(a[0]).match_cast(to_leaf(e, a[1]), to_type(e, a[2]), to_text(a[3]));
  });
  api.define("value_of", "builder, var",
             [](Evaluator& e, const Bound& a) { return or_none(builder_of(a[0]).value_of(to_expr(e, a[1]))); });
  api.define("end_sequence", "builder, result",
             [](Evaluator& e, const Bound& a) { return builder_of(a[0]).end_sequence(to_leaf(e, a[1])); });
  api.define("result_type", "annotation, body", [](Evaluator& e, const Bound& a) {
    return or_none(settle_result_type(a[0].is_none() ? Type() : to_type(e, a[0]), to_expr(e, a[1])->type));
  });
}

}  // namespace relaxc::python
