#pragma once

#include <string>
#include <variant>
#include <vector>

#include "analysis/stages/stage.h"
#include "arith/analyzer.h"

// A *plan* holds every choice about the loops of a kernel. `plan_cpu` makes those choices, and `emit_cpu` carries out
// whichever it is given. Its leaves are *nests*: a flat stage, whose extents are not negative, and how to cover it with
// vectors.

namespace relaxc {

/// What to do about the elements at the end of an axis that do not fill a vector or a block.
enum class Tail : uint8_t {
  kMasked,
  /// A narrower vector, if their number is a constant.
  kNarrow,
  /// The last whole one moves back over its neighbour, if there is room. The stage must not read its own output.
  kOverlapping,
};

/// A map in vectors along its last axis.
struct MapNest {
  Stage stage;
  int lanes = 1;
  Tail tail = Tail::kMasked;
  /// So many of the last axes, whose extents are positive constants, share vectors with the axis before them.
  int folded = 0;
  /// How many times a row may be cut, or the code forked, to take a condition out of the innermost loop.
  int splits = 0;
  bool unrolls = false;
};

/// A map that is computed in vectors along the axis `read`, and stored in vectors along its last. Both extents are at
/// least `side`, which is a power of two, and the stage does not read its own output.
struct TransposingNest {
  Stage stage;
  size_t read;
  int side;
  bool unrolls;
};

/// A reduction that keeps a *block* of outputs in registers.
struct ReductionNest {
  Stage stage;
  /// Whether the lanes of a vector share an output and run along the last reduced axis, or run along the last axis.
  bool is_along_terms = false;
  /// Along terms, a power of two.
  int lanes = 1;
  Tail tail = Tail::kMasked;
  /// The block has this many outputs along the axis before the last, and this many vectors or outputs along the last.
  int rows = 1;
  int columns = 1;
  /// Whether the last block of rows moves back over its neighbour. Otherwise the rows that are left go one by one.
  bool rows_overlap = false;
  /// Along terms, the independent sums for each output.
  int partials = 1;
  /// So many of the last reduced axes are unrolled. If the block has several rows, they share what those load.
  int unrolled = 0;
  /// As for a map.
  int splits = 0;
  /// Null, or an operand that is read once from memory, in order, and so is prefetched.
  Buffer streamed = {};
};

/// The sums that a contraction keeps in registers.
struct TileShape {
  int rows;
  int vectors;
  int lanes;
  int panels = 1;

  int panel_width() const { return vectors * lanes; }
  int width() const { return panels * panel_width(); }
};

enum class Prefetch : uint8_t {
  kNone,
  /// The panel after this one, at a pace that ends with the rows.
  kNextPanel,
  /// What comes later in each of the tile's own panels.
  kAhead,
};

/// How a panel holds codes. With `bits`, each element is an int32 *word* with those of several consecutive terms. The
/// first four lie in the lowest bits of its four bytes, so that a shift and a mask make the operand of a dot product.
struct Packing {
  int bits = 0;
  /// A word of two bytes is narrower.
  DType word = kInt32;

  /// How many terms an element serves.
  int group() const { return bits == 0 ? 1 : word.bits / bits; }
  /// How far up in its word the code of a term lies.
  PrimExpr place(const PrimExpr& term) const;
  PrimExpr code_in(const PrimExpr& element, const PrimExpr& term) const;
};

/// How a contraction makes its terms, where that is more than to multiply two elements.
struct Multiplication {
  Packing packing;
  /// How many consecutive terms `product` takes at once. With several, `left` is a word of them.
  int word = 1;
  /// These stand for the left factor and for an element of a panel. `product` may also use the reduced axes and the
  /// column, as it does to find a scale.
  PrimVar left;
  PrimVar stored;
  PrimExpr product;
  /// How products are added up.
  PrimKind adder = PrimKind::kAdd;
  /// If not null, the last reduced axis is a *block* that is summed apart, and `scaled` is what its sum counts for.
  PrimVar block_sum;
  PrimExpr scaled;
};

/// Some rows of a contraction times the panels of one tile. A *panel* is a few vectors' width of the right factor, laid
/// out in the order of `depth`.
struct ProductNest {
  Axis rows;
  Axes depth;
  PrimExpr left;
  /// Null, or the table from which `left` and `guard` load the coordinates of a row.
  Buffer coordinates;
  /// If not null, `left` counts only where this holds. It ignores the last axis of `depth`, along which the indices of
  /// `left` grow linearly.
  PrimExpr guard;
  Buffer panels;
  /// Where each panel of the tile starts.
  PrimExprs starts;
  std::optional<Multiplication> multiplication;
  /// The column as that calls it, and the first one of each panel.
  PrimVar column;
  PrimExprs first_columns;
  TileShape tile;
  Prefetch prefetch = Prefetch::kNone;
  bool unrolls = false;

  /// Either the sums are left in `sums`, as [row, column of the tile], and added to what is there unless `is_first`...
  Buffer sums;
  PrimExpr is_first;
  /// ...or `epilogue` is computed from them at once. Its axes are the row and the column, and it calls a sum `result`.
  Stage epilogue;
  PrimVar result;
  /// The epilogue has a copy for each of these numbers of columns. The last serves if none before it does.
  PrimExprs column_counts;
  int epilogue_lanes = 1;
  Tail tail = Tail::kMasked;
  bool unrolls_rows = false;
};

/// Fills `table` with the indices in `extents` of `count` points in a row, from the one at the position `first`.
struct Coordinates {
  Buffer table;
  PrimExprs extents;
  PrimExpr first;
  PrimExpr count;
};

struct PlanStep;
using Steps = std::vector<PlanStep>;

enum class Threads : uint8_t { kOne, kAll };

/// `steps` at each point of `axes`. With all threads, each point is a *task*.
struct Loops {
  Axes axes;
  Threads threads;
  Steps steps;
};

/// A choice that has to wait for the extents.
struct Fork {
  PrimExpr condition;
  Steps if_true;
  Steps if_false;
};

/// A statement is a definition, a check, or loops that are not made of stages, with the marks that they are to have.
struct PlanStep {
  std::variant<Stmt, Loops, Fork, Coordinates, MapNest, TransposingNest, ReductionNest, ProductNest> what;
};

/// How to read a constant matrix back from the panels that are made of it.
struct PackedTable {
  Buffer matrix;
  Buffer panels;
  /// These stand for the indices of the element.
  PrimExprs indices;
  PrimExpr element;
};

struct KernelPlan {
  Steps steps;
  /// What is known of the variables in them.
  Analyzer facts;
  /// Stages that read only constants and must run beforehand. The steps read their outputs as further parameters.
  std::vector<Stage> precomputed;
  /// For those of them that pack a constant which `is_table`, if they lose none of it.
  std::vector<PackedTable> tables;
  /// How much arithmetic the kernel does. Null if that is not known.
  PrimExpr operations;
};

/// An outline for people to read.
std::string to_string(const KernelPlan& plan);

}  // namespace relaxc
