#pragma once

#include "ir/stmt.h"

namespace relaxc {

/// `body` with each buffer of one element that it allocates moved into the innermost loop whose iterations each set it
/// before they read it. An accumulator then no longer ties those iterations together.
Body with_private_scalars(Body body);

}  // namespace relaxc
