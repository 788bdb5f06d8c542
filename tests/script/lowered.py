# Kernels as the scheduler leaves them, called as the memory planner does.
# RUN: relaxc print %s --emit current
@I.ir_module
class Module:
    @X.named("scale.0")
    @T.prim_func(private=True)
    def scale(a: T.handle, n: T.int64, b: T.handle):
        T.func_attr({"tir.noalias": True})
        A = T.match_buffer(a, (n * 2, T.int64(8)))
        B = T.match_buffer(b, (n * 2, T.int64(8)))
        T.evaluate(X.check(n > 0, T.int64(0), "shape-mismatch", "n is {}", n))
        flat = T.decl_buffer((n * 16,), data=A.data)
        for i in T.parallel(n * 2):
            tile = T.decl_buffer((8,), scope="local")
            base: T.int64 = T.Add(i * 8, T.int64(0))
            mask = T.Ramp(base, 1, 8) < T.Broadcast(n, 8)
            v = flat.vload([T.Ramp(base, 1, 8)], predicate=mask)
            T.evaluate(X.prefetch(flat[base + 64]))
            tile[0:8] = v * T.float32(0.1) + T.float32("-inf")
            for j in T.unroll(2, 8):
                if j < 4 and not i == 3:
                    tile[j] = T.round(tile[j]) + X.reduce_add(v)
                else:
                    tile[j] = T.Select(j % 2 == 0, T.float32("nan"), T.float32(-0.0))
            B.vstore([i, T.Ramp(0, 1, 8)], tile[0:8], predicate=mask)

    @R.function
    def main(x: R.Tensor(("n * 2", 8), "float32"), s: R.Shape(["n"])):
        R.func_attr({"relax.force_pure": True})
        n = T.int64()
        arena = R.memory.alloc_storage(R.shape([n * 128]), 0, "global", "uint8")
        y = R.memory.alloc_tensor(arena, n * 64, R.shape([n * 2, 8]), "float32")
        Module.scale(x, R.prim_value(n), y)
        return y
#| # TVMScript dialect: current
#| @I.ir_module(s_tir=True)
#| class Module:
#|     @X.named("scale.0")
#|     @T.prim_func(private=True, s_tir=True)
#|     def scale_0(a: T.handle, n: T.int64, b: T.handle):
#|         T.func_attr({"tirx.noalias": True})
#|         A = T.match_buffer(a, (n * 2, T.int64(8)), "float32")
#|         B = T.match_buffer(b, (n * 2, T.int64(8)), "float32")
#|         T.evaluate(X.check(n > 0, T.int64(0), "shape-mismatch", "n is {}", n))
#|         flat = T.decl_buffer((n * 16,), "float32", data=A.data)
#|         for i in T.parallel(n * 2):
#|             tile = T.alloc_buffer((8,), "float32", scope="local")
#|             base: T.let[T.int64] = T.Add(i * 8, T.int64(0))
#|             mask: T.let[T.boolx8] = T.Ramp(base, T.int64(1), 8) < T.Broadcast(n, 8)
#|             v: T.let[T.float32x8] = T.masked_load("float32x8", flat, T.Ramp(base, T.int64(1), 8), mask)
#|             T.evaluate(X.prefetch(flat[base + 64]))
#|             tile[T.Ramp(0, 1, 8)] = v * T.Broadcast(T.float32(0.1), 8) + T.Broadcast(T.float32("-inf"), 8)
#|             for j in T.unroll(2, 8):
#|                 if j < 4 and not i == 3:
#|                     tile[j] = X.round_away(tile[j]) + X.reduce_add(v)
#|                 else:
#|                     tile[j] = T.Select(j % 2 == 0, T.float32("nan"), T.float32(-0.0))
#|             T.masked_store(B, tile[T.Ramp(0, 1, 8)], i, T.Ramp(0, 1, 8), mask)
#|
#|     @R.function
#|     def main(x: R.Tensor(("n * 2", 8), "float32"), s: R.Shape(["n"])) -> R.Tensor(("n * 2", 8), "float32"):
#|         n = T.int64()
#|         cls = Module
#|         R.func_attr({"relax.force_pure": True})
#|         arena: R.Any = R.memory.alloc_storage(R.shape([n * 128]), R.prim_value(0), R.str("global"), R.dtype("uint8"))
#|         y: R.Tensor((n * 2, 8), "float32") = R.memory.alloc_tensor(arena, R.prim_value(n * 64), R.shape([n * 2, 8]), R.dtype("float32"), R.prim_value(0))
#|         cls.scale_0(x, R.prim_value(n), y)
#|         return y
