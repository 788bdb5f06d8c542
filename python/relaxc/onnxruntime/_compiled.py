"""A model that runs on relaxc, with an executable for each kind of feed that it has met."""

import contextlib
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any

from .. import _core
from .._cache import Contents, cached
from .._compile import _encode_folders, _encode_path, compile
from .._decoders import decoders
from .._small_types import element_of, is_small, to_codes
from ..error import Error, _make
from ._description import Description
from ._environment import threads_for
from ._errors import InvalidProtobuf, classified, invalid_argument, unsupported
from ._notice import logged_if_long
from ._options import RunOptions, SessionOptions
from ._profile import Launch, Profile
from ._values import PACKED, dtype_named, unwrapped

# What compiled code calls the model. The cache may give that code to a session whose file has another name.
_LABEL = "<model>"

# Shapes to compile for in place of those that inputs declare, by name. A string is a symbol.
_Shapes = tuple[tuple[str, tuple[int | str, ...]], ...]


def _none(shape: Sequence[int]) -> Container[int]:
    return ()


def _all_but_batch_and_longest(shape: Sequence[int]) -> Container[int]:
    return [axis for axis in range(1, len(shape)) if shape[axis] < max(shape)]


def _all(shape: Sequence[int]) -> Container[int]:
    return range(len(shape))


def _is_partial_window(error: Error) -> bool:
    """Whether a pool may have met an axis that is shorter than its window, which only a constant extent may be."""
    return error.code == "shape-mismatch" and "Pool): error[" in str(error)


def _read(source: str | bytes, options: SessionOptions) -> _core.OnnxFile:
    try:
        if isinstance(source, bytes):
            return _core.OnnxFile(source, False, [])
        return _core.OnnxFile(_encode_path(source), True, _encode_folders(options.allow_links_into))
    except Error as error:
        raise classified(error, InvalidProtobuf if error.code == "invalid-model" else None) from None


def _override(file: _core.OnnxFile, options: SessionOptions) -> tuple[list[_core.Tensor], object]:
    """Applies the options that change the model. Gives the bytes that they add, and all else that they say."""
    _core.override_by_name(file, options._sizes_by_name)
    if options._sizes_by_denotation:
        _core.override_by_denotation(file, options._sizes_by_denotation)
    contents, headers = [], []
    for name, value in (options._external_initializers | options._initializers).items():
        if element_of(value.data_type()) in (*PACKED, "string"):
            raise unsupported(f"the initializer `{name}` cannot be replaced by a {value.data_type()}")
        contents.append(_core.tensor(value.numpy().flatten().view("uint8")))
        headers.append((name, value.element_type(), value.shape()))
        _core.override_initializer(file, *headers[-1], contents[-1])
    return contents, (sorted(options._sizes_by_name.items()), sorted(options._sizes_by_denotation.items()), headers)


