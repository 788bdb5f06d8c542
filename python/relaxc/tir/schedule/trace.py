"""What has been done to a schedule, so that it can be shown and done again."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..expr import IndexMap, Var

if TYPE_CHECKING:
    from .schedule import Schedule


@dataclass(frozen=True, eq=False)
class BlockRV:
    """A block of a schedule. `Schedule.get` gives it as it is now."""

    function: str
    name: str


@dataclass(frozen=True, eq=False)
class LoopRV:
    """A loop of a schedule. `Schedule.get` gives it as it is now."""

    function: str
    var: Var


Handle = BlockRV | LoopRV


@dataclass(frozen=True)
class Instruction:
    """One call of a method of `Schedule`."""

    kind: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Handle | list[Handle] | None

    @property
    def outputs(self) -> list[Handle]:
        return _listed(self.result)


def _listed(result: Any) -> list[Handle]:
    return [] if result is None else result if isinstance(result, list) else [result]


def _with_handles(value: Any, replace: Callable[[Handle], Any]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_with_handles(item, replace) for item in value)
    return replace(value) if isinstance(value, Handle) else value


class _Code(str):
    __repr__ = str.__str__


@dataclass
class Trace:
    insts: list[Instruction] = field(default_factory=list)

    def apply_to_schedule(self, sch: "Schedule", remove_postproc: bool = False) -> None:
        """Makes the same calls on `sch`. There is no post-processing to remove."""
        own: dict[Handle, Handle] = {}
        for inst in self.insts:
            kwargs = {name: _with_handles(value, own.__getitem__) for name, value in inst.kwargs.items()}
            result = getattr(sch, inst.kind)(*_with_handles(inst.args, own.__getitem__), **kwargs)
            own.update(zip(inst.outputs, _listed(result), strict=True))

    def as_python(self, remove_postproc: bool = False) -> list[str]:
        """The calls, as lines of Python that act on `sch`."""
        names: dict[Handle, _Code] = {}

        def written(value: Any) -> str:
            if isinstance(value, IndexMap):
                return f"lambda {', '.join(map(str, value.initial_indices))}: {value.final_indices}"
            return repr(_with_handles(value, names.__getitem__))

        lines = []
        for inst in self.insts:
            arguments = [*map(written, inst.args), *(f"{name}={written(value)}" for name, value in inst.kwargs.items())]
            for output in inst.outputs:
                names[output] = _Code(f"{'b' if isinstance(output, BlockRV) else 'l'}{len(names)}")
            targets = ", ".join(names[output] for output in inst.outputs)
            targets += "," * (isinstance(inst.result, list) and len(inst.result) == 1)
            lines.append(f"{targets}{' = ' * bool(targets)}sch.{inst.kind}({', '.join(arguments)})")
        return lines

    def __str__(self) -> str:
        return "\n    ".join(["def apply_trace(sch: tir.Schedule) -> None:", *(self.as_python() or ["pass"])])

    def show(self, **layout: Any) -> None:
        print(self)
