"""The settings of the whole process, and what it can ask about the build."""

import sys
from collections.abc import Callable
from typing import Any

from .. import _core
from ._errors import invalid_argument
from ._options import SessionOptions

# The release whose API this is.
VERSION = "1.32.0"

# Of `logging`, by ONNX Runtime's severity: verbose, information, warning, error and fatal.
_LEVELS = (10, 20, 30, 40, 50)

_global_threads = 0
_log_filter: Any = None


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return _core.compiler()


def print_debug_info() -> None:
    print(f"The API of ONNX Runtime {VERSION}, by {get_build_info()}, on Python {sys.version}")


def set_seed(seed: int) -> None:
    """Seeds the random operators of the sessions and executables that are made from now on."""
    if not hasattr(seed, "__index__"):
        raise invalid_argument(f"a seed is an integer, not {type(seed).__name__}")
    _core.set_seed(int(seed) % 2**64)


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """Sets how many threads the sessions without `use_per_session_threads` use, if they are made from now on."""
    global _global_threads
    _global_threads = intra_op_num_threads


def threads_for(options: SessionOptions) -> int | None:
    """None for all."""
    threads = options.intra_op_num_threads if options.use_per_session_threads else _global_threads
    return None if isinstance(threads, int) and threads <= 0 else threads


def _logger() -> Any:
    import logging

    return logging.getLogger("relaxc")


def _level(severity: int) -> int:
    if severity not in range(len(_LEVELS)):
        raise invalid_argument(f"a severity is from 0, for verbose, to 4, for fatal, not {severity!r}")
    return _LEVELS[int(severity)]


def set_default_logger_severity(severity: int) -> None:
    """Sets the level of the logger `relaxc`: 0 is verbose, 1 information, 2 warnings, 3 errors and 4 fatal ones."""
    _logger().setLevel(_level(severity))


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing, since relaxc has no degrees of verbose messages."""


def set_default_logger_callback(callback: Callable[[int, str, str, str, str], Any] | None, severity: int = 2) -> None:
    """Gives what `relaxc` logs to `callback(severity, category, logid, place, message)` alone, until it is None."""
    global _log_filter
    logger, level = _logger(), _level(severity)
    if callback is not None and not callable(callback):
        raise invalid_argument(f"a callback is a function or None, not {type(callback).__name__}")
    logger.removeFilter(_log_filter)
    if callback is None:
        return

    def divert(record: Any) -> bool:
        reached = sum(record.levelno >= each for each in _LEVELS[1:])
        callback(reached, record.name, "", f"{record.filename}:{record.lineno}", record.getMessage())
        return False

    _log_filter = divert
    logger.addFilter(divert)
    logger.setLevel(level)


def disable_telemetry_events() -> None:
    """Does nothing, since relaxc has no telemetry."""


def enable_telemetry_events() -> None:
    """Does nothing, since relaxc has no telemetry."""
