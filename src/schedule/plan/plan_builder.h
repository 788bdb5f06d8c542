#pragma once

#include <random>
#include <string>

#include "schedule/flat.h"
#include "schedule/plan.h"
#include "schedule/plan/flat_buffers.h"
#include "target/target.h"

namespace relaxc {

/// Every choice that any plan may make differently goes through this. With a seed it ignores the planner's advice half
/// of the time, so that tests reach the plans that no heuristic would.
class Chooser {
 public:
  explicit Chooser(uint64_t seed) : is_random_(seed != 0), random_(seed) {}

  template <class T>
  T among(const T& best, std::initializer_list<T> valid) {
    return is_random_ && random_() % 2 == 0 ? valid.begin()[random_() % valid.size()] : best;
  }
  bool whether(bool best) { return among(best, {false, true}); }
  /// From 1 to `most`, if it is not `best`.
  int up_to(int best, int most) { return whether(false) ? 1 + static_cast<int>(random_() % most) : best; }

 private:
  bool is_random_;
  std::mt19937_64 random_;
};

/// How to share out an axis: in nearly equal parts of about `size`, which start at multiples of `unit` and, unless the
/// axis is shorter, have at least that many points.
struct Cut {
  Axis axis;
  PrimExpr size;
  int64_t unit = 1;
};

/// The transformations that plans are made with. It tells the analyzer about each variable that it makes.
class PlanBuilder {
 public:
  PlanBuilder(const Target& target, Constants constants, uint64_t seed)
      : target(target), choose(seed), buffers(analyzer, std::move(constants)) {}

  /// `value` itself if it is a variable or a constant, else a variable that is bound to it at the end of `steps`.
  PrimExpr name(const std::string& hint, const PrimExpr& value, Steps& steps);
  /// The same for `max(value, 1)`, but proofs know no more than that it is positive, which keeps them short.
  PrimExpr positive(const std::string& hint, const PrimExpr& value, Steps& steps);

  /// `body` for each part of each axis, the last varying fastest.
  Steps in_parts(const std::vector<Cut>& cuts, Threads threads, FunctionRef<Steps(const Stretches&)> body);
  /// Cuts that make parts of about `points`: some whole rows, or a stretch of one long row. `units` has one for each
  /// axis.
  std::vector<Cut> cuts_of(const Axes& axes, const PrimExpr& points, const Ints& units, Steps& steps);
  /// `nest` for parts of `stage` that are cut so.
  Steps in_tasks(const Stage& stage, Threads threads, const PrimExpr& points, const Ints& units,
                 FunctionRef<Steps(const Stage&)> nest);
  /// A fork, or only the side that `condition` is known to choose.
  Steps either(const PrimExpr& condition, FunctionRef<Steps()> if_true, FunctionRef<Steps()> if_false);

  /// The part of `stage` in the given stretches of `axes`, reduced ones too. An axis of its own whose stretch has one
  /// point disappears, unless it `keeps_all`.
  Stage restricted(const Stage& stage, const Axes& axes, const Stretches& parts, bool keeps_all = false);
  /// One axis that runs through all of `axes`; their values are added to `values`.
  Axis fused(const Axes& axes, Substitution& values);
  /// `stage` with neighbouring axes fused wherever no index then needs a division.
  Stage coalesced(Stage stage);
  Stage with_terms_coalesced(Stage stage);

  /// How many elements of `stage` fill a vector.
  int lanes_for(const Stage& stage) const;
  /// How many vectors of `lanes` of `value` to compute as one.
  int vectors_at_once(const PrimExpr& value, const Axis& along, int lanes);
  Tail tail_for(const Stage& stage, bool may_overlap = true);

  template <class Code>
  Code at(const Code& code, const Substitution& values) {
    return relaxc::at(analyzer, code, values);
  }

  const Target& target;
  Analyzer analyzer;
  Chooser choose;
  FlatBuffers buffers;
  /// Whether the steps being planned run again and again on the same weights, which then stay in cache.
  bool is_repeated = false;
};

size_t count_divisions(const PrimExpr& expr);

}  // namespace relaxc
