"""Telling a service's log why it is slow to start."""

import _thread
import contextlib
import os
import threading
from collections.abc import Iterator

_LONG_SECONDS = 2.0
_STDERR = 2


@contextlib.contextmanager
def logged_if_long(name: str) -> Iterator[None]:
    """Around the compilation of the model `name`."""

    has_ended = threading.Event()

    def say() -> None:
        if has_ended.wait(_LONG_SECONDS):
            return
        import logging

        # A terminal shows the progress already.
        level = logging.INFO if os.isatty(_STDERR) else logging.WARNING
        logging.getLogger("relaxc").log(level, "relaxc is compiling %s to native code, which takes a while", name)

    # `Thread.start` would wait for ever for a thread that runs out of memory as it starts.
    with contextlib.suppress(RuntimeError):  # There may be no thread to spare.
        _thread.start_new_thread(say, ())
    try:
        yield
    finally:
        has_ended.set()
