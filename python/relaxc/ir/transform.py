"""Passes, and the context that they run in."""

import functools
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, cast

from .. import _core
from .._node import native
from ..error import _invalid_argument, _misplaced
from .expr import BaseFunc
from .instrument import PassInstrument
from .module import IRModule


class PassInfo(NamedTuple):
    opt_level: int
    name: str
    required: tuple[str, ...] = ()


class PassContext:
    """Options and instruments for the passes that run inside a `with`, on this thread.

    In a `Sequential`, a pass runs if it is not in `disabled_pass`, and is in `required_pass` or within `opt_level`.
    """

    _threads = threading.local()

    def __init__(
        self,
        opt_level: int = 2,
        required_pass: Iterable[str] | None = None,
        disabled_pass: Iterable[str] | None = None,
        instruments: Iterable[PassInstrument] | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(required_pass, str) or isinstance(disabled_pass, str):
            raise _invalid_argument("`required_pass` and `disabled_pass` are lists of names")
        self.opt_level = opt_level
        self.required_pass = list(required_pass or ())
        self.disabled_pass = list(disabled_pass or ())
        self.instruments = _as_instruments(instruments)
        self.config = dict(config or {})

    @classmethod
    def _stack(cls) -> list["PassContext"]:
        stack: list[PassContext] = vars(cls._threads).setdefault("stack", [cls()])
        return stack

    @classmethod
    def current(cls) -> "PassContext":
        return cls._stack()[-1]

    def __enter__(self) -> "PassContext":
        self._enter_instruments()
        self._stack().append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        if self.current() is not self:
            raise _misplaced("pass contexts must be left in the reverse order of entering them")
        self._stack().pop()
        self._exit_instruments()

    def override_instruments(self, instruments: Iterable[PassInstrument] | None) -> None:
        """Leaves the present instruments, and enters these."""
        self._exit_instruments()
        self.instruments = _as_instruments(instruments)
        self._enter_instruments()

    def _enter_instruments(self) -> None:
        for count, instrument in enumerate(self.instruments):
            try:
                instrument.enter_pass_ctx()
            except BaseException:
                entered, self.instruments = self.instruments[:count], []
                for each in entered:
                    each.exit_pass_ctx()
                raise

    def _exit_instruments(self) -> None:
        for instrument in self.instruments:
            instrument.exit_pass_ctx()

    def _plan_seed(self) -> int:
        seed = self.config.get("relaxc.plan_seed", 0)
        if not isinstance(seed, int) or seed not in range(2**64):
            raise _invalid_argument(f"`relaxc.plan_seed` must be an integer that is not negative, but is {seed!r}")
        return seed


def _as_instruments(instruments: Iterable[PassInstrument] | None) -> list[PassInstrument]:
    result = list(instruments or ())
    if not all(isinstance(each, PassInstrument) for each in result):
        raise _invalid_argument("an instrument is an instance of a class decorated with `pass_instrument`")
    return result


class Pass:
    """Called with a module, it returns the transformed one and leaves its argument as it was."""

    def __init__(self, transform: Callable[[IRModule, PassContext], IRModule], info: PassInfo) -> None:
        self._transform = transform
        self.info = info

    def __call__(self, mod: IRModule | BaseFunc) -> IRModule:
        return cast(IRModule, _core.run_passes(native.as_module(mod), [self], PassContext.current(), False))

    def _apply(self, module: IRModule, context: PassContext) -> IRModule:
        result = self._transform(module, context)
        if not isinstance(result, IRModule):
            raise _invalid_argument(f"the pass {self.info.name} returned a {type(result).__name__}, not an IRModule")
        return result

    def __repr__(self) -> str:
        return f"<pass {self.info.name}>"


class ModulePass(Pass):
    """A pass that sees a whole module."""


class Sequential(Pass):
    """Runs passes in order, as far as the context enables them."""

    def __init__(
        self,
        passes: Iterable[Pass] | None = None,
        opt_level: int = 0,
        name: str = "sequential",
        required: Iterable[str] | None = None,
        traceable: bool = False,
    ) -> None:
        self.passes = list(passes or ())
        if not all(isinstance(each, Pass) for each in self.passes):
            raise _invalid_argument("`Sequential` takes a list of passes")
        super().__init__(self._run, PassInfo(opt_level, name, tuple(required or ())))

    def _run(self, module: IRModule, context: PassContext) -> IRModule:
        return cast(IRModule, _core.run_passes(module, list(self.passes), context, True))


def _pass_decorator(
    kind: type[Pass], method: str, target: Any, opt_level: int | None, name: str | None, required: Iterable[str] | None
) -> Any:
    """Makes a function a pass of `kind`, and a class with `method` a class of such passes."""
    if opt_level is None:
        raise _invalid_argument("a pass needs an `opt_level`")

    def decorate(target: Any) -> Any:
        if not callable(target):
            raise _invalid_argument("a pass is made from a function or a class")
        info = PassInfo(opt_level, name or target.__name__, tuple(required or ()))
        if not isinstance(target, type):
            return kind(target, info)

        def initialize(self: Pass, *args: Any, **kwargs: Any) -> None:
            target.__init__(self, *args, **kwargs)  # type: ignore[misc]
            kind.__init__(self, getattr(self, method), info)

        members = {"__init__": initialize, "__call__": kind.__call__}
        return functools.update_wrapper(type(target.__name__, (target, kind), members), target, updated=())

    return decorate if target is None else decorate(target)


def module_pass(
    pass_func: Any = None,
    opt_level: int | None = None,
    name: str | None = None,
    required: Iterable[str] | None = None,
    traceable: bool = False,
) -> Any:
    """Makes a pass of a function `(mod, ctx)`, or of a class with a method `transform_module(mod, ctx)`."""
    return _pass_decorator(ModulePass, "transform_module", pass_func, opt_level, name, required)


def ApplyPassToFunction(
    transform: Pass, func_name_regex: str, error_if_no_function_matches_regex: bool = False
) -> Pass:
    """Keeps what `transform` makes of the functions whose names match, and the functions that it adds."""

    def run(module: IRModule, context: PassContext) -> IRModule:
        others = {
            var.name_hint: f for var, f in module.functions_items() if not re.fullmatch(func_name_regex, var.name_hint)
        }
        if error_if_no_function_matches_regex and len(others) == len(module.functions):
            raise _invalid_argument(f"no function's name matches `{func_name_regex}`")
        # So that the pass takes none of those that it is to change for unused.
        private = [var.name_hint for var, f in module.functions_items() if "global_symbol" not in f.attrs]
        module.update({name: module[name].with_attr("global_symbol", name) for name in private})
        result = transform(module)
        result.update({name: result[name].without_attr("global_symbol") for name in private if name in result})
        result.update(others)
        return result

    return ModulePass(run, PassInfo(0, f"ApplyPassTo{func_name_regex}"))


def PrintIR(header: str = "", show_meta_data: bool = False) -> Pass:
    """Prints the module."""

    def show(module: IRModule, context: PassContext) -> IRModule:
        print(f"PrintIR({header}):\n{module.script(show_meta=show_meta_data)}")
        return module

    return ModulePass(show, PassInfo(0, "PrintIR"))
