"""The options of a session and of a run."""

import enum
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from .. import _core
from .._compile import Folders
from ..error import _make
from ._devices import OrtEpDevice, OrtExecutionProviderDevicePolicy
from ._errors import invalid_argument
from ._values import OrtValue, as_ortvalue

T = TypeVar("T")


class _Choice(enum.IntEnum):
    __str__ = enum.Enum.__str__


class GraphOptimizationLevel(_Choice):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(_Choice):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(_Choice):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise _make(f"error[undefined-name]: the options have no entry `{key}`", "undefined-name")
    return entries[key]


def _size(name: str, value: int) -> int:
    if not isinstance(name, str) or not hasattr(value, "__index__") or operator.index(value) not in range(2**63):
        raise invalid_argument(f"a dimension has a name and a size that is not negative, not {name!r} and {value!r}")
    return operator.index(value)


@dataclass(slots=True)
class SessionOptions:
    """`intra_op_num_threads` is how many threads a run may use, or 0 for all.

    With `enable_cache`, what is compiled is kept on disk for later sessions. `allow_links_into` is a folder, or
    several, to which symbolic links may lead the model's external data. `quantize` is as for `relaxc.compile`.

    With `enable_profiling`, `end_profiling` writes a trace whose name starts with `profile_file_prefix`. With
    `optimized_model_filepath`, making a session writes an equivalent ONNX model there. Without
    `use_per_session_threads`, the number of threads is that of `set_global_thread_pool_sizes`.

    The other fields tune ONNX Runtime without changing its answers. They matter only to a session that falls back.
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
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    execution_order: Any = ExecutionOrder.DEFAULT
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _sizes_by_name: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _sizes_by_denotation: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _initializers: dict[str, OrtValue] = field(default_factory=dict, init=False, repr=False)
    _external_initializers: dict[str, OrtValue] = field(default_factory=dict, init=False, repr=False)
    _libraries: list[str] = field(default_factory=list, init=False, repr=False)
    _providers: list[str] = field(default_factory=list, init=False, repr=False)
    _cancels_loads: bool = field(default=False, init=False, repr=False)
    _loads: list[_core.Cancellation] = field(default_factory=list, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Compiles for this one size of the dimension, which is often faster, and refuses any other."""
        self._sizes_by_name[name] = _size(name, size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """The same for the dimensions that have a denotation, such as `DATA_BATCH`, in upper or lower case."""
        self._sizes_by_denotation[str(denotation).lower()] = _size(denotation, size)

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Compiles with `value`, as it is when a session is made, in place of the initializer of that name."""
        self._add(self._initializers, name, value)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        """The same for initializers in external data, whose files need not exist then."""
        if len(names) != len(values):
            raise invalid_argument(f"there are {len(names)} names for {len(values)} initializers")
        for name, value in zip(names, values, strict=True):
            self._add(self._external_initializers, name, value)

    def _add(self, initializers: dict[str, OrtValue], name: str, value: OrtValue) -> None:
        if name in initializers:
            raise invalid_argument(f"the initializer `{name}` has been added already")
        initializers[name] = OrtValue(as_ortvalue(value).numpy())

    def register_custom_ops_library(self, path: str | os.PathLike[str]) -> None:
        """Only a session that falls back loads it. relaxc refuses a model that has its operators."""
        self._libraries.append(os.fspath(path))

    def add_provider(self, name: str, options: Mapping[str, str]) -> None:
        self._providers.append(name)

    def add_provider_for_devices(self, devices: Sequence[OrtEpDevice], options: Mapping[str, str]) -> None:
        self._providers.extend(device.ep_name for device in devices)

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        """Every policy selects the CPU."""
        self.add_provider_for_devices([OrtEpDevice()], {})

    def has_providers(self) -> bool:
        return bool(self._providers)

    def set_load_cancellation_flag(self, value: bool) -> None:
        """From any thread, makes sessions that are being made with these options fail, until it is cleared."""
        self._cancels_loads = value
        for load in self._loads.copy() if value else ():
            load.cancel()

    def _load(self, work: Callable[[], T]) -> T:
        self._loads.append(load := _core.Cancellation())
        try:
            if self._cancels_loads:
                load.cancel()
            return load.run(work)
        finally:
            self._loads.remove(load)


FIELDS = [each.name for each in fields(SessionOptions) if each.init]


def as_options(options: Any) -> SessionOptions:
    """They may be those of the real package, of which only the fields can be read."""
    if isinstance(options, SessionOptions):
        return options
    if options is not None and not hasattr(options, "intra_op_num_threads"):
        raise invalid_argument(f"`sess_options` must be a `SessionOptions`, not {type(options).__name__}")
    return SessionOptions(**{name: getattr(options, name) for name in FIELDS if hasattr(options, name)})


class RunOptions:
    """Setting `terminate`, from any thread, makes the runs that have these options fail until it is cleared.

    The other fields and the entries matter only to a session that has fallen back.
    """

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._cancellation = _core.Cancellation()
        # Those of the real package, for the runs on it that are under way.
        self._followers: list[Any] = []

    @property
    def terminate(self) -> bool:
        return self._cancellation.is_cancelled

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._cancellation.cancel()
        else:
            self._cancellation.reset()
        for follower in self._followers.copy():
            follower.terminate = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)
