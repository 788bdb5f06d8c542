#include "script/syntax/tree.h"

#include "script/syntax/parser.h"

namespace relaxc::script {

SyntaxTree::SyntaxTree(Ref<Source> source, Goal goal) : source_(std::move(source)) {
  Parser parser(source_, arena_);
  root_ = goal == Goal::kFile ? parser.file() : parser.lone_expression();
}

void for_each_node(const Node& root, FunctionRef<void(const Node&)> visit) {
  std::vector<const Node*> pending = {&root};
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (!node) continue;
    visit(*node);
    pending.insert(pending.end(), node->children.begin(), node->children.end());
  }
}

void for_each_target(const Node& target, FunctionRef<void(const Node&)> visit) {
  if (target.kind == Syntax::kName) return visit(target);
  if (target.kind != Syntax::kTuple && target.kind != Syntax::kList && target.kind != Syntax::kStarred) return;
  for (const Node* item : target.children) for_each_target(*item, visit);
}

void for_each_assigned_name(const Node& statement, FunctionRef<void(const Node&)> visit) {
  switch (statement.kind) {
    case Syntax::kDef:
    case Syntax::kClass: return visit(statement);
    case Syntax::kAnnotated:
    case Syntax::kAugmented: return for_each_target(statement[0], visit);
    case Syntax::kAssign:
      for (size_t i = 0; i + 1 < statement.children.size(); ++i) for_each_target(statement[i], visit);
      return;
    default: return;
  }
}

}  // namespace relaxc::script
