#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arith/prim_expr.h"
#include "ir/attr.h"
#include "ir/expr.h"

// The nodes of TensorIR. A body is a flat list, and a statement that defines something (a let, a buffer) defines it
// for the rest of the list that it stands in.

namespace relaxc {

// clang-format off
enum class StmtKind : uint8_t {
  kStore, kLet, kBuffer, kEvaluate, kAssert, kFor, kWhile, kIf, kAttr, kBlock, kJump,
};
// clang-format on

struct StmtNode : Tagged<StmtKind> {
  using Tagged::Tagged;

  Span span;
};

using Stmt = Ref<StmtNode>;
using Body = std::vector<Stmt>;

struct StoreStmt : Member<StmtNode, StmtKind::kStore> {
  Buffer buffer;
  PrimExprs indices;
  PrimExpr value;
  /// Null, or the lanes to store.
  PrimExpr mask;
};

struct LetStmt : Member<StmtNode, StmtKind::kLet> {
  PrimVar var;
  PrimExpr value;
};

/// Defines `buffer`: with new memory, which also defines `buffer->data`, or as an alias of existing memory.
struct BufferStmt : Member<StmtNode, StmtKind::kBuffer> {
  Buffer buffer;
  bool allocates = false;
};

struct EvaluateStmt : Member<StmtNode, StmtKind::kEvaluate> {
  PrimExpr value;
};

struct AssertStmt : Member<StmtNode, StmtKind::kAssert> {
  PrimExpr condition;
  std::string message;
  std::string error_kind = "RuntimeError";
};

enum class LoopKind : uint8_t { kSerial, kParallel, kVectorized, kUnrolled, kThreadBinding };

/// `var` runs from `min` up to, but not including, `min + extent`.
struct ForStmt : Member<StmtNode, StmtKind::kFor> {
  PrimVar var;
  PrimExpr min;
  PrimExpr extent;
  /// Null for 1.
  PrimExpr step;
  LoopKind loop_kind = LoopKind::kSerial;
  /// Of a thread binding: "threadIdx.x".
  std::string thread;
  Attrs attrs;
  Body body;
};

struct WhileStmt : Member<StmtNode, StmtKind::kWhile> {
  PrimExpr condition;
  Body body;
};

struct IfStmt : Member<StmtNode, StmtKind::kIf> {
  PrimExpr condition;
  Body then_body;
  Body else_body;
};

/// `T.attr(node, key, value)`. A thread launch is the key "thread_extent", and defines `thread_var`.
struct AttrStmt : Member<StmtNode, StmtKind::kAttr> {
  AttrValue node;
  std::string key;
  PrimExpr value;
  PrimVar thread_var;
  Body body;
};

struct IndexRange {
  PrimExpr min;
  PrimExpr extent;
};

struct Region {
  Buffer buffer;
  std::vector<IndexRange> ranges;
};

enum class AxisKind : uint8_t { kSpatial, kReduce, kScan, kOpaque };

struct BlockAxis {
  PrimVar var;
  AxisKind kind;
  IndexRange domain;
  /// In terms of the enclosing loops.
  PrimExpr value;
};

/// `buffer = T.match_buffer(source)` inside a block.
struct SubBuffer {
  Buffer buffer;
  Region source;
};

struct BlockStmt : Member<StmtNode, StmtKind::kBlock> {
  std::string name;
  std::vector<BlockAxis> axes;
  /// `T.where`; null for none.
  PrimExpr predicate;
  std::vector<Region> reads;
  std::vector<Region> writes;
  std::vector<Buffer> allocations;
  std::vector<SubBuffer> sub_buffers;
  Attrs attrs;
  /// Runs before `body` where every reduce axis is at the start of its domain.
  std::optional<Body> init;
  Body body;
};

struct JumpStmt : Member<StmtNode, StmtKind::kJump> {
  enum class Target : uint8_t { kBreak, kContinue, kReturn };

  Target target = Target::kReturn;
  /// What is returned; may be null.
  PrimExpr value;
};

/// A scalar, an opaque handle, or a handle that is viewed as `buffer`.
struct PrimParam {
  PrimVar var;
  Buffer buffer;
};

/// A variable that stands alone as an extent, stride or offset of a parameter's buffer takes its value from the
/// argument, unless it is a scalar parameter.
struct PrimFuncNode : Member<ExprNode, ExprKind::kPrimFunc> {
  std::vector<PrimParam> params;
  Body body;
  DType result_dtype;
  Attrs attrs;
};
using PrimFunc = Ref<PrimFuncNode>;

/// Casts `value` to the dtype of the access.
Stmt store(const Buffer& buffer, PrimExprs indices, const PrimExpr& value, const PrimExpr& mask = {});
Stmt let_stmt(PrimVar var, PrimExpr value);
Stmt allocate(Buffer buffer);
Stmt declare_alias(Buffer buffer);
Stmt evaluate(PrimExpr value);
/// A loop from 0.
Stmt loop(PrimVar var, PrimExpr extent, Body body, LoopKind kind = LoopKind::kSerial);
Stmt if_stmt(PrimExpr condition, Body then_body, Body else_body = {});

PrimParam buffer_param(const Buffer& buffer);

/// Derives the function's type, purity included.
PrimFunc make_prim_func(std::vector<PrimParam> params, Body body, Attrs attrs = {}, DType result_dtype = kVoid,
                        Span span = {});
/// `func` with another body.
PrimFunc with_body(const PrimFunc& func, Body body);

/// The axis-free block that makes up the whole of `func`, or null.
const BlockStmt* root_block(const PrimFuncNode& func);

}  // namespace relaxc
