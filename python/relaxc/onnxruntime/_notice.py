"""Telling a service's log why it is slow to start."""

import contextlib
import os
import threading
from collections.abc import Iterator

_LONG_SECONDS = 2.0
_STDERR = 2


@contextlib.contextmanager
def logged_if_long(name: str) -> Iterator[None]:
    """Around the compilation of the model `name`."""

    def say() -> None:
        import logging

        # A terminal shows the progress already.
        level = logging.INFO if os.isatty(_STDERR) else logging.WARNING
        logging.getLogger("relaxc").log(level, "relaxc is compiling %s to native code, which takes a while", name)

    timer = threading.Timer(_LONG_SECONDS, say)
    with contextlib.suppress(RuntimeError):  # There may be no thread to spare.
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
