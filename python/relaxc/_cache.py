"""Compiled models, kept on disk from one process to the next.

Nothing here locks. An entry appears by an atomic rename and never changes, is checked whenever it is read, and may
vanish at any time. Whatever goes wrong with the folder only means compiling again.
"""

import contextlib
import os
import re
import time
from collections.abc import Callable, Sequence

from . import _core
from ._compile import _thread_count, load
from .error import Error, _invalid_argument
from .ir.transform import PassContext

_DEFAULT_MB = 4096
_ENTRY = re.compile(r"[0-9a-f]{64}\.rlx")
# What a writer that was killed leaves.
_DRAFT = re.compile(r"relaxc-[0-9a-f]{16}\.tmp")
_DRAFT_SECONDS = 3600


class Contents:
    """The bytes that a compilation reads. They are hashed once, however often they are compiled."""

    def __init__(self, parts: Sequence[_core.Tensor] = ()) -> None:
        self._parts = parts
        self.size = sum(part.shape[0] for part in parts)
        self._digest = ""

    def key(self, options: object) -> str:
        self._digest = self._digest or _core.digest(b"", self._parts)
        return _core.digest(ascii((_core.compiler(), options, self._digest)).encode(), [])


def cached(
    contents: Contents,
    options: object,
    threads: int | None,
    compile: Callable[[], _core.Executable],
    *,
    huge_pages: bool = False,
) -> _core.Executable:
    """What `compile` gives, which must depend only on the bytes of `contents` and the `repr` of `options`.

    With `huge_pages`, an entry waits for them even where they are slow to come.
    """
    limit, context = _limit(), PassContext.current()
    if contents.size >= limit or context.instruments or context.disabled_pass:
        return compile()
    folder = _folder()
    path = os.path.join(folder, contents.key(options) + ".rlx")
    with contextlib.suppress(Error):
        # Copied, so that nothing that happens to the file later can reach it.
        if huge_pages:
            executable = load(path, threads=threads, huge_pages=True, verify_weights=True)
        else:
            executable = _core.load_checked_copy(path, _thread_count(threads))
        with contextlib.suppress(OSError):
            os.utime(path)
        return executable
    executable = compile()
    with contextlib.suppress(Error, OSError):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        executable.save(path)
        _evict(folder, limit)
    return executable


def _folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("RELAXC_CACHE_DIR") or os.path.join(base, "relaxc")


def _limit() -> int:
    text = os.environ.get("RELAXC_CACHE_MB") or str(_DEFAULT_MB)
    if not text.isdecimal():
        raise _invalid_argument(f"RELAXC_CACHE_MB must be a whole number of megabytes, or 0 for no cache, not {text!r}")
    return int(text) << 20


def _evict(folder: str, limit: int) -> None:
    """Keeps the most recently used entries that fit. Files that are not the cache's own are left alone."""
    files = []
    for name in os.listdir(folder):
        if _ENTRY.fullmatch(name) or _DRAFT.fullmatch(name):
            with contextlib.suppress(FileNotFoundError):
                files.append((os.stat(os.path.join(folder, name)), name))
    for status, name in sorted(files, key=lambda file: file[0].st_mtime_ns, reverse=True):
        if _ENTRY.fullmatch(name) and status.st_size <= limit:
            limit -= status.st_size
        elif _ENTRY.fullmatch(name) or status.st_mtime < time.time() - _DRAFT_SECONDS:
            with contextlib.suppress(FileNotFoundError):
                os.remove(os.path.join(folder, name))
