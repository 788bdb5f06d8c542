"""A session's profile, in the Trace Event format that Chrome and Perfetto read."""

import os
import threading
import time
import weakref
from collections.abc import Sequence
from typing import Any

from ..error import _make
from ._devices import CPU
from ._errors import Fail, classified

# So that a service that never ends its profile does not run out of memory. ONNX Runtime stops at as many.
_MAX_EVENTS = 1_000_000

# A kernel's name, its place in the model, its start and its seconds.
Launch = tuple[str, str, float, float]


class Profile:
    """It is written by `end`, or else when it is dropped or the process exits, if there was a run."""

    def __init__(self, prefix: str) -> None:
        self.start_time_ns = time.time_ns()
        self._start = time.monotonic()
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(self.start_time_ns // 10**9))
        # The nanoseconds keep apart the sessions of one program.
        self._path = f"{prefix}_{stamp}_{self.start_time_ns % 10**9:09}.json"
        self._events: list[dict[str, Any]] = []
        self._write_unended = weakref.finalize(self, _write_if_run, os.path.abspath(self._path), self._events)

    def add(self, name: str, start: float, launches: Sequence[Launch] = ()) -> None:
        """Something that started at `start`, by `time.monotonic`, and ends now."""
        self._add("Session", name, start, time.monotonic() - start, {})
        for kernel, place, began, seconds in launches:
            self._add("Node", f"{kernel}_kernel_time", began, seconds, dict(op_name=kernel, place=place, provider=CPU))

    def _add(self, category: str, name: str, start: float, seconds: float, args: dict[str, str]) -> None:
        if len(self._events) < _MAX_EVENTS:
            thread = {"pid": os.getpid(), "tid": threading.get_native_id()}
            span = {"ts": round((start - self._start) * 1e6, 3), "dur": round(seconds * 1e6, 3)}
            self._events.append({"cat": category, "name": name, "ph": "X", **thread, **span, "args": args})

    def end(self) -> str:
        self._write_unended.detach()
        try:
            _write(self._path, self._events)
        except OSError as error:
            raise classified(_make(f"error[io]: cannot write the profile: {error}", "io"), Fail) from None
        return self._path


def _write(path: str, events: list[dict[str, Any]]) -> None:
    import json

    with open(path, "w") as file:
        file.write("[\n" + ",\n".join(map(json.dumps, events.copy())) + "\n]\n")


def _write_if_run(path: str, events: list[dict[str, Any]]) -> None:
    if any(event["name"] == "model_run" for event in events):
        _write(path, events)
