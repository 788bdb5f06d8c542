"""Timing a compiled function, as TVM's `time_evaluator` does."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

from .error import _invalid_argument


class BenchmarkResult:
    """`results` has the mean time of a call in each repetition. All are in seconds."""

    def __init__(self, results: Sequence[float]) -> None:
        self.results = tuple(results)
        self.mean, self.median, self.std = (
            statistics.fmean(results),
            statistics.median(results),
            statistics.pstdev(results),
        )
        self.min, self.max = min(results), max(results)

    def __repr__(self) -> str:
        names = ("mean", "median", "min", "max", "std")
        return f"BenchmarkResult({', '.join(f'{name}={getattr(self, name) * 1e3:.4f} ms' for name in names)})"


def time_evaluator(
    self: Any, func_name: str, dev: Any = None, number: int = 10, repeat: int = 1, min_repeat_ms: float = 0
) -> Callable[..., BenchmarkResult]:
    """A function that takes the arguments of `func_name`, and times it.

    After one call to warm up, each of `repeat` repetitions makes `number` calls, or as many as fill `min_repeat_ms`.
    """
    if number < 1 or repeat < 1:
        raise _invalid_argument("`number` and `repeat` must be at least 1")
    function = self[func_name]

    def mean_time(args: Sequence[Any]) -> float:
        calls, start = 0, time.perf_counter()
        while calls < number or (time.perf_counter() - start) * 1e3 < min_repeat_ms:
            function(*args)
            calls += 1
        return (time.perf_counter() - start) / calls

    def measure(*args: Any) -> BenchmarkResult:
        function(*args)
        return BenchmarkResult([mean_time(args) for _ in range(repeat)])

    return measure
