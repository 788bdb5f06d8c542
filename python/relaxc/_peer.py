"""ONNX Runtime, as `relaxc compare` drives it. The command words whatever is raised here as a diagnostic."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

from . import _core
from .onnxruntime import _real
from .onnxruntime._devices import CPU

onnxruntime = _real.load()

NAME = f"ONNX Runtime {onnxruntime.__version__}"

_ONLY_FATAL_MESSAGES = 4


def prepare(path: bytes, threads: int, names: Sequence[bytes], args: Sequence[Any]) -> Callable[[], list[Any]]:
    """A call of the model, with ONNX Runtime's default settings but for the number of threads."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ONLY_FATAL_MESSAGES  # It also raises the errors that it logs.
    session = onnxruntime.InferenceSession(os.fsdecode(path), options, providers=[CPU])
    feed = {name.decode(): _core.array(arg) for name, arg in zip(names, args, strict=True)}
    return functools.partial(session.run, None, feed)
