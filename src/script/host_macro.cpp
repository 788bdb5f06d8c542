#include "script/host_macro.h"

#include "script/codes.h"
#include "script/read/body_reader.h"

namespace relaxc::script {
namespace {

struct HostMacro final : Item {
  std::string describe() const override { return strf("`{}`, a macro", def->text); }

  std::optional<Value> call(Evaluator& e, const Arguments& arguments) const override {
    Decorator options(Decorator::Kind::kMacro);
    options.is_hygienic = false;  // The scope that it is to see is set up here.
    const Value macro = make_macro(e, {def, options, std::string(def->text)});
    const Override scope(e.scope, is_hygienic ? std::make_shared<Scope>() : e.scope);
    const Evaluator::Excursion excursion(e, tree->source(), is_hygienic ? host.get() : nullptr);
    return macro.as<Item>()->call(e, arguments);
  }

  std::shared_ptr<const SyntaxTree> tree;
  const Node* def = nullptr;
  std::shared_ptr<const Host> host;
  bool is_hygienic = true;
};

}  // namespace

Value host_macro(const Ref<Source>& source, std::shared_ptr<const Host> host, bool is_hygienic) {
  HostMacro macro;
  macro.tree = std::make_shared<SyntaxTree>(source);
  for_each_node(macro.tree->root(), [&](const Node& node) {
    if (node.kind == Syntax::kDef && (!macro.def || node.begin.line < macro.def->begin.line)) macro.def = &node;
  });
  if (!macro.def) throw Error(codes::kNoScript, Span{source}, "a macro must be a `def`");
  macro.host = std::move(host);
  macro.is_hygienic = is_hygienic;
  return make(std::move(macro));
}

}  // namespace relaxc::script
