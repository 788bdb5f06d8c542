#pragma once

#include <vector>

#include "ir/builder.h"
#include "schedule/plan.h"

namespace relaxc {

/// A language model may look its tokens up in the very matrix that its last product has as weights. The lookup then
/// reads the product's panels, so that the matrix is stored once.
class SharedTables {
 public:
  explicit SharedTables(const Module& module);

  bool empty() const { return tables_.empty(); }
  /// Whether a kernel looks up rows of `constant`, or of its transpose.
  bool is_looked_up(const Tensor& constant) const;
  /// Says that `packer` makes `packed` of the constant `source`.
  void add_panels(const Expr& source, const PrimFunc& packer, const PackedTable& packed);
  /// `value` reading panels, if it is a call that looks up a table which has some. Otherwise null.
  Expr reading_panels(Builder& builder, const Expr& value) const;

 private:
  struct Table {
    Expr constant;
    /// Null until it has panels.
    PrimFunc packer = {};
    Expr source = {};
    PackedTable packed = {};
  };

  std::vector<Table> tables_;
};

}  // namespace relaxc
