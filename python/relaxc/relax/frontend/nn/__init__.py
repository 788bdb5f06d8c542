"""Models written as in PyTorch, and exported as Relax. docs/nn.md has an example."""

from . import core as core
from . import modules as modules
from . import op as op
from . import spec as spec
from .core import *  # noqa: F403
from .effects import *  # noqa: F403
from .modules import *  # noqa: F403
from .op import *  # noqa: F403
from .visitor import Mutator as Mutator
