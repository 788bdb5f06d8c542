#pragma once

#include <cstdint>

#include "runtime/program.h"

// The field numbers of the messages in an artifact, which docs/artifacts.md explains. Every later release reads them,
// so a number never changes its meaning, and neither do those of the enumerations that the messages hold.

namespace relaxc::schema {

inline constexpr char kInfoSection[] = "INFO";
inline constexpr char kProgramSection[] = "PROG";
inline constexpr char kCodeSection[] = "CODE";
inline constexpr char kAlternativesSection[] = "ALTS";
inline constexpr char kWeightsSection[] = "WGHT";

/// Of messages within messages. Types and extents cannot nest as deep.
inline constexpr int kMaxDepth = 2048;

enum class Info : uint32_t { kProducer = 1, kTarget, kArchitecture, kFeature };
enum class Alternatives : uint32_t { kAlternative = 1 };
enum class Alternative : uint32_t { kInfo = 1, kProgram, kCode };
enum class Program : uint32_t { kFunction = 1, kConstant, kText, kBuiltin, kPlace, kKernel };
enum class Function : uint32_t {
  kName = 1,
  kPublic,
  kParameter,
  kResult,
  kResultName,
  kRegisters,
  kSlots,
  kInstruction
};
enum class Parameter : uint32_t {
  kName = 1,
  kType,
  kKind,
  kDType,
  kDeviceType,
  kDeviceIndex,
  kShape,
  kField,
  kTiedResult,
  kUpdatedAxis
};
enum class Shape : uint32_t { kDimension = 1 };
enum class Dimension : uint32_t { kKind = 1, kValue, kText, kOperand };
enum class Instruction : uint32_t { kOpcode = 1, kDType, kResult, kIndex, kPlace, kOperands };
enum class Constant : uint32_t {
  kKind = 1,
  kDType,
  kExtents,
  kOffset,
  kBits,
  kText,
  kField,
  kDeviceType,
  kDeviceIndex
};
enum class Place : uint32_t { kName = 1, kLine, kColumn };
enum class Kernel : uint32_t { kName = 1, kCounter };

enum class ConstantKind : uint8_t { kNull, kTensor, kShape, kScalar, kDType, kString, kTuple };

static_assert(static_cast<int>(DType::Kind::kHandle) == 6 && static_cast<int>(Opcode::kCheckExtent) == 22 &&
                  static_cast<int>(SlotOp::kSelect) == 9 && static_cast<int>(relaxc::Parameter::Kind::kTuple) == 4,
              "artifacts hold these numbers, so new ones go at the end");

}  // namespace relaxc::schema
