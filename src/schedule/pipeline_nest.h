#pragma once

#include "schedule/stage.h"
#include "target/target.h"

namespace relaxc {

struct ScheduledBody {
  Body body;
  /// Stages that read only constants and must run beforehand. The body reads their outputs as further parameters.
  std::vector<Stage> precomputed;
};

/// The loops for a whole kernel. `constants` are the buffers among `params` whose contents are known when compiling.
ScheduledBody pipeline_nest(const Pipeline& pipeline, const std::vector<PrimParam>& params,
                            const std::vector<Buffer>& constants, const Target& target);

}  // namespace relaxc
