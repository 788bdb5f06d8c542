"""Loops that carry tensors of fixed shapes, for the translations that are algorithms."""

from collections.abc import Callable, Sequence

from ..._graph import Int, Term
from ..table import Call

Step = Callable[..., Sequence[Term]]
"""Takes the index of the step, and then the tensors."""


def _next(step: Step, index: Int, state: Sequence[Term]) -> list[Term]:
    return [new.cast(old.shape) for new, old in zip(step(index, *state), state, strict=True)]


def counted(c: Call, count: Int, state: Sequence[Term], step: Step) -> list[Term]:
    if c.same(count, 0):
        return list(state)
    return c.graph.repeat(count, state, lambda index, carried: (_next(step, index, carried), [], None))


def bit_length(c: Call, extent: Int) -> Int:
    """How often it can be halved before nothing is left."""
    if isinstance(extent, int):
        return extent.bit_length()
    rest = c.graph.scalar(extent, "int64").apply("right_shift", c.graph.iota(63))
    return (rest > 0).astype("int64").reduce("sum", [0]).as_extent()


def greatest(x: Term) -> Int:
    """The greatest element as a count. It is 0 if none is positive, and NaN does not count."""
    return x.flat().astype("int64").reduce("max", [0]).apply("maximum", 0).as_extent()
