"""What code is compiled for."""

import platform
import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import runtime
from .error import Error, _invalid_argument

_GPUS = ("cuda", "rocm", "metal", "vulkan", "opencl", "webgpu")
# LLVM's names, by the instruction set that each can run.
_PROCESSORS = {
    "x86-64": "core2 nehalem westmere sandybridge ivybridge silvermont goldmont",
    "x86-64-v3": "haswell core-avx2 broadwell skylake alderlake znver1 znver2 znver3",
    "x86-64-v4": "skylake-avx512",
    "x86-64-v4+avx512vnni": "cascadelake icelake-client icelake-server tigerlake sapphirerapids znver4 znver5",
}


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
    """relaxc's name for `target`. TVM's CPU targets mean this machine, unless their options name another."""
    kind, *options = str(Target(target or "host")).split() or [""]
    if kind in _GPUS:
        raise Error(f"error[unsupported]: relaxc compiles for CPUs, not for `{kind}`", "unsupported")
    if kind not in ("llvm", "c"):
        return kind
    given = {name.lstrip("-"): value for name, _, value in (option.partition("=") for option in options)}
    architecture, cpu = given.get("mtriple", "").partition("-")[0], given.get("mcpu", "")
    if architecture in ("aarch64", "arm64"):
        return "aarch64" + "".join(each for each in ("+dotprod", "+i8mm") if each in given.get("mattr", ""))
    if architecture not in ("", "x86_64"):
        raise Error(f"error[unsupported]: relaxc compiles for x86-64 and AArch64, not `{architecture}`", "unsupported")
    if cpu.startswith("x86-64"):
        return cpu
    level = next((level for level, names in _PROCESSORS.items() if cpu in names.split()), None)
    if level is None and architecture and platform.machine() != architecture:
        return "x86-64"
    return f"{level},host" if level and platform.machine() == "x86_64" else level or "host"


def _instruction_sets(targets: str | Target | Sequence[str | Target] | None) -> str:
    """The same for one target or several, as `--target` takes them."""
    if not isinstance(targets, Sequence) or isinstance(targets, str | bytes):
        targets = [targets or "host"]
    if not targets:
        raise _invalid_argument("the list of targets is empty")
    # A space beside a comma does not start TVM's options.
    return ",".join(_instruction_set(Target(re.sub(r"\s*,\s*", ",", str(Target(each))))) for each in targets)
