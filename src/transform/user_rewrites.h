#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "transform/graph_pattern.h"

// Matching and rewriting with patterns that a user has made. Each rewrite makes one round, and gives null if that
// changed nothing. Its result has no aliases, no repeated computations and no dead bindings.

namespace relaxc {

using VarValues = std::unordered_map<Var, Expr>;

/// The values of some variables.
class KnownValues final : public ValueSource {
 public:
  explicit KnownValues(VarValues values) : values_(std::move(values)) {}
  explicit KnownValues(const BindingBlock& block);

  Expr definition(const Expr& expr) const override;
  int uses(const Expr& /*expr*/) const override { return 1; }

 private:
  VarValues values_;
};

/// Gives the new value for a match, or null to go on to the next.
using MatchRule = FunctionRef<Expr(const Captures&)>;

/// Replaces the value of each binding that `pattern` matches.
Function rewrite_matches(const Function& function, const GraphPattern& pattern, MatchRule rule);
/// Replaces bindings of one block that `patterns` match together, by the fields of the tuple that `rule` gives.
Function rewrite_joint_matches(const Function& function, const std::vector<GraphPattern>& patterns, MatchRule rule);

/// Patterns that each stand for another variable, and who uses whom.
struct PatternGraph {
  struct Use {
    size_t used;
    size_t user;
    /// As which argument, if that matters.
    std::optional<int64_t> position;
    bool is_only_user;
  };

  std::vector<GraphPattern> nodes;
  std::vector<Use> uses;
};

/// Gives `accept` each way of choosing a variable of `block` for each node, until it returns true.
bool match_block(const PatternGraph& graph, const BindingBlock& block, FunctionRef<bool(const Vars&)> accept);
/// Gives variables of one dataflow block the values that `rule` returns for a match, unless there are none.
Function rewrite_block(const Function& function, const PatternGraph& graph,
                       FunctionRef<VarValues(const Vars&, const BindingBlock&)> rule);

}  // namespace relaxc
