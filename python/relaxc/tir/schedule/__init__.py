"""Scheduling a PrimFunc by hand."""

from ...error import ScheduleError
from .schedule import Schedule
from .trace import BlockRV, Instruction, LoopRV, Trace

__all__ = ["BlockRV", "Instruction", "LoopRV", "Schedule", "ScheduleError", "Trace"]
