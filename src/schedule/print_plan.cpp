#include "schedule/plan.h"
#include "support/containers.h"
#include "support/text.h"

namespace relaxc {
namespace {

std::string axes_text(const Axes& axes) {
  return axes.empty() ? "one point"
                      : join(mapped(axes, [](const Axis& a) { return strf("{} < {}", a.var, a.extent); }));
}

std::string_view tail_text(Tail tail) {
  constexpr std::string_view kTexts[] = {"masked", "narrow", "overlapping"};
  return kTexts[static_cast<size_t>(tail)];
}

class PlanPrinter {
 public:
  void print(const Steps& steps) {
    for (const PlanStep& step : steps) std::visit([&](const auto& what) { print(what); }, step.what);
  }

  void print(const Stage& stage) {
    line("over {}", axes_text(stage.axes));
    if (const std::optional<Reduction>& sum = stage.reduction)
      line("{} = {} over {} of {}", sum->result, prim_op(sum->combiner).name, axes_text(sum->axes), sum->term);
    line("{}[{}] = {}", stage.output->name, join(mapped(stage.indices, [](const PrimExpr& i) { return to_string(i); })),
         stage.value);
  }

  template <class Inner>
  void section(const std::string& heading, const Inner& inner) {
    indented(heading, [&] { print(inner); });
  }

  std::string text;

 private:
  template <class... Args>
  void line(Pattern<sizeof...(Args)> format, const Args&... args) {
    text += std::string(2 * depth_, ' ') + strf(format, args...) + "\n";
  }

  void indented(const std::string& heading, FunctionRef<void()> inner) {
    line("{}:", heading);
    ++depth_;
    inner();
    --depth_;
  }

  void print(const Stmt& stmt) {
    if (const auto* definition = stmt->as<LetStmt>()) return line("{} = {}", definition->var, definition->value);
    if (const auto* memory = stmt->as<BufferStmt>()) {
      const Buffer& buffer = memory->buffer;
      if (memory->allocates) line("allocate {}: {}{}", buffer->name, buffer->dtype, shape_text(buffer->shape));
      return;
    }
    line("{}", stmt->is<EvaluateStmt>() ? "check the extents" : "loops as they are written");
  }

  static std::string shape_text(const PrimExprs& shape) {
    return strf("[{}]", join(mapped(shape, [](const PrimExpr& extent) { return to_string(extent); })));
  }

  void print(const Loops& loops) {
    section(strf("{} {}", loops.threads == Threads::kAll ? "a task for each" : "for each", axes_text(loops.axes)),
            loops.steps);
  }

  void print(const Fork& fork) {
    section(strf("if {}", fork.condition), fork.if_true);
    section("otherwise", fork.if_false);
  }

  void print(const Coordinates& table) {
    line("{} = where in {} each of {} rows from {} lies", table.table->name, shape_text(table.extents), table.count,
         table.first);
  }

  void print(const MapNest& nest) {
    section(strf("map in vectors of {} along {}, with {} tails{}", nest.lanes, counted(nest.folded + 1, "axis", "axes"),
                 tail_text(nest.tail), nest.unrolls ? ", unrolled" : ""),
            nest.stage);
  }

  void print(const TransposingNest& nest) {
    section(strf("map in squares of {}, read along {}", nest.side, nest.stage.axes[nest.read].var), nest.stage);
  }

  void print(const ReductionNest& nest) {
    section(strf("reduction in vectors of {} along {}, blocks of {}x{}x{}, {} unrolled, with {} tails", nest.lanes,
                 nest.is_along_terms ? "terms" : "outputs", nest.rows, nest.columns, nest.partials,
                 counted(nest.unrolled, "axis", "axes"), tail_text(nest.tail)),
            nest.stage);
  }

  void print(const ProductNest& nest) {
    constexpr std::string_view kPrefetches[] = {"", ", fetching the next panel", ", fetching ahead"};
    const TileShape& tile = nest.tile;
    const auto details = [&] {
      line("over {}, summing over {}", axes_text({nest.rows}), axes_text(nest.depth));
      line("{} times {} from {}", nest.left, nest.panels->name, shape_text(nest.starts));
      if (const std::optional<Multiplication>& how = nest.multiplication) {
        line("as {}, with {} in each stored element", how->product, counted(how->packing.group(), "term"));
        if (how->scaled) line("each {} adding {}", how->block_sum, how->scaled);
      }
      if (nest.guard) line("only where {}", nest.guard);
      if (nest.sums) return line("adding to {}", nest.sums->name);
      section(strf("then for each {}", nest.result), nest.epilogue);
    };
    indented(strf("product in tiles of {} by {} of {}{}", counted(tile.rows, "row"),
                  counted(tile.panels * tile.vectors, "vector"), tile.lanes,
                  kPrefetches[static_cast<size_t>(nest.prefetch)]),
             details);
  }

  size_t depth_ = 0;
};

}  // namespace

std::string to_string(const KernelPlan& plan) {
  PlanPrinter printer;
  for (const Stage& stage : plan.precomputed) printer.section("while compiling", stage);
  printer.print(plan.steps);
  return printer.text;
}

}  // namespace relaxc
