"""What the real ONNX Runtime does for a session: running a model that relaxc refuses, and optimising one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from .. import _core
from ..error import _make
from . import _real
from ._description import Description, ModelMetadata
from ._devices import CPU
from ._environment import threads_for
from ._errors import Fail, classified, from_real, unsupported
from ._options import FIELDS, GraphOptimizationLevel, RunOptions, SessionOptions
from ._values import unwrapped


def _real_options(real: Any, options: SessionOptions) -> Any:
    theirs = real.SessionOptions()
    for name in FIELDS:
        if hasattr(theirs, name) and name not in ("use_per_session_threads", "optimized_model_filepath"):
            kind, value = type(getattr(theirs, name)), getattr(options, name)
            setattr(theirs, name, kind(int(value)) if hasattr(kind, "__members__") else kind(value))
    theirs.intra_op_num_threads = threads_for(options) or 0
    for key, text in options._entries.items():
        theirs.add_session_config_entry(key, text)
    for name, size in options._sizes_by_name.items():
        theirs.add_free_dimension_override_by_name(name, size)
    for name, size in options._sizes_by_denotation.items():
        theirs.add_free_dimension_override_by_denotation(name, size)
    for path in options._libraries:
        theirs.register_custom_ops_library(path)
    return theirs


def _real_session(real: Any, source: str | bytes, options: SessionOptions, theirs: Any, keywords: Any) -> Any:
    shared, external = (
        {name: real.OrtValue.ortvalue_from_numpy(value.numpy().copy()) for name, value in each.items()}
        for each in (options._initializers, options._external_initializers)
    )
    for name, value in shared.items():
        theirs.add_initializer(name, value)
    if external:
        theirs.add_external_initializers(list(external), list(external.values()))
    session = real.InferenceSession(source, theirs, [CPU], **{**keywords, "enable_fallback": 0})
    session.initializers = shared, external  # It uses their memory, and does not keep them alive.
    return session


class RealModel:
    """As `CompiledModel`. Making one raises `ImportError` without the real package."""

    def __init__(self, source: str | bytes, options: SessionOptions, keywords: Mapping[str, Any]) -> None:
        self._real = real = _real.load()
        try:
            self._session = session = _real_session(real, source, options, _real_options(real, options), keywords)
        except Exception as error:
            raise from_real(error) from None
        inputs, initializers, outputs = (
            [(arg.name, arg.type, arg.shape) for arg in args]
            for args in (session.get_inputs(), session.get_overridable_initializers(), session.get_outputs())
        )
        metadata = {each.name: getattr(session.get_modelmeta(), each.name) for each in fields(ModelMetadata)}
        self.description = Description(inputs, initializers, outputs, metadata)
        self.profiling_start_time_ns: int = session.get_profiling_start_time_ns()

    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any], options: Any) -> list[Any]:
        try:
            arrays = {name: unwrapped(value) for name, value in feed.items()}
            if not isinstance(options, RunOptions):
                return list(self._session.run(names, arrays, options))
            options._followers.append(theirs := self._real.RunOptions())
            try:
                for name in ("log_severity_level", "log_verbosity_level", "logid", "only_execute_path_to_fetches"):
                    setattr(theirs, name, getattr(options, name))
                for key, text in options._entries.items():
                    theirs.add_run_config_entry(key, text)
                if options.terminate:
                    theirs.terminate = True
                return list(self._session.run(names, arrays, theirs))
            finally:
                options._followers.remove(theirs)
        except Exception as error:
            raise from_real(error) from None

    def end_profiling(self) -> str:
        return str(self._session.end_profiling())


def write_optimized(source: str | bytes, options: SessionOptions, keywords: Mapping[str, Any]) -> None:
    """Writes `optimized_model_filepath`. Without the real package, that is the model as it is."""
    try:
        real = _real.load()
    except ImportError:
        _copy(source, os.fspath(options.optimized_model_filepath))
        return
    try:
        theirs = _real_options(real, options)
        theirs.optimized_model_filepath = os.fspath(options.optimized_model_filepath)
        theirs.enable_profiling = False
        # The higher levels write operators for one machine's layout, which only ONNX Runtime can read.
        level = min(int(options.graph_optimization_level), GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
        theirs.graph_optimization_level = real.GraphOptimizationLevel(int(level))
        _real_session(real, source, options, theirs, keywords)
    except Exception as error:
        raise from_real(error) from None


def _copy(source: str | bytes, path: str) -> None:
    import shutil

    if isinstance(source, str) and len(_core.OnnxFile(os.fsencode(source), True, []).contents()) > 1:
        folders = {os.path.realpath(os.path.dirname(each)) for each in (source, path)}
        if len(folders) > 1:
            raise unsupported("without ONNX Runtime, `optimized_model_filepath` must be beside the external data")
    try:
        if isinstance(source, bytes):
            with open(path, "wb") as file:
                file.write(source)
        else:
            shutil.copyfile(source, path)
    except shutil.SameFileError:
        pass
    except OSError as error:
        raise classified(_make(f"error[io]: cannot write the optimised model: {error}", "io"), Fail) from None
