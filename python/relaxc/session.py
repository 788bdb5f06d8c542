"""ONNX Runtime's way of running a model, so that switching is one import."""

import contextlib
import enum
import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import _core
from ._cache import cached
from ._compile import Folders, _encode_folders, _encode_path, compile
from ._decoders import decoders
from ._small_types import element_of, is_small, to_codes
from .error import Error, _invalid_argument, _make

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "get_available_providers",
]

_CPU = "CPUExecutionProvider"
_DTYPES = {"float": "float32", "double": "float64"}

# Shapes to compile for in place of those that inputs declare, by name. A string is a symbol.
_Shapes = tuple[tuple[str, tuple[int | str, ...]], ...]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """`intra_op_num_threads` is how many threads a run may use, or 0 for all.

    With `enable_cache`, what is compiled is kept on disk for later sessions. `allow_links_into` is a folder, or
    several, to which symbolic links may lead the model's external data. `quantize` is as for `relaxc.compile`.

    The other fields tune ONNX Runtime without changing its answers. They can be set, and do nothing.
    """

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: Any = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: Any = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    enable_cache: bool = True
    allow_links_into: Folders = ()
    quantize: str | None = None
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


class RunOptions:
    """Setting `terminate`, from any thread, makes the runs that have these options fail until it is cleared."""

    def __init__(self) -> None:
        self._cancellation = _core.Cancellation()

    @property
    def terminate(self) -> bool:
        return self._cancellation.is_cancelled

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._cancellation.cancel()
        else:
            self._cancellation.reset()


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as the model declares it. An extent is a number, a name or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    return [_CPU]


def _compile(
    file: _core.OnnxFile, shapes: _Shapes, quantize: str | None, threads: int, uses_cache: bool
) -> _core.Executable:
    def afresh() -> _core.Executable:
        return compile(file.translate(dict(shapes)), quantize=quantize, threads=threads or None)

    return cached(file.contents(), (shapes, quantize), threads or None, afresh) if uses_cache else afresh()


