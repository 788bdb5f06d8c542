# RUN: relaxc print %s
from typing import TypeVar

rows = TypeVar("rows")


@I.ir_module(s_tir=True)
class Module:
    @T.prim_func(s_tir=True)
    def total(A: T.Buffer((rows, "width * 2")), width: T.int64, B: T.Buffer((rows,))):
        for i in range(rows):
            running: T.float32 = 0
            for j in range(0, width * 2, 2):
                once = A[i, j]
                pair: T.let = once + A[i, j + 1]
                running += T.round(pair)
            B[i] = running
        with T.sblock("unused"):
            here = T.alloc_buffer((2,))
            owned = T.sblock_alloc_buffer((2,))

    @R.function
    def main[n](width: T.int64, x: R.Tensor((n, width * 2), "float32"), count: R.Prim("int64")) -> R.Any:
        bound = n + 1
        named = I.meta_var(n + 2)
        z = R.zeros((bound, named, count), "float32")
        return R.call_tir(Module.total, (x, width), out_ty=R.Tensor((n,), "float32"))
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func
#|     def total(A_handle: T.handle, width: T.int64, B_handle: T.handle):
#|         rows = T.int64()
#|         A = T.match_buffer(A_handle, (rows, width * 2), "float32")
#|         B = T.match_buffer(B_handle, (rows,), "float32")
#|         for i in range(rows):
#|             running = T.decl_buffer((1,), "float32", scope="local")
#|             running[0] = T.float32(0.0)
#|             for j in range(T.int64(0), width * 2, T.int64(2)):
#|                 once: T.float32 = A[i, j]
#|                 pair: T.float32 = once + A[i, j + 1]
#|                 running[0] = running[0] + T.nearbyint(pair)
#|             B[i] = running[0]
#|         with T.block("unused"):
#|             owned = T.alloc_buffer((2,), "float32")
#|             T.reads()
#|             T.writes()
#|             here = T.decl_buffer((2,), "float32")
#|
#|     @R.function
#|     def main(width: R.Prim("int64", value="width_1"), x: R.Tensor(("n", "width_1 * 2"), "float32"), count: R.Prim("int64")) -> R.Tensor(("n",), "float32"):
#|         n = T.int64()
#|         count_1 = T.int64()
#|         cls = Module
#|         bound = R.prim_value(n + 1)
#|         v = R.match_cast(count, R.Prim("int64", value=count_1))
#|         z: R.Tensor((n + 1, n + 2, count_1), "float32") = R.zeros(R.shape([n + 1, n + 2, count_1]), dtype="float32")
#|         gv: R.Tensor((n,), "float32") = R.call_tir(cls.total, (x, width), out_sinfo=R.Tensor((n,), "float32"))
#|         return gv
