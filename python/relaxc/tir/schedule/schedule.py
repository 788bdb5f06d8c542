"""The primitives. docs/schedules.md says what each needs."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar

from ... import _parts
from ..._node import native
from ...error import _invalid_argument, _make
from ...ir import IRModule, PrimExpr
from ..expr import Buffer, IndexMap, Var, const
from ..stmt import Block, For, ForKind, PrimFunc
from .trace import BlockRV, Instruction, LoopRV, Trace

P = ParamSpec("P")
T = TypeVar("T")
BlockName = BlockRV | str


def _traced(method: Callable[Concatenate["Schedule", P], T]) -> Callable[Concatenate["Schedule", P], T]:
    @functools.wraps(method)
    def record(self: "Schedule", /, *args: P.args, **kwargs: P.kwargs) -> T:
        result = method(self, *args, **kwargs)
        handles: Any = list(result) if isinstance(result, list) else result
        self._trace.insts.append(Instruction(method.__name__, args, kwargs, handles))
        return result

    return record


def _refusal(message: str) -> Exception:
    return _make(f"error[invalid-schedule]: {message}", "invalid-schedule")


class Schedule:
    """Changes the loops of a module's PrimFuncs, and never their meaning.

    A primitive that would change that raises a `ScheduleError`, which names the dependence, and changes nothing.
    A block can be given as a handle or by its name. TVM's options for debugging and sampling have no effect.
    """

    def __init__(self, mod: IRModule | PrimFunc, **options: Any) -> None:
        self._module: IRModule = IRModule({"main": mod}) if isinstance(mod, PrimFunc) else native.as_module(mod)
        self._drafts: dict[str, _parts.Draft] = {}
        self._function: str | None = None
        self._trace = Trace()
        self._renamed: dict[tuple[str, str], str] = {}

    @property
    def mod(self) -> IRModule:
        """The module as it is now."""
        return self._module.clone()

    @property
    def trace(self) -> Trace:
        return Trace(list(self._trace.insts))

    def copy(self) -> "Schedule":
        """One that can go on alone. The handles so far serve both."""
        other = copy.copy(self)
        other._module, other._drafts, other._trace = self.mod, dict(self._drafts), self.trace
        return other

    def show(self, **options: Any) -> None:
        """Prints the module and the trace."""
        self._module.show(**options)
        self._trace.show()

    @_traced
    def work_on(self, func_name: str) -> None:
        """Chooses the function in which blocks are looked for."""
        self._draft(func_name)
        self._function = func_name

    def _draft(self, function: str) -> _parts.Draft:
        if function not in self._drafts:
            if not isinstance(self._module[function], PrimFunc):
                raise _refusal(f"`{function}` is not a PrimFunc")
            self._drafts[function] = _parts.Draft(self._module[function])
        return self._drafts[function]

    @contextmanager
    def _editing(self, *handles: BlockRV | LoopRV) -> Iterator[_parts.Draft]:
        functions = {handle.function for handle in handles}
        if len(functions) != 1:
            raise _refusal("a primitive takes blocks and loops of one function")
        draft = self._draft(function := functions.pop()).copy()
        yield draft
        self._module[function], self._drafts[function] = draft.finish(), draft

    def _block(self, block: BlockName, function: str | None = None) -> BlockRV:
        if isinstance(block, BlockRV):
            return BlockRV(block.function, self._renamed.get((block.function, block.name), block.name))
        if not isinstance(block, str):
            raise _invalid_argument(f"expected a block or its name, not a {type(block).__name__}")
        kernels = [var.name_hint for var, each in self._module.functions_items() if isinstance(each, PrimFunc)]
        function = function or self._function or (kernels[0] if len(kernels) == 1 else "main" * ("main" in kernels))
        if not function:
            raise _refusal(f"the module has {len(kernels)} PrimFuncs; give `func_name`, or call `work_on`")
        if self._draft(function).is_ambiguous(block):
            raise _refusal(f"`{function}` has several blocks named `{block}`")
        if block != "root":
            self._draft(function).block(block)
        return BlockRV(function, block)

    @staticmethod
    def _vars(*loops: LoopRV) -> list[Var]:
        if not loops or not all(isinstance(loop, LoopRV) for loop in loops):
            raise _invalid_argument("expected loops, as `get_loops` gives them")
        return [loop.var for loop in loops]

    def get(self, rand_var_or_sref: BlockRV | LoopRV) -> Block | For:
        """The block or the loop as it is now."""
        draft = self._draft(rand_var_or_sref.function)
        if isinstance(rand_var_or_sref, BlockRV):
            return draft.block(self._block(rand_var_or_sref).name)
        return draft.loop(rand_var_or_sref.var)

    @_traced
    def get_block(self, name: str, func_name: str | None = None) -> BlockRV:
        return self._block(name, func_name)

    get_sblock = get_block

    @_traced
    def get_loops(self, block: BlockName) -> list[LoopRV]:
        """Those around the block, outermost first."""
        own = self._block(block)
        return [LoopRV(own.function, var) for var in self._draft(own.function).loops_of(own.name)]

    def _neighbours(self, block: BlockName, theirs: str, ours: str) -> list[BlockRV]:
        own = self._block(block)
        draft = self._draft(own.function)
        used = [region.buffer for region in getattr(draft.block(own.name), ours)]
        return [
            BlockRV(own.function, name)
            for name in draft.blocks_in(None)
            if name != own.name
            and any(region.buffer.same_as(each) for region in getattr(draft.block(name), theirs) for each in used)
        ]

    @_traced
    def get_producers(self, block: BlockName) -> list[BlockRV]:
        """The blocks that write what this one reads."""
        return self._neighbours(block, "writes", "reads")

    @_traced
    def get_consumers(self, block: BlockName) -> list[BlockRV]:
        """The blocks that read what this one writes."""
        return self._neighbours(block, "reads", "writes")

    @_traced
    def get_child_blocks(self, block_or_loop: BlockRV | LoopRV) -> list[BlockRV]:
        """The outermost blocks inside a loop, or inside the block `"root"`, which is the whole function."""
        if isinstance(block_or_loop, BlockRV) and block_or_loop.name != "root":
            raise _refusal(f"only a loop and the block `root` have children, not `{block_or_loop.name}`")
        names = self._draft(block_or_loop.function).blocks_in(getattr(block_or_loop, "var", None))
        return [BlockRV(block_or_loop.function, name) for name in names]

    @_traced
    def split(
        self, loop: LoopRV, factors: Sequence[PrimExpr | int | None], preserve_unit_iters: bool = True
    ) -> list[LoopRV]:
        """Loops of the extents `factors`, outermost first. One may be None, for whatever is needed."""
        (var,) = self._vars(loop)
        if not isinstance(factors, Sequence) or not all(isinstance(each, PrimExpr | int | None) for each in factors):
            raise _invalid_argument(f"`factors` is a list of integers, expressions and None, not {factors}")
        with self._editing(loop) as draft:
            return [LoopRV(loop.function, part) for part in draft.split(var, factors)]

    @_traced
    def fuse(self, *loops: LoopRV, preserve_unit_iters: bool = True) -> LoopRV:
        """One loop for several, each of which is the whole body of the one before."""
        variables = self._vars(*loops)
        with self._editing(*loops) as draft:
            return LoopRV(loops[0].function, draft.fuse(variables))

    @_traced
    def reorder(self, *ordered_loops: LoopRV) -> None:
        """Puts the loops in this order, in the places that they take up."""
        variables = self._vars(*ordered_loops)
        with self._editing(*ordered_loops) as draft:
            draft.reorder(variables)

    def _mark(self, loop: LoopRV, kind: ForKind) -> None:
        (var,) = self._vars(loop)
        with self._editing(loop) as draft:
            draft.mark(var, int(kind))

    @_traced
    def parallel(self, loop: LoopRV) -> None:
        self._mark(loop, ForKind.PARALLEL)

    @_traced
    def vectorize(self, loop: LoopRV) -> None:
        self._mark(loop, ForKind.VECTORIZED)

    @_traced
    def unroll(self, loop: LoopRV) -> None:
        self._mark(loop, ForKind.UNROLLED)

    @_traced
    def compute_at(self, block: BlockName, loop: LoopRV, preserve_unit_loops: bool = False) -> None:
        """Computes in each iteration of `loop` the part of the block's output that the iteration reads."""
        own, (var,) = self._block(block), self._vars(loop)
        with self._editing(own, loop) as draft:
            draft.compute_at(own.name, var)

    @_traced
    def reverse_compute_at(self, block: BlockName, loop: LoopRV, preserve_unit_loops: bool = False) -> None:
        """Runs in each iteration of `loop` the part of the block whose input the iteration has finished."""
        own, (var,) = self._block(block), self._vars(loop)
        with self._editing(own, loop) as draft:
            draft.reverse_compute_at(own.name, var)

    @_traced
    def compute_inline(self, block: BlockName) -> None:
        """Puts the block's expression in the place of each load of its output."""
        with self._editing(own := self._block(block)) as draft:
            draft.compute_inline(own.name)

    @_traced
    def reverse_compute_inline(self, block: BlockName) -> None:
        """Makes the block part of the one that writes its input."""
        with self._editing(own := self._block(block)) as draft:
            draft.reverse_compute_inline(own.name)

    @_traced
    def decompose_reduction(self, block: BlockName, loop: LoopRV) -> BlockRV:
        """Makes the block's init a block of its own, before `loop`, and gives that. The rest is `<name>_update`."""
        own, (var,) = self._block(block), self._vars(loop)
        with self._editing(own, loop) as draft:
            init, update = draft.decompose_reduction(own.name, var)
        self._renamed = {**self._renamed, (own.function, own.name): update}
        return BlockRV(own.function, init)

    @_traced
    def rfactor(self, loop: LoopRV, factor_axis: int) -> BlockRV:
        """Keeps a partial result for each iteration of `loop`, along a new axis. Gives the block that does."""
        (var,) = self._vars(loop)
        with self._editing(loop) as draft:
            return BlockRV(loop.function, draft.rfactor(var, factor_axis))

    def _buffer(self, block: BlockRV, role: str, which: int | str | Buffer) -> Buffer:
        """One that the block reads or writes, or either if `role` is empty, by position or by name."""
        own = self._draft(block.function).block(block.name)
        regions = {"read": own.reads, "write": own.writes, "": own.reads + own.writes}.get(role, [])
        for position, region in enumerate(regions):
            if which in (position, region.buffer.name) or region.buffer.same_as(which):
                return region.buffer
        names = ", ".join(region.buffer.name for region in regions)
        raise _refusal(f"`{block.name}` has no buffer {which!r} to {role or 'use'}; it has: {names}")

    @_traced
    def cache_read(self, block: BlockName, read_buffer_index: int | str | Buffer, storage_scope: str) -> BlockRV:
        """Makes the block read a copy of one of its inputs, and gives the block that copies."""
        with self._editing(own := self._block(block)) as draft:
            buffer = self._buffer(own, "read", read_buffer_index)
            return BlockRV(own.function, draft.cache_read(own.name, buffer, storage_scope))

    @_traced
    def cache_write(self, block: BlockName, write_buffer_index: int | str | Buffer, storage_scope: str) -> BlockRV:
        """Makes the block write a new buffer, and gives the block that copies that to its old one."""
        with self._editing(own := self._block(block)) as draft:
            self._buffer(own, "write", write_buffer_index)
            return BlockRV(own.function, draft.cache_write(own.name, storage_scope))

    def _require_no_callers(self, kernel: str, buffer: Buffer) -> None:
        """Unless `buffer` is none of the kernel's parameters."""
        from ...relax import Function, analysis

        if not any(buffer.same_as(each) for each in self._module[kernel].buffer_map.values()):
            return
        for var, caller in self._module.functions_items():
            if isinstance(caller, Function) and kernel in [each.name_hint for each in analysis.all_global_vars(caller)]:
                raise _refusal(f"`{var.name_hint}` calls `{kernel}`, and relies on how `{buffer.name}` is laid out")

    def transform_layout(
        self,
        block: BlockName,
        buffer: tuple[str, int] | str | Buffer,
        index_map: IndexMap | Callable[..., Any],
        pad_value: PrimExpr | float | None = None,
    ) -> None:
        """Stores each element of a buffer where `index_map` sends its indices. Gaps hold `pad_value`, if there is one.

        The buffer is `("read", i)`, `("write", i)` or a name. If it is a parameter, the function's signature changes.
        """
        with self._editing(own := self._block(block)) as draft:
            found = self._buffer(own, *buffer) if isinstance(buffer, tuple) else self._buffer(own, "", buffer)
            self._require_no_callers(own.function, found)
            if not isinstance(index_map, IndexMap):
                index_map = IndexMap.from_func(index_map, len(found.shape))
            padding = pad_value if isinstance(pad_value, PrimExpr | None) else const(pad_value, found.dtype)
            draft.transform_layout(found, index_map.initial_indices, index_map.final_indices, padding)
        where = buffer.name if isinstance(buffer, Buffer) else buffer
        self._trace.insts.append(Instruction("transform_layout", (block, where, index_map, pad_value), {}, None))
