#pragma once

#include "ir/codes.h"

/// One for each rule of well-formedness.
namespace relaxc::codes {

inline constexpr Code kUndefinedGlobal{"undefined-global"};
inline constexpr Code kInvalidGlobal{"invalid-global"};
inline constexpr Code kGlobalSymbolMismatch{"global-symbol-mismatch"};
inline constexpr Code kSharedParameter{"shared-parameter"};
inline constexpr Code kUndefinedVariable{"undefined-variable"};
inline constexpr Code kRedefinedVariable{"redefined-variable"};
inline constexpr Code kUndefinedSymbol{"undefined-symbol"};
inline constexpr Code kDataflowScope{"dataflow-scope"};
inline constexpr Code kBranchScope{"branch-scope"};
inline constexpr Code kMisplacedSequence{"misplaced-sequence"};
inline constexpr Code kNotNormalForm{"not-normal-form"};
inline constexpr Code kSharedSymbol{"shared-symbol"};
inline constexpr Code kBranchInDataflow{"branch-in-dataflow"};
inline constexpr Code kImpureInDataflow{"impure-in-dataflow"};
inline constexpr Code kImpureCall{"impure-call"};
inline constexpr Code kForcePureOnImpure{"force-pure-on-impure"};
inline constexpr Code kWrongAnnotation{"wrong-annotation"};
inline constexpr Code kBindingType{"binding-type"};
inline constexpr Code kNonCanonicalCall{"non-canonical-call"};
inline constexpr Code kInvalidExtent{"invalid-extent"};
inline constexpr Code kMissingResultType{"missing-result-type"};
inline constexpr Code kInlinePrimFunc{"inline-prim-func"};
inline constexpr Code kIncompleteNode{"incomplete-node"};
inline constexpr Code kUndefinedBuffer{"undefined-buffer"};
inline constexpr Code kLoopVariableInBlock{"loop-variable-in-block"};
inline constexpr Code kMisplacedJump{"misplaced-jump"};

}  // namespace relaxc::codes
