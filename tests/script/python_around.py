"""A file as people keep them: only the constants and the scripts count."""
# RUN: relaxc print %s
from __future__ import annotations

import math, os.path
import numpy as np
import tvm.script
from tvm.script import relax as rx, tir as tx
from . import helpers

HEADS, WIDTH = 4, 0x10
WIDTH //= 2
BITS: int = 32
DTYPE = f"float{BITS}"
SHAPE = [HEADS, *(2**i for i in range(3) if i != 1)][:2] + [WIDTH]
OPTIONS = {"axis": -1}
if HEADS > 2:
    SCALE = 1 / math.sqrt(HEADS)
else:
    SCALE = 1.0
HOME = os.path.expanduser("~")


@helpers.cached(size=lambda *a, k=1, **kw: a)
async def skipped[T](a, /, b: int = 1, *, c) -> None:
    global HOME
    async with open(a) as f, (yield):
        del a[1:2, ::3], b.c
    with (open(a) as f, open(b) as g):
        x = {k: v async for k, v in f if not k in g} | {*a} or -~await b @ 1e-3j
    try:
        print(f"{a["key"]!r:>{b}} {{", rb'\'', end="" "")
    except* (KeyError, OSError) as error:
        raise ValueError from error
    finally:
        match = (n := 1) if a is not b else ...
    match a:
        case {"key": [1, *rest]} if rest: pass
        case _:
            while b: b -= 1
            else: return


class Skipped(dict, metaclass=type):
    type Alias = list[int]


@rx.macro
def scaled(x, by=SCALE):
    factor = rx.const(by, DTYPE)
    return x * factor


@rx.function
def first(x: rx.Tensor(SHAPE, DTYPE)):
    """A docstring."""
    return rx.nn.softmax(scaled(x) + rx.const(np.ones(WIDTH, np.float32)), **OPTIONS)


@rx.function
def second(x: rx.Tensor(SHAPE, DTYPE)):
    return first(x)


@tvm.script.ir_module
class Another:
    @tx.prim_func
    def count() -> tx.int32:
        return len(SHAPE) * max(1, 2) + -7 // 2 + -7 % 2


if __name__ == "__main__":
    skipped()
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def first(x: R.Tensor((4, 1, 8), "float32")) -> R.Tensor((4, 1, 8), "float32"):
#|         factor: R.Tensor((), "float32") = R.const(0.5, "float32")
#|         gv: R.Tensor((4, 1, 8), "float32") = R.multiply(x, factor)
#|         gv_1: R.Tensor((4, 1, 8), "float32") = R.add(gv, R.const([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], "float32"))
#|         gv_2: R.Tensor((4, 1, 8), "float32") = R.nn.softmax(gv_1)
#|         return gv_2
#|
#|     @R.function
#|     def second(x: R.Tensor((4, 1, 8), "float32")) -> R.Tensor((4, 1, 8), "float32"):
#|         cls = Module
#|         gv: R.Tensor((4, 1, 8), "float32") = cls.first(x)
#|         return gv
#|
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func
#|     def count() -> T.int32:
#|         return 3
