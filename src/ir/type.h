#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arith/prim_expr.h"
#include "ir/attr.h"
#include "support/function_ref.h"

// Struct info: what is known of a Relax value before the program runs. The code calls it a type.

namespace relaxc {

struct VarNode;
using Var = Ref<VarNode>;

enum class TypeKind : uint8_t { kObject, kPrim, kShape, kTensor, kDTensor, kTuple, kFunc };

using TypeNode = Tagged<TypeKind>;
using Type = Ref<TypeNode>;
using Types = std::vector<Type>;

inline constexpr int kUnknownRank = -1;
/// Far above real use. It bounds the depth of every loop nest that an operator makes.
inline constexpr int kMaxRank = 64;

/// A virtual device, listed in a module's global infos.
struct VDevice : Object {
  /// The target's attributes. `kind` is always there: "llvm", "cuda".
  Attrs target;
  int64_t id = 0;
  std::string memory_scope = "global";
};

struct DeviceMesh : Object {
  Ints shape;
  Ints device_ids;
};

/// The top of the lattice.
struct ObjectType : Member<TypeNode, TypeKind::kObject> {};

struct PrimType : Member<TypeNode, TypeKind::kPrim> {
  DType dtype;
  /// Null if unknown.
  PrimExpr value;
};

struct ShapeType : Member<TypeNode, TypeKind::kShape> {
  int rank = kUnknownRank;
  std::optional<PrimExprs> extents;
};

struct TensorType : Member<TypeNode, TypeKind::kTensor> {
  /// Void if unknown.
  DType dtype;
  int rank = kUnknownRank;
  /// int64 expressions, if known.
  std::optional<PrimExprs> shape;
  /// Instead of `shape`: a variable that holds the shape at run time.
  Var shape_var;
  /// Null if unspecified.
  Ref<VDevice> device;
};

struct DTensorType : Member<TypeNode, TypeKind::kDTensor> {
  Ref<TensorType> tensor;
  Ref<DeviceMesh> mesh;
  /// As written: "S[0], R".
  std::string placement;
};

struct TupleType : Member<TypeNode, TypeKind::kTuple> {
  Types fields;
};

struct FuncType : Member<TypeNode, TypeKind::kFunc> {
  /// How an opaque function's result type follows from a call.
  enum class Derivation : uint8_t { kNone, kTypeArgs, kEmpty };

  /// Missing for an opaque function. A symbol that stands alone in these is bound by them.
  std::optional<Types> params;
  Type result;
  bool pure = true;
  Derivation derivation = Derivation::kNone;
};

Type object_type();
Type prim_type(DType dtype);
Type prim_type(const PrimExpr& value);
Type shape_type(const PrimExprs& extents);
Type shape_type_of_rank(int rank);
/// Constant extents become int64; any that is not an integer raises an `Error`.
Ref<TensorType> tensor_type(const PrimExprs& shape, DType dtype, Ref<VDevice> device = {});
Ref<TensorType> tensor_type_of_rank(int rank, DType dtype, Ref<VDevice> device = {});
Ref<TensorType> tensor_type_shaped_by(const Var& shape, DType dtype, Ref<VDevice> device = {});
Type dtensor_type(Ref<TensorType> tensor, Ref<DeviceMesh> mesh, std::string placement);
Type tuple_type(Types fields);
/// The empty tuple.
Type void_type();
Type func_type(Types params, Type result, bool pure = true);
Type opaque_func_type(Type result = object_type(), bool pure = false,
                      FuncType::Derivation derivation = FuncType::Derivation::kNone);

/// Extents as shapes hold them: int64. Raises an `Error` for what cannot be one.
PrimExprs as_extents(const PrimExprs& extents);
/// The extents as numbers, if all are constant.
std::optional<Extents> constant_extents(const PrimExprs& extents);

bool is_void(const Type& type);
/// The fields of a tuple type; any other type alone.
Types flatten_once(const Type& type);
/// The known extents of a tensor or shape type, also through a shape variable.
std::optional<PrimExprs> extents_of(const Type& type);

/// `type` with its extents, prim values and shape variables replaced, or `type` itself if nothing changed.
/// Where a callback gives null, that knowledge is dropped: the whole shape, or the value.
Type map_type(const Type& type, FunctionRef<PrimExpr(const PrimExpr&)> on_expr, FunctionRef<Var(const Var&)> on_var);

/// Visits the extents and prim values of `type`, but not those inside function types.
void for_each_extent(const Type& type, FunctionRef<void(const PrimExpr&)> visit);

/// The symbols that stand alone as an extent or a prim value, and so are defined by matching a value against `type`.
PrimExprs definable_symbols(const Type& type);

/// For messages: `R.Tensor((n, 4), "float32")`.
std::string to_string(const Type& type);

}  // namespace relaxc
