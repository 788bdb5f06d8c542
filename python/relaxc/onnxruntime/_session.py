"""`InferenceSession`: ONNX Runtime's ways of running a model, on whichever engine has it."""

import copy
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._compile import _is_model_proto, _serialized
from ..error import Error
from ._binding import IOBinding
from ._compiled import CompiledModel
from ._description import ModelMetadata, NodeArg, node_args
from ._devices import CPU, OrtEpDevice, OrtMemoryInfo
from ._errors import ModelLoadCanceled, NotImplemented, classified, invalid_argument
from ._fallback import RealModel, write_optimized
from ._options import SessionOptions, as_options
from ._values import OrtValue

if TYPE_CHECKING:
    import onnx

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]

# The codes with which a run, which may compile, refuses the model and not its feed.
_REFUSALS = ("invalid-model", "limit", "internal")


def _warn_of(providers: Providers | None) -> None:
    for provider in [providers] if isinstance(providers, str) else providers or ():
        if (name := provider if isinstance(provider, str) else provider[0]) != CPU:
            warnings.warn(f"the provider '{name}' is not available, so the model runs on the CPU", stacklevel=3)


def _source(model: Any) -> str | bytes:
    if isinstance(model, str | os.PathLike):
        return os.fsdecode(model)
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if _is_model_proto(model):
        return _serialized(model)
    raise invalid_argument(f"a model is a ModelProto, a path or bytes, not {type(model).__name__}")


class InferenceSession:
    """An ONNX model, compiled once for all the values of its dimensions. It can be run from many threads.

    A run compiles again, and keeps the result, only for what the declarations do not cover: a value for an input that
    has an initializer, an input of undeclared rank, or dimensions that share a name and yet differ. A model in which
    the length of a shape depends on an extent is compiled for each set of shapes. The session has its own copy of the
    model and its external data for that, and never reads their files again.

    Args:
        path_or_bytes: The path of a model, its bytes, or an `onnx.ModelProto`.
        sess_options: A `SessionOptions`.
        providers: The model runs on the CPU. Any other provider is passed over with a warning.
        fallback: Whether a model that relaxc refuses runs on the real ONNX Runtime, with a warning that says why.
            By default it does not, unless `patch_onnxruntime` was told so.
        kwargs: ONNX Runtime's further keywords, such as `disabled_optimizers`. They matter only to it.
    """

    _falls_back_by_default = False

    def __init__(
        self,
        path_or_bytes: "str | os.PathLike[str] | bytes | onnx.ModelProto",
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        fallback: bool | None = None,
        **kwargs: Any,
    ) -> None:
        source, options = _source(path_or_bytes), as_options(sess_options)
        _warn_of(providers or options._providers)
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None
        self._sess_options = sess_options or options
        self._falls_back = self._falls_back_by_default if fallback is None else fallback
        self._fallback_arguments = source, options, kwargs
        self._fallback_lock = threading.Lock()
        self._engine: CompiledModel | RealModel
        try:
            options._load(lambda: self._load(source, options, kwargs))
        except Error as error:
            refusal = classified(error, ModelLoadCanceled if error.code == "cancelled" else None)
            if not self._falls_back or error.code in ("cancelled", "io"):
                raise refusal from None
            self._fall_back(refusal)

    def _load(self, source: str | bytes, options: SessionOptions, keywords: Mapping[str, Any]) -> None:
        if options.optimized_model_filepath:
            write_optimized(source, options, keywords)
        self._engine = CompiledModel(source, options)
        # Tools make a session only to have that file written, and never run it.
        if not options.optimized_model_filepath:
            self._engine.prepare()

    def _fall_back(self, refusal: Error) -> None:
        with self._fallback_lock:
            if isinstance(getattr(self, "_engine", None), RealModel):
                return
            try:
                engine = RealModel(*self._fallback_arguments)
            except (ImportError, Error) as error:
                message = f"{refusal}\nnote: falling back to ONNX Runtime failed too: {error}"
                raise classified(refusal, message=message) from None
            warnings.warn(f"relaxc refuses this model, so it runs on ONNX Runtime: {refusal}", stacklevel=3)
            self._engine = engine

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """The outputs of these names, or all if none is named, as NumPy arrays with memory of their own."""
        engine = self._engine
        try:
            return engine.run(output_names, input_feed, run_options)
        except Error as error:
            is_refusal = isinstance(error, NotImplemented) or error.code in _REFUSALS
            if not (self._falls_back and is_refusal and isinstance(engine, CompiledModel)):
                raise
            self._fall_back(error)
        return self._engine.run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_dict_ort_values: Mapping[str, OrtValue], run_options: Any = None
    ) -> list[OrtValue]:
        results = self.run(output_names, input_dict_ort_values, run_options)
        types = {name: kind for name, kind, _ in self._engine.description.outputs}
        names = output_names or [name for name, _, _ in self._engine.description.outputs]
        return [OrtValue(result, types[name]) for name, result in zip(names, results, strict=True)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], Any],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Runs on a new thread, which then calls `callback(outputs, user_data, error)`.

        `error` is empty, or else the text of the fault, with no outputs. The arrays must not change until then.
        """
        names, feed = list(output_names or ()), dict(input_feed)
        self._engine.description.require_inputs(feed)

        def work() -> None:
            try:
                outputs, fault = self.run(names, feed, run_options), ""
            except Exception as error:
                outputs, fault = [], str(error) or type(error).__name__
            callback(outputs, user_data, fault)

        threading.Thread(target=work, name="relaxc run_async").start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if getattr(iobinding, "_session", None) is not self:
            raise invalid_argument("a session runs only with what its own `io_binding` gave")
        iobinding._run(self.run, run_options)

    def create_ortvalue_from_shape_and_type(
        self, shape: Sequence[int], element_type: Any, device_type: str, device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type)

    def end_profiling(self) -> str:
        """Writes the profile and gives its path, or gives an empty string if none is being taken."""
        return self._engine.end_profiling()

    def get_profiling_start_time_ns(self) -> int:
        return self._engine.profiling_start_time_ns

    def get_inputs(self) -> list[NodeArg]:
        return node_args(self._engine.description.inputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return node_args(self._engine.description.overridable_initializers)

    def get_outputs(self) -> list[NodeArg]:
        return node_args(self._engine.description.outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**copy.deepcopy(self._engine.description.metadata))

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._engine.description.inputs]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._engine.description.outputs]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self._engine.description.inputs]

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Any provider but the CPU's is passed over with a warning."""
        _warn_of(providers)

    def disable_fallback(self) -> None:
        """Does nothing. In ONNX Runtime this is about leaving a provider that fails for the CPU's."""

    enable_fallback = disable_fallback
