"""What code is compiled for."""

import re
from collections.abc import Sequence
from typing import Any

from .error import Error, _invalid_argument


class Target:
    """A target as TVM names it, such as `"llvm"`, or one of relaxc's instruction sets, such as `"x86-64-v3"`."""

    def __init__(self, target: "str | Target", host: Any = None) -> None:
        if not isinstance(target, str | Target):
            raise _invalid_argument(f"a target is a string, not {type(target).__name__}")
        self._text = str(target)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Target({self._text!r})"

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def _script_value(self) -> str:
        return self._text


def _instruction_set(target: str | Target | None) -> str:
    """relaxc's name for `target`. TVM's CPU targets all mean this machine, unless `-mcpu` names a level of x86-64."""
    kind, *options = str(Target(target or "host")).split() or [""]
    if kind in ("cuda", "rocm", "metal", "vulkan", "opencl", "webgpu"):
        raise Error(f"error[unsupported]: relaxc compiles for CPUs, not for `{kind}`", "unsupported")
    levels = [option.removeprefix("-mcpu=") for option in options if option.startswith("-mcpu=x86-64")]
    return kind if kind not in ("llvm", "c") else (levels[0] if levels else "host")


def _instruction_sets(targets: str | Target | Sequence[str | Target] | None) -> str:
    """The same for one target or several, as `--target` takes them."""
    if not isinstance(targets, Sequence) or isinstance(targets, str | bytes):
        targets = [targets or "host"]
    if not targets:
        raise _invalid_argument("the list of targets is empty")
    # A space beside a comma does not start TVM's options.
    return ",".join(_instruction_set(Target(re.sub(r"\s*,\s*", ",", str(Target(each))))) for each in targets)
