"""Instruments, which watch passes run."""

import functools
import threading
import time
from typing import TYPE_CHECKING, Any

from ..error import _invalid_argument

if TYPE_CHECKING:
    from .module import IRModule
    from .transform import PassInfo


class PassInstrument:
    """The hooks that a `PassContext` calls. Each does nothing until it is overridden."""

    def enter_pass_ctx(self) -> None:
        pass

    def exit_pass_ctx(self) -> None:
        pass

    def should_run(self, mod: "IRModule", info: "PassInfo") -> bool:
        return True

    def run_before_pass(self, mod: "IRModule", info: "PassInfo") -> None:
        pass

    def run_after_pass(self, mod: "IRModule", info: "PassInfo") -> None:
        pass


def pass_instrument(pi_cls: Any = None) -> Any:
    """Makes a class that has some of the methods of `PassInstrument` an instrument."""
    if pi_cls is None:
        return pass_instrument
    if not isinstance(pi_cls, type):
        raise _invalid_argument("`pass_instrument` decorates a class")
    if issubclass(pi_cls, PassInstrument):
        return pi_cls
    return functools.update_wrapper(type(pi_cls.__name__, (pi_cls, PassInstrument), {}), pi_cls, updated=())


class PassTimingInstrument(PassInstrument):
    """Times each pass. Call `render` before leaving the context."""

    _threads = threading.local()

    def enter_pass_ctx(self) -> None:
        self._threads.lines, self._threads.open = [], []

    exit_pass_ctx = enter_pass_ctx

    def run_before_pass(self, mod: "IRModule", info: "PassInfo") -> None:
        self._threads.open.append((len(self._threads.lines), time.perf_counter()))
        self._threads.lines.append(f"{info.name}: unfinished")

    def run_after_pass(self, mod: "IRModule", info: "PassInfo") -> None:
        position, start = self._threads.open.pop()
        indent = "\t" * len(self._threads.open)
        self._threads.lines[position] = f"{indent}{info.name}: {(time.perf_counter() - start) * 1e6:.0f}us"

    @classmethod
    def render(cls) -> str:
        """A line for each pass, with those of a sequence indented under it."""
        return "".join(f"{line}\n" for line in getattr(cls._threads, "lines", []))


class PassPrintingInstrument(PassInstrument):
    """Prints the module before and after the passes that it is given the names of."""

    def __init__(self, print_before_pass_names: list[str], print_after_pass_names: list[str]) -> None:
        self.print_before_pass_names = print_before_pass_names
        self.print_after_pass_names = print_after_pass_names

    def run_before_pass(self, mod: "IRModule", info: "PassInfo") -> None:
        if info.name in self.print_before_pass_names:
            print(f"Before {info.name}:\n{mod}")

    def run_after_pass(self, mod: "IRModule", info: "PassInfo") -> None:
        if info.name in self.print_after_pass_names:
            print(f"After {info.name}:\n{mod}")


class PrintBeforeAll(PassInstrument):
    def run_before_pass(self, mod: "IRModule", info: "PassInfo") -> None:
        print(f"Before {info.name}:\n{mod}")


class PrintAfterAll(PassInstrument):
    def run_after_pass(self, mod: "IRModule", info: "PassInfo") -> None:
        print(f"After {info.name}:\n{mod}")
