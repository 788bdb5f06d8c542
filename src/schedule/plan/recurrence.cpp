#include "schedule/plan/recurrence.h"

#include "arith/build.h"
#include "schedule/plan/leaves.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Every task reads all the weights at every step, so they have to stay in the L2 cache.
constexpr int64_t kMostWeights = 65536;
/// With fewer rows, a tile of registers waits for its weights.
constexpr int64_t kFewRows = 4;

/// The first axis with more than one point.
const Axis* rows_of(const Stage& stage) {
  const auto found = std::ranges::find_if(stage.axes, [](const Axis& axis) { return !axis.extent.is_int(1); });
  return found == stage.axes.end() ? nullptr : &*found;
}

class RecurrencePlanner {
 public:
  RecurrencePlanner(PlanBuilder& builder, const Sequential& loop) : builder_(builder), loop_(loop) {}

  std::optional<Steps> plan() {
    if (!gather() || !rows_stay_apart()) return std::nullopt;
    const int64_t weights = count_weights();
    if (!builder_.choose.whether(weights > 0 && weights <= kMostWeights)) return std::nullopt;
    const int64_t enough = std::max(kFewRows, 4 * kTaskPoints / std::max<int64_t>(weights, 1));
    const Axis rows{prim_var("row"), builder_.analyzer.simplify(maximum(builder_.buffers.names(count_), 0))};
    const PrimExpr size = builder_.choose.among<PrimExpr>(minimum(ceildiv(rows.extent, 2), enough), {1, 7});
    // Parts of 1 would leave no task to make the checks if there are no rows.
    const Cut cut{rows, maximum(size, builder_.analyzer.can_prove(rows.extent > 0) ? 1 : 2)};
    const Steps steps = builder_.in_parts({cut}, Threads::kAll, [&](const Stretches& at) { return task(at[0]); });
    return concatenated(builder_.buffers.take_definitions({}), steps);
  }

 private:
  /// Whether a step is nothing but stages, and memory for them.
  bool gather() {
    for (const Phase& phase : loop_.phases) {
      if (const auto* found = std::get_if<Stages>(&phase.what)) {
        for (const Stmt& check : found->checks) checks_.push_back({check});
        append(stages_, found->stages);
        append(own_, found->intermediates);
      } else if (const auto* stmt = std::get_if<Stmt>(&phase.what); stmt && (*stmt)->is<BufferStmt>()) {
        own_.push_back((*stmt)->to<BufferStmt>().buffer);
      } else {
        return false;
      }
    }
    return true;
  }

  /// Whether each stage touches only its own row of whatever has rows. A stage of one point, such as a position, is
  /// computed by every task for itself.
  bool rows_stay_apart() {
    for (const Stage& stage : stages_) {
      const Axis* rows = rows_of(stage);
      if (!rows) continue;
      if (!count_) count_ = rows->extent;
      const int position = index_of(stage.indices, rows->var);
      if (position < 0 || positions_.emplace(stage.output, position).first->second != position ||
          !builder_.analyzer.can_prove_equal(rows->extent, count_))
        return false;
    }
    return count_ && !uses_var(count_, loop_.axis.var) && std::ranges::all_of(stages_, [&](const Stage& stage) {
             const Axis* rows = rows_of(stage);
             const auto is_own_row = [&](const PrimExpr& load) {
               const int* position = find_in(positions_, load->buffer);
               return !position || (rows && load->operands[*position] == rows->var);
             };
             const bool writes_apart = rows || (contains(own_, stage.output) && !positions_.contains(stage.output));
             return writes_apart && std::ranges::all_of(loads_of(stage), is_own_row);
           });
  }

  /// 0 unless every product is with constants of a known size.
  int64_t count_weights() const {
    PrimExpr weights = 0;
    for (const Stage& stage : stages_) {
      const std::optional<Contraction> roles = as_contraction(stage);
      if (!roles) continue;
      if (!builder_.buffers.reads_only_constants(roles->right)) return 0;
      weights = weights + product(extents_of(concatenated(roles->batch, stage.reduction.value().axes))) *
                              stage.axes.back().extent;
    }
    return builder_.analyzer.simplify(weights).as_int().value_or(0);
  }

  Steps task(const Stretch& rows) {
    FlatBuffers& buffers = builder_.buffers;
    Steps step = checks_;
    for (const Buffer& buffer : own_) {
      const int* position = find_in(positions_, buffer);
      const auto axes = position ? std::vector{*position} : std::vector<int>();
      step.push_back({allocate(buffers.open_window(buffer, axes, {rows}).flat)});
    }
    for (const Stage& stage : stages_) {
      const Axis* axis = rows_of(stage);
      const Stage part = builder_.restricted(buffers.flattened(stage), axis ? Axes{*axis} : Axes(), {rows});
      append(step, plan_stage(builder_, part, Threads::kOne));
    }
    buffers.close_windows();
    return {{Loops{{loop_.axis}, Threads::kOne, step}}};
  }

  PlanBuilder& builder_;
  const Sequential& loop_;
  /// Of rows.
  PrimExpr count_;
  Steps checks_;
  std::vector<Stage> stages_;
  /// The buffers that live for one step.
  std::vector<Buffer> own_;
  /// Which axis of each buffer that is written holds the rows.
  std::unordered_map<Buffer, int> positions_;
};

}  // namespace

std::optional<Steps> plan_rows_apart(PlanBuilder& builder, const Sequential& loop) {
  return RecurrencePlanner(builder, loop).plan();
}

}  // namespace relaxc