class CompiledModel:
    def __init__(self, source: str | bytes, options: SessionOptions) -> None:
        """Reads the model. It is compiled by `prepare`, or else when it first runs."""
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self.profiling_start_time_ns = self._profile.start_time_ns if self._profile else 0
        self._name = source if isinstance(source, str) else "<bytes>"
        self._file = file = _read(source, options)
        added, self._overrides = _override(file, options)
        self._contents = Contents(file.contents() + added)
        self._threads, self._quantize, self._uses_cache = threads_for(options), options.quantize, options.enable_cache
        metadata = file.metadata() | {"graph_description": _core.graph_description(file).decode(errors="replace")}
        self.description = told = Description(file.inputs(False), file.inputs(True), file.outputs(), metadata)
        self._required = dict.fromkeys(name for name, _, _ in told.inputs)
        self._inputs = {name: (kind, shape) for name, kind, shape in told.inputs + told.overridable_initializers}
        self._outputs = {name: position for position, (name, _, _) in enumerate(told.outputs)}
        self._decoders = decoders(file)
        _core.relabel(file, _LABEL)
        self._runners: dict[_Shapes, _core.Runner | None] = {}
        self._as_declared: _core.Runner | None = None
        self._lock = threading.Lock()

    def prepare(self) -> None:
        start = time.monotonic()
        try:
            self._runner(())
        except Error as error:
            raise self._raised(error) from None
        if self._profile:
            self._profile.add("session_initialization", start)

    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any], options: Any) -> list[Any]:
        cancellation = options._cancellation if isinstance(options, RunOptions) else None
        if (runner := self._as_declared) is not None and self._profile is None:
            try:
                outputs = runner.run(names, feed, cancellation, None)
                if outputs is None:
                    outputs = runner.run(names, self._tensors(feed), cancellation, None)
                if outputs is not None:
                    return outputs
            except Error as error:
                if error.code not in ("shape-mismatch", "rank-mismatch"):  # For those, the feed is looked into.
                    raise self._raised(error) from None
        try:
            return cancellation.run(self._run_any, names, feed) if cancellation else self._run_any(names, feed)
        except Error as error:
            raise self._raised(error) from None

    def end_profiling(self) -> str:
        profile, self._profile = self._profile, None
        return profile.end() if profile else ""

    def _raised(self, error: Error) -> Error:
        message = str(error).replace(_LABEL, self._name)
        return classified(error, message=f"{self._name}: {message}" if message.startswith("error[") else message)

    def _run_any(self, names: Sequence[str] | None, feed: Mapping[str, Any]) -> list[Any]:
        names = None if names is None else list(names)
        for name in names or ():
            if not isinstance(name, str) or name not in self._outputs:
                raise invalid_argument(f"the model has no output `{name}`; it has: {', '.join(self._outputs)}")
        tensors = self._tensors(feed)
        is_general = self._runner(usual := self._shapes(tensors, _none)) is not None
        for fixed in (_none, _all_but_batch_and_longest, _all) if is_general else (_all,):
            try:
                if runner := self._runner(usual if fixed is _none else self._shapes(tensors, fixed)):
                    return self._run_on(runner, names, tensors)
            except Error as error:
                if fixed is _all or not _is_partial_window(error):
                    raise
        raise AssertionError("a model whose shapes are all known has a runner")

    def _run_on(self, runner: _core.Runner, names: list[str] | None, tensors: dict[str, _core.Tensor]) -> list[Any]:
        launches: list[Launch] = []
        profile, start = self._profile, time.monotonic()
        outputs = runner.run(names, tensors, None, launches if profile else None)
        assert outputs is not None
        if profile:
            profile.add("model_run", start, [(k, at.replace(_LABEL, self._name), t, s) for k, at, t, s in launches])
        return outputs

    def _tensors(self, feed: Mapping[str, Any]) -> dict[str, _core.Tensor]:
        if not hasattr(feed, "items"):
            raise invalid_argument(f"a feed maps names to arrays, and cannot be a {type(feed).__name__}")
        self.description.require_inputs(feed)
        given = {name: value for name, value in feed.items() if value is not None or name in self._required}
        return {name: self._tensor(name, value) for name, value in given.items()}

    def _tensor(self, name: str, value: Any) -> _core.Tensor:
        if name not in self._inputs:
            raise invalid_argument(f"the model has no input `{name}`; it has: {', '.join(self._inputs)}")
        element = element_of(self._inputs[name][0])
        value = unwrapped(value)
        try:
            if is_small(element):
                value = to_codes(value, element)
            elif isinstance(value, list | tuple | int | float):
                import numpy

                value = numpy.asarray(value, dtype_named(element))
        except (ValueError, TypeError, OverflowError) as error:
            raise invalid_argument(f"the input `{name}` is no tensor of {element}: {error}") from None
        try:
            return _core.tensor(value)
        except Error as error:
            message = str(error).replace("]: ", f"]: the input `{name}`: ", 1).replace("`the array`", "it")
            raise _make(message, error.code) from None

    def _shapes(self, feed: dict[str, _core.Tensor], fixed: Callable[[Sequence[int]], Container[int]]) -> _Shapes:
        """The shapes of the inputs whose declarations do not cover `feed`. The axes that are `fixed` have no symbol."""
        shapes = []
        extents: dict[str, list[int]] = {}
        for name, (_, declared) in self._inputs.items():
            if name not in feed:
                continue
            given = feed[name].shape
            if given and not declared:  # ONNX Runtime takes any shape for a scalar, and programs give it (1,).
                declared = None
            axes = fixed(given)
            if declared is not None and len(declared) != len(given):
                fault = f"`{name}` must have rank {len(declared)}, but has shape {given}"
                raise invalid_argument(fault, "rank-mismatch")
            shape: list[int | str] = []
            is_covered = declared is not None and name in self._required and not axes
            for label, extent in zip(declared or [None] * len(given), given, strict=True):
                if isinstance(label, int) and label != extent:
                    fault = f"`{name}` must have extent {label} in axis {len(shape)}, but has shape {given}"
                    raise invalid_argument(fault, "shape-mismatch")
                if isinstance(label, int) or len(shape) in axes:
                    shape.append(extent)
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

    def _runner(self, shapes: _Shapes) -> _core.Runner | None:
        """None if a rank cannot be told without knowing more of the extents."""
        if shapes in self._runners:
            return self._runners[shapes]
        with self._turn_to_compile():
            if shapes not in self._runners:
                try:
                    self._runners[shapes] = _core.Runner(self._compile(shapes), self._outputs, self._decoders)
                except Error as error:
                    known = {name: self._inputs[name][1] for name in self._required} | dict(shapes)
                    is_static = all(s is not None and all(isinstance(e, int) for e in s) for s in known.values())
                    if error.code != "unknown-shape" or is_static:
                        raise
                    self._runners[shapes] = None
                self._as_declared = self._runners.get(())
            return self._runners[shapes]

    def _compile(self, shapes: _Shapes) -> _core.Executable:
        def afresh() -> _core.Executable:
            with logged_if_long(self._name):
                return compile(self._file.translate(dict(shapes)), quantize=self._quantize, threads=self._threads)

        if not self._uses_cache:
            return afresh()
        return cached(self._contents, (shapes, self._quantize, self._overrides), self._threads, afresh)
