#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/expr.h"
#include "ir/stmt.h"

namespace relaxc {

/// `std::monostate` is `I.dummy_global_info()`.
using GlobalInfo = std::variant<std::monostate, Ref<VDevice>, Ref<DeviceMesh>>;

/// A value: copying it copies the table, and shares the functions.
struct Module {
  /// Each is a `Function`, a `PrimFunc` or an extern function.
  std::map<std::string, Expr, std::less<>> functions;
  Attrs attrs;
  std::map<std::string, std::vector<GlobalInfo>, std::less<>> global_infos;

  /// Null if there is no such function.
  Expr find(std::string_view name) const;
  /// The function that `callee` names, if it is a global of this module and a `Node`.
  template <class Node>
  const Node* resolve(const Expr& callee) const {
    const Expr function = callee->is<GlobalNode>() ? find(callee->to<GlobalNode>().name) : Expr();
    return function ? function->as<Node>() : nullptr;
  }
  /// A reference to the function `name`, with its present type.
  Expr global(std::string_view name) const;
  std::vector<std::string> names() const;
};

/// The attributes of a function of any kind.
const Attrs& attrs_of(const Expr& function);
Expr with_attr(const Expr& function, std::string_view name, AttrValue value);

/// Whether callers outside the module can see `function`.
bool is_public(const Expr& function);

}  // namespace relaxc
