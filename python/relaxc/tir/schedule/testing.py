"""Helpers for tests of schedules."""

from ...ir import IRModule, assert_structural_equal
from ..stmt import PrimFunc
from .schedule import Schedule


def assert_structural_equal_ignore_global_symbol(func1: PrimFunc, func2: PrimFunc, map_free_vars: bool = False) -> None:
    assert_structural_equal(func1.without_attr("global_symbol"), func2.without_attr("global_symbol"), map_free_vars)


def verify_trace_roundtrip(sch: Schedule, mod: IRModule | PrimFunc) -> Schedule:
    """Checks that the trace of `sch`, replayed on `mod`, gives the same module. Returns the new schedule."""
    replayed = Schedule(mod)
    sch.trace.apply_to_schedule(replayed)
    assert_structural_equal(replayed.mod, sch.mod)
    return replayed
