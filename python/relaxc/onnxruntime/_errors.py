"""ONNX Runtime's exceptions. What a session raises is one of them, and also the `relaxc.Error` that it would be."""

import functools
from typing import Any

from ..error import Error, _make
from . import _real


class _SessionError(Error):
    """The base of them all."""


class Fail(_SessionError):
    """A fault that has no class of its own, such as shapes that do not fit in a node, or a run that was terminated."""


class InvalidArgument(_SessionError):
    """A feed or an option that does not fit the model, or an index that is out of range."""


class NoSuchFile(_SessionError):
    """The model or its external data cannot be read."""


class InvalidProtobuf(_SessionError):
    """The file is not an ONNX model, or is damaged."""


class InvalidGraph(_SessionError):
    """The model breaks a rule of ONNX."""


class NotImplemented(_SessionError):
    """relaxc refuses the model."""


class ModelLoadCanceled(_SessionError):
    """`SessionOptions.set_load_cancellation_flag` stopped the compilation."""


class RuntimeException(_SessionError):
    """Memory ran out, or there is a bug in relaxc."""


# Programs catch these, and only a session that has fallen back raises them.


class DeviceReset(_SessionError): ...


class EPFail(_SessionError): ...


class EngineError(_SessionError): ...


class ModelLoaded(_SessionError): ...


class ModelRequiresCompilation(_SessionError): ...


class NoModel(_SessionError): ...


class NotFound(_SessionError): ...


KINDS = {kind.__name__: kind for kind in _SessionError.__subclasses__()}

_BY_CODE: dict[str, type[Error]] = {
    **dict.fromkeys(["invalid-argument", "type-mismatch", "dtype-mismatch", "index-out-of-range"], InvalidArgument),
    **dict.fromkeys(["unsupported", "unsupported-operator", "unsupported-attribute", "unknown-shape"], NotImplemented),
    **dict.fromkeys(["out-of-memory", "internal"], RuntimeException),
    "io": NoSuchFile,
    "invalid-model": InvalidGraph,
}


@functools.cache
def _joined(name: str, ours: type[Error], theirs: type[Exception] | None) -> type[Error]:
    bases = (KINDS[name], ours, theirs) if theirs else (KINDS[name], ours)

    def reduce(error: Error) -> tuple[Any, ...]:  # A pickle cannot find this class by its name.
        return _restore, (name, str(error), error.code)

    return type(name, bases, {"__module__": __package__, "__str__": Error.__str__, "__reduce__": reduce})


def _restore(name: str, message: str, code: str) -> Error:
    # A program may have taken the class from the real package before it was patched, or never patch it.
    theirs = getattr(_real.loaded_native(), name, None)
    ours: Any = type(_make(message, code))
    return _joined(name, ours, theirs)(message, code)


def classified(error: Error, kind: type[Error] | None = None, message: str | None = None) -> Error:
    """`error`, made a `kind` too. By default that follows from its code, unless it has one already."""
    name = type(error).__name__ if isinstance(error, _SessionError) else _BY_CODE.get(error.code, Fail).__name__
    return _restore(kind.__name__ if kind else name, message or str(error), error.code)


def invalid_argument(message: str, code: str = "invalid-argument") -> Error:
    return _restore("InvalidArgument", f"error[{code}]: {message}", code)


def unsupported(message: str) -> Error:
    return _restore("NotImplemented", f"error[unsupported]: {message}", "unsupported")


def from_real(error: Exception) -> Error:
    """What the real package raised, with its text and the class of the same name."""
    name = type(error).__name__
    if name == "InvalidArgument" or isinstance(error, ValueError | TypeError):
        return _restore("InvalidArgument", str(error), "invalid-argument")
    return _restore(name if name in KINDS else "Fail", str(error), "function-failed")
