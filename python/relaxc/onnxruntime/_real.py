"""The real `onnxruntime` package, which stays within reach when other modules stand in its place."""

import importlib
import sys
import threading
from types import ModuleType, SimpleNamespace
from typing import Any

PACKAGE = "onnxruntime"
NATIVE = "onnxruntime.capi.onnxruntime_pybind11_state"

lock = threading.RLock()
# Both are by the names in `sys.modules`, and are empty until the patch is applied.
stand_ins: dict[str, ModuleType] = {}
_originals: dict[str, SimpleNamespace] = {}


def keep_originals() -> None:
    """Notes what the real modules hold, if they are the ones in `sys.modules`."""
    for name, stand_in in stand_ins.items():
        if (module := sys.modules.get(name)) not in (None, stand_in):
            _originals[name] = SimpleNamespace(**vars(module))


def load(name: str = PACKAGE) -> Any:
    """The real package or one of its modules, as it is without the patch. Raises `ImportError` if there is none."""
    with lock:
        if not stand_ins:
            return importlib.import_module(name)
        if not _originals:
            if not stand_ins[PACKAGE].__path__:
                raise ModuleNotFoundError(f"No module named '{PACKAGE}'", name=PACKAGE)
            # Its modules import each other by their full names.
            try:
                for each in stand_ins:
                    sys.modules.pop(each, None)
                importlib.import_module(PACKAGE)
                keep_originals()
            finally:
                sys.modules.update(stand_ins)
        return _originals[name]


def loaded_native() -> Any:
    """Its extension module if something has imported that, or else None."""
    return _originals.get(NATIVE) if stand_ins else sys.modules.get(NATIVE)
