"""Patches a Python process that a program under `python -m relaxc.onnxruntime` starts, in the same environment."""

import importlib
import importlib.util
import os
import sys


def _patch(folder: str) -> None:
    fallback, _, prefix = os.environ.get("_RELAXC_PATCH", "").partition(":")
    if prefix != sys.prefix:
        return
    # The parent may have found relaxc by a path that this process does not have yet.
    sys.path.insert(0, os.path.normpath(os.path.join(folder, "..", "..", "..")))
    try:
        import relaxc
    finally:
        del sys.path[0]
    relaxc.patch_onnxruntime(fallback=fallback == "1")


def _run_hidden_module() -> None:
    """The environment may have a `sitecustomize` of its own, which this one stands before."""
    this = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    else:
        sys.modules[__name__] = this


_folder = os.path.dirname(__file__)
sys.path[:] = [each for each in sys.path if each != _folder]
_patch(_folder)
_run_hidden_module()
