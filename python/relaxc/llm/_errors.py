"""The diagnostics that the modules of this package share."""

import importlib

from ..error import Error, _make


def fault(code: str, message: str) -> Error:
    return _make(f"error[{code}]: {message}", code)


def require(package: str) -> None:
    """Comes before the import of a package of the `llm` extra."""
    try:
        importlib.import_module(package)
    except ImportError as error:
        message = f"this needs the package `{package}` ({error}); install it with `pip install relaxc[llm]`"
        raise fault("unsupported", message) from error
