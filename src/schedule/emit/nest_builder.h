#pragma once

#include <string>

#include "schedule/emit/vectorize.h"
#include "schedule/flat.h"
#include "schedule/plan.h"

namespace relaxc {

/// The loops that nests are made of. It tells the analyzer about each loop that it makes, so that indices simplify.
class NestBuilder {
 public:
  explicit NestBuilder(Analyzer facts) : analyzer(std::move(facts)) {}

  using AtIndex = FunctionRef<Body(const PrimExpr& index)>;

  /// No loop is made for a constant extent of 0 or 1.
  Body loop(const std::string& name, const PrimExpr& extent, AtIndex body, LoopKind kind = LoopKind::kSerial);
  /// Nested loops over `axes`; `body` is given the value of each.
  Body loops(const Axes& axes, FunctionRef<Body(const Substitution&)> body, LoopKind kind = LoopKind::kSerial);
  /// Covers `axis`, from `from` on, with blocks of `size`. `whole` is given the start of each, and `rest` the start of
  /// what they leave, if they leave anything. A last block that `overlaps` may reach back before `from`.
  Body blocks(const Axis& axis, const PrimExpr& from, int size, bool overlaps, AtIndex whole, AtIndex rest,
              LoopKind kind = LoopKind::kSerial);
  /// The same with vectors.
  Body vector_loop(const Axis& axis, const PrimExpr& from, int lanes, Tail tail, FunctionRef<Body(Vectorizer&)> body,
                   LoopKind kind = LoopKind::kSerial);

  /// An `if`, or only the side that `condition` is known to choose.
  Body choose(const PrimExpr& condition, FunctionRef<Body()> if_true, FunctionRef<Body()> if_false);
  Body when(const PrimExpr& condition, FunctionRef<Body()> body);
  /// Tests conditions in `expr` that depend neither on `vars` nor on data, counting down `splits`, and gives `body`
  /// what is left of `expr` in each case. That takes padding and concatenation out of inner loops.
  Body branches(const PrimExpr& expr, const PrimExprs& vars, int& splits, FunctionRef<Body(const PrimExpr&)> body);

  /// `value` itself if it is a variable or a constant, else a variable that is bound to it at the end of `body`.
  PrimExpr name(const std::string& hint, const PrimExpr& value, Body& body);

  template <class Code>
  Code at(const Code& code, const Substitution& values) {
    return relaxc::at(analyzer, code, values);
  }

  Analyzer analyzer;
};

constexpr LoopKind unrolled_if(bool unrolls) { return unrolls ? LoopKind::kUnrolled : LoopKind::kSerial; }

}  // namespace relaxc
