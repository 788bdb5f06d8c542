"""The schedules of `tir`, where later releases of TVM have them."""

from ._paths import add_path
from .tir import Schedule, ScheduleError, schedule

__all__ = ["Schedule", "ScheduleError", "schedule"]

add_path(__name__, "schedule", schedule)
