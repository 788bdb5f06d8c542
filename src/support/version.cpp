#include "support/version.h"

namespace relaxc {

const char* version() { return RELAXC_VERSION; }

}  // namespace relaxc
