"""`tir`, under the name that later releases of TVM gave it."""

import sys

from . import tir

sys.modules[__name__] = tir
