"""What code is compiled for."""

import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import runtime
from .error import Error, _invalid_argument

_GPUS = ("cuda", "rocm", "metal", "vulkan", "opencl", "webgpu")


class TargetKind(NamedTuple):
    name: str


class Target:
    """A target as TVM names it, such as `"llvm"`, or one of relaxc's instruction sets, such as `"x86-64-v3"`.

    A dict has the `kind` and the options. Inside its `with`, it is the current one.
    """

    _threads = threading.local()

    def __init__(self, target: "str | Mapping[str, Any] | Target", host: Any = None) -> None:
        if isinstance(target, Mapping) and "kind" in target:
            target = " ".join([target["kind"], *(f"-{key}={value}" for key, value in target.items() if key != "kind")])
        if not isinstance(target, str | Target):
            raise _invalid_argument(f"a target is a string, or a dict with a `kind`, not {type(target).__name__}")
        self._text = str(target)

    @classmethod
    def _stack(cls) -> list["Target"]:
        stack: list[Target] = vars(cls._threads).setdefault("stack", [])
        return stack

    @classmethod
    def current(cls, allow_none: bool = True) -> "Target | None":
        if not cls._stack() and not allow_none:
            raise _invalid_argument("there is no current target; open one with `with Target(...):`")
        return cls._stack()[-1] if cls._stack() else None

    @staticmethod
    def from_device(device: Any) -> "Target":
        """This machine."""
        runtime.device(device)
        return Target("llvm")

    @property
    def kind(self) -> TargetKind:
        """Each of relaxc's instruction sets is of the kind `"llvm"`."""
        name = self._text.split(" ")[0]
        return TargetKind(name if name in (*_GPUS, "c") else "llvm")

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Target({self._text!r})"

    def __enter__(self) -> "Target":
        self._stack().append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack().pop()

    def _script_value(self) -> str:
        return self._text


def _instruction_set(target: str | Target | None) -> str:
    """relaxc's name for `target`. TVM's CPU targets all mean this machine, unless `-mcpu` names a level of x86-64."""
    kind, *options = str(Target(target or "host")).split() or [""]
    if kind in _GPUS:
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
