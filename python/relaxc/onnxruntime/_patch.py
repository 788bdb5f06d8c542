"""Making `import onnxruntime` give relaxc's sessions."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from . import _real
from ._environment import VERSION
from ._real import PACKAGE
from ._session import InferenceSession

_CAPI = f"{PACKAGE}.capi"
_MODULES = (PACKAGE, _CAPI, _real.NATIVE, f"{_CAPI}._pybind_state", f"{_CAPI}.onnxruntime_inference_collection")


def patch_onnxruntime(*, fallback: bool = False) -> None:
    """Makes `import onnxruntime` give `relaxc.onnxruntime`'s names, for the rest of the process.

    The real package need not be installed. If it is, its other modules, such as `quantization`, and the names that
    relaxc lacks can still be imported. If it was imported already, the module changes, but not the names that were
    taken from it.

    Args:
        fallback: Whether a model that relaxc refuses runs on the real ONNX Runtime, with a warning that says why.
            It is the default of all sessions from now on, until another call sets it.
    """
    with _real.lock:
        InferenceSession._falls_back_by_default = bool(fallback)
        if not _real.stand_ins:
            _stand_in()
        sys.modules.update(_real.stand_ins)


def _real_folders() -> list[str]:
    try:
        spec = importlib.util.find_spec(PACKAGE)
    except (ImportError, ValueError):  # A hook hides it, or a mock stands in its place.
        return []
    # A mere folder of that name is found too, and has no origin.
    return list(spec.submodule_search_locations or ()) if spec and spec.origin else []


def _stand_in() -> None:
    imported, folders = sys.modules.get(PACKAGE), _real_folders()
    modules = {name: _module(name, folders) for name in _MODULES}
    _real.stand_ins.update(modules)
    if imported and folders:
        _real.keep_originals()
    for name, module in modules.items():
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(modules[parent], child, module)
    if imported and folders:
        # Those who hold the real module get the same as those who import it from now on.
        vars(imported).update(_names_of(PACKAGE), capi=modules[_CAPI])
        _real.stand_ins[PACKAGE] = imported
    if not folders:
        sys.meta_path.append(_MetadataFinder())


def _names_of(name: str) -> dict[str, Any]:
    ours = vars(importlib.import_module(f"relaxc.{name}"))
    public = {key: value for key, value in ours.items() if key[0] != "_" and not isinstance(value, ModuleType)}
    return public | ({"__version__": VERSION} if name == PACKAGE else {})


def _module(name: str, folders: list[str]) -> ModuleType:
    """It has our names, and finds any other name or submodule in the real package, which is in `folders`."""
    is_package = name in (PACKAGE, _CAPI)
    origin = importlib.import_module(f"relaxc.{name}").__file__
    spec = importlib.machinery.ModuleSpec(name, None, origin=origin, is_package=is_package)
    if is_package and folders:
        spec.submodule_search_locations = [os.path.join(folder, *name.split(".")[1:]) for folder in folders]
        spec.origin = os.path.join(spec.submodule_search_locations[0], "__init__.py")
    module = importlib.util.module_from_spec(spec)

    def from_real(key: str) -> Any:
        # `from onnxruntime import quantization` asks for the attribute first, and needs nothing native.
        is_submodule = is_package and importlib.machinery.PathFinder.find_spec(key, module.__path__)
        if folders and not key.startswith("_") and not is_submodule and hasattr(real := _real.load(name), key):
            return getattr(real, key)
        raise AttributeError(f"module '{name}', for which relaxc stands in, has no attribute '{key}'")

    vars(module).update(_names_of(name), __file__=spec.origin, __getattr__=from_real)
    return module


class _MetadataFinder:
    """Tells `importlib.metadata` of the package, since libraries ask that whether it is installed."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        import importlib.metadata

        name, path = getattr(context, "name", None), getattr(context, "path", sys.path)
        if (name or PACKAGE).lower() == PACKAGE and path == sys.path:
            yield _distribution(importlib.metadata.Distribution)


def _distribution(base: Any) -> Any:
    files = {"METADATA": f"Metadata-Version: 2.1\nName: {PACKAGE}\nVersion: {VERSION}\n", "top_level.txt": PACKAGE}

    class Distribution(base):  # type: ignore[misc]
        def read_text(self, filename: str) -> str | None:
            return files.get(filename)

        def locate_file(self, path: Any) -> Any:
            import pathlib

            return pathlib.Path(__file__).parents[1] / path

    return Distribution()