class InferenceSession:
    """An ONNX model, compiled once for all the values of its dimensions. It can be run from many threads.

    A run compiles again, and keeps the result, only for what the declarations do not cover: a value for an input that
    has an initializer, an input of undeclared rank, or dimensions that share a name and yet differ. A model in which
    the length of a shape depends on an extent is compiled for each set of shapes. The session has its own copy of the
    model and its external data for that, and never reads their files again.

    Args:
        path_or_bytes: The path of a model, or its bytes.
        sess_options: A `SessionOptions`.
        providers: The model runs on the CPU. Any other provider is passed over with a warning.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self._options = sess_options or SessionOptions()
        if isinstance(path_or_bytes, bytes):
            self._file = _core.OnnxFile(path_or_bytes, False, [])
        elif isinstance(path_or_bytes, str | os.PathLike):
            folders = _encode_folders(getattr(self._options, "allow_links_into", ()))
            self._file = _core.OnnxFile(_encode_path(path_or_bytes), True, folders)
        else:
            raise _invalid_argument(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")
        for provider in providers or ():
            if (name := provider if isinstance(provider, str) else provider[0]) != _CPU:
                warnings.warn(f"the provider '{name}' is not available, so the model runs on the CPU", stacklevel=2)
        self._threads = self._options.intra_op_num_threads
        self._uses_cache = getattr(self._options, "enable_cache", True)  # They may be ONNX Runtime's own.
        self._quantize = getattr(self._options, "quantize", None)
        self._required = [name for name, _, _ in self._file.inputs(False)]
        self._inputs = {name: (kind, shape) for name, kind, shape in self._file.inputs(False) + self._file.inputs(True)}
        self._outputs = {name: position for position, (name, _, _) in enumerate(self._file.outputs())}
        self._decoders = decoders(self._file)
        self._executables: dict[_Shapes, _core.Executable | None] = {}
        self._lock = threading.Lock()
        self._as_declared = self._executable(())

    def get_inputs(self) -> list[NodeArg]:
        return [NodeArg(name, kind, shape or []) for name, kind, shape in self._file.inputs(False)]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [NodeArg(name, kind, shape or []) for name, kind, shape in self._file.inputs(True)]

    def get_outputs(self) -> list[NodeArg]:
        return [NodeArg(name, kind, shape or []) for name, kind, shape in self._file.outputs()]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._file.metadata())

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_session_options(self) -> SessionOptions:
        return self._options

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """The outputs of these names, or all if none is named, as NumPy arrays with memory of their own."""
        for name in output_names or ():
            if name not in self._outputs:
                raise _invalid_argument(f"the model has no output `{name}`; it has: {', '.join(self._outputs)}")
        if missing := [name for name in self._required if name not in input_feed]:
            raise _invalid_argument(f"the required inputs {missing} are missing from the feed {list(input_feed)}")
        feed = {name: self._tensor(name, value) for name, value in input_feed.items()}
        is_cancellable = isinstance(run_options, RunOptions)
        result = run_options._cancellation.run(self._call, feed) if is_cancellable else self._call(feed)
        results = [result] if len(self._outputs) == 1 else result
        wanted = [self._outputs[name] for name in output_names] if output_names else range(len(results))
        arrays = _arrays([results[i] for i in wanted], list(feed.values()))
        return [decode(a) if (decode := self._decoders[i]) else a for i, a in zip(wanted, arrays, strict=True)]

    def _tensor(self, name: str, value: Any) -> _core.Tensor:
        if name not in self._inputs:
            raise _invalid_argument(f"the model has no input `{name}`; it has: {', '.join(self._inputs)}")
        element = element_of(self._inputs[name][0])
        if is_small(element):
            value = to_codes(value, element)
        elif isinstance(value, list | tuple | int | float):
            import numpy

            value = numpy.asarray(value, _DTYPES.get(element, element))
        try:
            return _core.tensor(value)
        except Error as error:
            message = str(error).replace("]: ", f"]: the input `{name}`: ", 1).replace("`the array`", "it")
            raise _make(message, error.code) from None

    def _call(self, feed: dict[str, _core.Tensor]) -> Any:
        if self._as_declared and len(feed) == len(self._required):
            try:
                return self._as_declared(**feed)
            except Error as error:
                if error.code != "shape-mismatch" or not self._shapes(feed):
                    raise
        executable = self._executable(self._shapes(feed)) or self._executable(self._shapes(feed, is_exact=True))
        assert executable
        return executable(**feed)

    def _shapes(self, feed: dict[str, _core.Tensor], *, is_exact: bool = False) -> _Shapes:
        """The shapes of the inputs whose declarations do not cover `feed`. With `is_exact`, none has a symbol."""
        shapes = []
        extents: dict[str, list[int]] = {}
        for name, (_, declared) in self._inputs.items():
            if name not in feed:
                continue
            given = feed[name].shape
            if declared is not None and len(declared) != len(given):
                raise _make(
                    f"error[rank-mismatch]: `{name}` must have rank {len(declared)}, but has shape {given}",
                    "rank-mismatch",
                )
            shape: list[int | str] = []
            is_covered = declared is not None and name in self._required and not is_exact
            for label, extent in zip(declared or [None] * len(given), given, strict=True):
                if isinstance(label, int) or is_exact:
                    shape.append(label if isinstance(label, int) else extent)
                elif label is None or label == "?":
                    shape.append("")
                else:
                    seen = extents.setdefault(label, [])
                    if extent not in seen:
                        seen.append(extent)
                    shape.append(label + "'" * seen.index(extent))
                    is_covered &= extent == seen[0]
            if not is_covered:
                shapes.append((name, tuple(shape)))
        return tuple(shapes)

    @contextlib.contextmanager
    def _turn_to_compile(self) -> Iterator[None]:
        while not self._lock.acquire(timeout=0.05):
            _core.stop_if_asked()
        try:
            yield
        finally:
            self._lock.release()

    def _executable(self, shapes: _Shapes) -> _core.Executable | None:
        """None if a rank cannot be told without knowing more of the extents."""
        if shapes in self._executables:
            return self._executables[shapes]
        with self._turn_to_compile():
            if shapes not in self._executables:
                try:
                    self._executables[shapes] = _compile(
                        self._file, shapes, self._quantize, self._threads, self._uses_cache
                    )
                except Error as error:
                    known = {name: self._inputs[name][1] for name in self._required} | dict(shapes)
                    is_static = all(s is not None and all(isinstance(e, int) for e in s) for s in known.values())
                    if error.code != "unknown-shape" or is_static:
                        raise
                    self._executables[shapes] = None
            return self._executables[shapes]


def _arrays(results: Sequence[Any], inputs: list[_core.Tensor]) -> list[Any]:
    """Tensors as arrays, and sequences as lists of them."""
    tensors = [each for result in results for each in (result if isinstance(result, tuple) else [result])]
    arrays = map(_array, _core.unshared(tensors, inputs))
    return [[next(arrays) for _ in result] if isinstance(result, tuple) else next(arrays) for result in results]


def _array(tensor: _core.Tensor) -> Any:
    if tensor.dtype != "bfloat16":
        return tensor.__array__()
    import ml_dtypes

    return tensor.__array__(ml_dtypes.bfloat16)
