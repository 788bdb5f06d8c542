"""Patterns of dataflow, and rewriting what they match.

x = wildcard()
doubled = is_op("relax.add")(x, x)
func = rewrite_call(doubled, lambda call, matched: matched[x] * R.const(2.0), func)
"""

from .context import PatternContext as PatternContext
from .pattern import *  # noqa: F403
from .rewrite import *  # noqa: F403
