# RUN: relaxc print %s --passes LegalizeOps,AnnotateTIROpPattern
# Equal calls share a kernel, unknown extents get symbols, and what cannot be proved is checked.
@R.function
def main(x: R.Tensor(("n", 4), "float32"), w: R.Tensor(dtype="float32", ndim=2), anything: R.Tensor):
    return R.matmul(x * R.const(2.0) * R.const(2.0), w), R.exp(anything)
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func(private=True)
#|     def matmul(x1_handle: T.handle, x2_handle: T.handle, product_handle: T.handle):
#|         T.func_attr({"op_pattern": 4, "relaxc.in_bounds": True, "tir.noalias": True})
#|         n = T.int64()
#|         d0 = T.int64()
#|         d1 = T.int64()
#|         x1 = T.match_buffer(x1_handle, (n, T.int64(4)), "float32")
#|         x2 = T.match_buffer(x2_handle, (d0, d1), "float32")
#|         product = T.match_buffer(product_handle, (n, d1), "float32")
#|         T.evaluate(X.check(4 == d0, T.int64(0), "shape-mismatch", "matmul multiplies a matrix of {} columns by one of {} rows", T.int64(4), d0))
#|         for i0, i1, k0 in T.grid(n, d1, T.int64(4)):
#|             with T.block("product"):
#|                 vi0, vi1, vk0 = T.axis.remap("SSR", [i0, i1, k0])
#|                 T.reads(x1[vi0, vk0], x2[vk0, vi1])
#|                 T.writes(product[vi0, vi1])
#|                 with T.init():
#|                     product[vi0, vi1] = T.float32(0.0)
#|                 product[vi0, vi1] = product[vi0, vi1] + x1[vi0, vk0] * x2[vk0, vi1]
#|
#|     @T.prim_func(private=True)
#|     def multiply(x1_handle: T.handle, out_handle: T.handle):
#|         T.func_attr({"op_pattern": 0, "relaxc.in_bounds": True, "tir.noalias": True})
#|         n = T.int64()
#|         x1 = T.match_buffer(x1_handle, (n, T.int64(4)), "float32")
#|         out = T.match_buffer(out_handle, (n, T.int64(4)), "float32")
#|         for i0, i1 in T.grid(n, T.int64(4)):
#|             with T.block("multiply"):
#|                 vi0, vi1 = T.axis.remap("SS", [i0, i1])
#|                 T.reads(x1[vi0, vi1])
#|                 T.writes(out[vi0, vi1])
#|                 out[vi0, vi1] = x1[vi0, vi1] * T.float32(2.0)
#|
#|     @R.function
#|     def main(x: R.Tensor(("n", 4), "float32"), w: R.Tensor(dtype="float32", ndim=2), anything: R.Tensor) -> R.Tuple(R.Tensor(dtype="float32", ndim=2), R.Tensor):
#|         n = T.int64()
#|         d0 = T.int64()
#|         d1 = T.int64()
#|         cls = Module
#|         gv: R.Tensor((n, 4), "float32") = R.call_tir(cls.multiply, (x,), out_sinfo=R.Tensor((n, 4), "float32"))
#|         gv_1: R.Tensor((n, 4), "float32") = R.call_tir(cls.multiply, (gv,), out_sinfo=R.Tensor((n, 4), "float32"))
#|         w_1 = R.match_cast(w, R.Tensor((d0, d1), "float32"))
#|         gv_2: R.Tensor((n, d1), "float32") = R.call_tir(cls.matmul, (gv_1, w_1), out_sinfo=R.Tensor((n, d1), "float32"))
#|         gv_3: R.Tensor = R.exp(anything)
#|         return (gv_2, gv_3)
