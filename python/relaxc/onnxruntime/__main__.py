"""`python -m relaxc.onnxruntime app.py`: runs a program, and the Python processes it starts, with the patch on."""

import os
import runpy
import sys
from importlib.machinery import PathFinder
from types import CodeType, ModuleType
from typing import Any, NoReturn, cast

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


def _put_first_in_path(folder: str) -> None:
    """In place of the working folder, which `-m` put there unless Python was told not to."""
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = folder


def _execute(code: CodeType, **names: object) -> None:
    """Unlike with `runpy`, the module stays `__main__` for the threads and exit handlers that outlast its code."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(names)
    exec(code, vars(main))


def _run_script(given: str) -> None:
    """It may be a folder or a zip file that has a `__main__`."""
    path = os.path.abspath(given)
    if spec := PathFinder.find_spec("__main__", [path]):
        _put_first_in_path(path)
        _execute(cast(Any, spec.loader).get_code("__main__"), __file__=spec.origin, __spec__=spec)
    elif os.path.isdir(path) or not os.access(path, os.R_OK):
        _fail(f"there is no script `{given}` that can be read")
    else:
        _put_first_in_path(os.path.dirname(os.path.realpath(path)))
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec")
        _execute(code, __file__=path, __cached__=None)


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
        _execute(compile(rest[0], "<string>", "exec"))
    else:
        sys.argv = [first, *rest]
        _run_script(first)


if __name__ == "__main__":
    main(sys.argv[1:])
