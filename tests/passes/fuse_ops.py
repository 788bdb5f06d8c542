# RUN: relaxc print %s --passes LegalizeOps,AnnotateTIROpPattern,FuseOps
# A product takes the diamond after it, but not what comes before. A reduction takes what comes before.
@R.function
def main(x: R.Tensor(("n", 4), "int32"), w: R.Tensor((4, 4), "int32")):
    with R.dataflow():
        product = R.matmul(R.abs(x), w)
        diamond = R.abs(product) + product
        out = R.sum(R.abs(R.permute_dims(diamond)), axis=1)
        R.output(out)
    return out
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func(private=True)
#|     def abs(x_handle: T.handle, out_handle: T.handle):
#|         T.func_attr({"op_pattern": 0, "relaxc.in_bounds": True, "tir.noalias": True})
#|         n = T.int64()
#|         x = T.match_buffer(x_handle, (n, T.int64(4)), "int32")
#|         out = T.match_buffer(out_handle, (n, T.int64(4)), "int32")
#|         for i0, i1 in T.grid(n, T.int64(4)):
#|             with T.block("abs"):
#|                 vi0, vi1 = T.axis.remap("SS", [i0, i1])
#|                 T.reads(x[vi0, vi1])
#|                 T.writes(out[vi0, vi1])
#|                 out[vi0, vi1] = T.abs(x[vi0, vi1])
#|
#|     @T.prim_func(private=True)
#|     def abs1(x_handle: T.handle, out_handle: T.handle):
#|         T.func_attr({"op_pattern": 0, "relaxc.in_bounds": True, "tir.noalias": True})
#|         n = T.int64()
#|         x = T.match_buffer(x_handle, (T.int64(4), n), "int32")
#|         out = T.match_buffer(out_handle, (T.int64(4), n), "int32")
#|         for i0, i1 in T.grid(T.int64(4), n):
#|             with T.block("abs"):
#|                 vi0, vi1 = T.axis.remap("SS", [i0, i1])
#|                 T.reads(x[vi0, vi1])
#|                 T.writes(out[vi0, vi1])
#|                 out[vi0, vi1] = T.abs(x[vi0, vi1])
#|
#|     @T.prim_func(private=True)
#|     def add(x1_handle: T.handle, x2_handle: T.handle, out_handle: T.handle):
#|         T.func_attr({"op_pattern": 0, "relaxc.in_bounds": True, "tir.noalias": True})
#|         n = T.int64()
#|         x1 = T.match_buffer(x1_handle, (n, T.int64(4)), "int32")
#|         x2 = T.match_buffer(x2_handle, (n, T.int64(4)), "int32")
#|         out = T.match_buffer(out_handle, (n, T.int64(4)), "int32")
#|         for i0, i1 in T.grid(n, T.int64(4)):
#|             with T.block("add"):
#|                 vi0, vi1 = T.axis.remap("SS", [i0, i1])
#|                 T.reads(x1[vi0, vi1], x2[vi0, vi1])
#|                 T.writes(out[vi0, vi1])
#|                 out[vi0, vi1] = x1[vi0, vi1] + x2[vi0, vi1]
#|
#|     @T.prim_func(private=True)
#|     def matmul(x1_handle: T.handle, x2: T.Buffer((T.int64(4), T.int64(4)), "int32"), product_handle: T.handle):
#|         T.func_attr({"op_pattern": 4, "relaxc.in_bounds": True, "tir.noalias": True})
#|         n = T.int64()
#|         x1 = T.match_buffer(x1_handle, (n, T.int64(4)), "int32")
#|         product = T.match_buffer(product_handle, (n, T.int64(4)), "int32")
#|         for i0, i1, k0 in T.grid(n, T.int64(4), T.int64(4)):
#|             with T.block("product"):
#|                 vi0, vi1, vk0 = T.axis.remap("SSR", [i0, i1, k0])
#|                 T.reads(x1[vi0, vk0], x2[vk0, vi1])
#|                 T.writes(product[vi0, vi1])
#|                 with T.init():
#|                     product[vi0, vi1] = 0
#|                 product[vi0, vi1] = product[vi0, vi1] + x1[vi0, vk0] * x2[vk0, vi1]
#|
#|     @T.prim_func(private=True)
#|     def permute_dims(x_handle: T.handle, out_handle: T.handle):
#|         T.func_attr({"op_pattern": 2, "relaxc.in_bounds": True, "tir.noalias": True})
#|         n = T.int64()
#|         x = T.match_buffer(x_handle, (n, T.int64(4)), "int32")
#|         out = T.match_buffer(out_handle, (T.int64(4), n), "int32")
#|         for i0, i1 in T.grid(T.int64(4), n):
#|             with T.block("permute_dims"):
#|                 vi0, vi1 = T.axis.remap("SS", [i0, i1])
#|                 T.reads(x[vi1, vi0])
#|                 T.writes(out[vi0, vi1])
#|                 out[vi0, vi1] = x[vi1, vi0]
#|
#|     @T.prim_func(private=True)
#|     def sum(x_handle: T.handle, total: T.Buffer((T.int64(4),), "int32")):
#|         T.func_attr({"op_pattern": 3, "relaxc.in_bounds": True, "tir.noalias": True})
#|         n = T.int64()
#|         x = T.match_buffer(x_handle, (T.int64(4), n), "int32")
#|         for i0 in range(T.int64(4)):
#|             with T.block("total_init"):
#|                 vi0 = T.axis.remap("S", [i0])
#|                 T.reads()
#|                 T.writes(total[vi0])
#|                 total[vi0] = 0
#|         for i0, k0 in T.grid(T.int64(4), n):
#|             with T.block("total"):
#|                 vi0, vk0 = T.axis.remap("SR", [i0, k0])
#|                 T.reads(total[vi0], x[vi0, vk0])
#|                 T.writes(total[vi0])
#|                 total[vi0] = total[vi0] + x[vi0, vk0]
#|
#|     @R.function(private=True)
#|     def fused_abs1_sum(lv: R.Tensor((4, "n"), "int32")) -> R.Tensor((4,), "int32"):
#|         n = T.int64()
#|         cls = Module
#|         R.func_attr({"Primitive": 1})
#|         with R.dataflow():
#|             lv_1: R.Tensor((4, n), "int32") = R.call_tir(cls.abs1, (lv,), out_sinfo=R.Tensor((4, n), "int32"))
#|             out: R.Tensor((4,), "int32") = R.call_tir(cls.sum, (lv_1,), out_sinfo=R.Tensor((4,), "int32"))
#|             R.output(out)
#|         return out
#|
#|     @R.function(private=True)
#|     def fused_matmul_abs_add(lv: R.Tensor(("n", 4), "int32"), w: R.Tensor((4, 4), "int32")) -> R.Tensor(("n", 4), "int32"):
#|         n = T.int64()
#|         cls = Module
#|         R.func_attr({"Primitive": 1})
#|         with R.dataflow():
#|             product: R.Tensor((n, 4), "int32") = R.call_tir(cls.matmul, (lv, w), out_sinfo=R.Tensor((n, 4), "int32"))
#|             lv_1: R.Tensor((n, 4), "int32") = R.call_tir(cls.abs, (product,), out_sinfo=R.Tensor((n, 4), "int32"))
#|             diamond: R.Tensor((n, 4), "int32") = R.call_tir(cls.add, (lv_1, product), out_sinfo=R.Tensor((n, 4), "int32"))
#|             R.output(diamond)
#|         return diamond
#|
#|     @R.function
#|     def main(x: R.Tensor(("n", 4), "int32"), w: R.Tensor((4, 4), "int32")) -> R.Tensor((4,), "int32"):
#|         n = T.int64()
#|         cls = Module
#|         with R.dataflow():
#|             lv: R.Tensor((n, 4), "int32") = R.call_tir(cls.abs, (x,), out_sinfo=R.Tensor((n, 4), "int32"))
#|             diamond: R.Tensor((n, 4), "int32") = cls.fused_matmul_abs_add(lv, w)
#|             lv_1: R.Tensor((4, n), "int32") = R.call_tir(cls.permute_dims, (diamond,), out_sinfo=R.Tensor((4, n), "int32"))
#|             out: R.Tensor((4,), "int32") = cls.fused_abs1_sum(lv_1)
#|             R.output(out)
#|         return out
