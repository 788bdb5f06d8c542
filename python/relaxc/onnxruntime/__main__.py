"""`python -m relaxc.onnxruntime app.py`: runs a program, and the Python processes it starts, with the patch on."""

import os
import runpy
import sys
from types import ModuleType
from typing import NoReturn

from ._patch import patch_onnxruntime

_USAGE = """usage: python -m relaxc.onnxruntime [--fallback] (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]

Runs a Python program in which `import onnxruntime` gives relaxc's sessions.

  --fallback  run a model that relaxc refuses on the real ONNX Runtime, with a warning"""


def _fail(message: str) -> NoReturn:
    print(f"error[invalid-argument]: {message}\n{_USAGE.splitlines()[0]}", file=sys.stderr)
    sys.exit(2)


def _patch_children(fallback: bool) -> None:
    """Python imports the `sitecustomize` in that folder as it starts, before anything of the program's."""
    folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_children")
    others = [each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each not in ("", folder)]
    os.environ["PYTHONPATH"] = os.pathsep.join([folder, *others])
    os.environ["_RELAXC_PATCH"] = f"{int(fallback)}:{sys.prefix}"


def _put_first_in_path(folder: str | None) -> None:
    """In place of the working folder, which `-m` put there unless Python was told not to."""
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[:1] = [] if folder is None else [folder]


def _execute(source: str | bytes, file: str, **names: object) -> None:
    """Unlike with `runpy`, the module stays `__main__` for the threads and exit handlers that outlast its code."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(names)
    exec(compile(source, file, "exec", dont_inherit=True), vars(main))


def _run_script(path: str) -> None:
    if not os.path.exists(path):
        _fail(f"there is no script `{path}`")
    if os.path.isdir(path) or path.endswith((".zip", ".pyz", ".pyc")):
        _put_first_in_path(None)
        runpy.run_path(path, run_name="__main__")
        return
    _put_first_in_path(os.path.dirname(os.path.realpath(path)))
    with open(path, "rb") as file:
        source = file.read()
    _execute(source, os.path.abspath(path), __file__=os.path.abspath(path), __cached__=None)


def main(args: list[str]) -> None:
    fallback = args[:1] == ["--fallback"]
    first, *rest = args[fallback:] or [""]
    if first in ("-h", "--help"):
        print(_USAGE)
        return
    if not first or (first in ("-m", "-c") and not rest):
        _fail("name the program to run")
    if first.startswith("-") and first not in ("-m", "-c"):
        _fail(f"there is no option `{first}`")
    patch_onnxruntime(fallback=fallback)
    _patch_children(fallback)
    if first == "-m":
        sys.argv = rest.copy()
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        sys.argv = ["-c", *rest[1:]]
        _put_first_in_path("")
        _execute(rest[0], "<string>")
    else:
        sys.argv = [first, *rest]
        _run_script(first)


if __name__ == "__main__":
    main(sys.argv[1:])
