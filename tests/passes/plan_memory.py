# RUN: relaxc print %s --passes LegalizeOps,PlanMemory
# Four tensors take turns in two slots. The result, and what a registered function may keep, are not planned.
@R.function
def main(x: R.Tensor(("n", 16), "float32")):
    a = R.exp(R.exp(R.exp(R.exp(R.exp(x)))))
    return R.exp(R.call_pure_packed("keep", a, sinfo_args=x.struct_info))
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func(private=True)
#|     def exp(x_handle: T.handle, out_handle: T.handle):
#|         T.func_attr({"relaxc.in_bounds": True, "tir.noalias": True})
#|         n = T.int64()
#|         x = T.match_buffer(x_handle, (n, T.int64(16)), "float32")
#|         out = T.match_buffer(out_handle, (n, T.int64(16)), "float32")
#|         for i0, i1 in T.grid(n, T.int64(16)):
#|             with T.block("exp"):
#|                 vi0, vi1 = T.axis.remap("SS", [i0, i1])
#|                 T.reads(x[vi0, vi1])
#|                 T.writes(out[vi0, vi1])
#|                 out[vi0, vi1] = T.exp(x[vi0, vi1])
#|
#|     @R.function
#|     def main(x: R.Tensor(("n", 16), "float32")) -> R.Tensor(("n", 16), "float32"):
#|         n = T.int64()
#|         cls = Module
#|         R.func_attr({"relax.force_pure": True})
#|         arena: R.Object = R.memory.alloc_storage(R.shape([n * 128]), R.prim_value(0), R.str("global"), R.dtype("uint8"))
#|         gv: R.Tensor((n, 16), "float32") = R.memory.alloc_tensor(arena, R.prim_value(0), R.shape([n, 16]), R.dtype("float32"), R.prim_value(0))
#|         cls.exp(x, gv)
#|         gv_1: R.Tensor((n, 16), "float32") = R.memory.alloc_tensor(arena, R.prim_value(n * 64), R.shape([n, 16]), R.dtype("float32"), R.prim_value(0))
#|         cls.exp(gv, gv_1)
#|         cls.exp(gv_1, gv)
#|         cls.exp(gv, gv_1)
#|         a: R.Tensor((n, 16), "float32") = R.call_tir(cls.exp, (gv_1,), out_sinfo=R.Tensor((n, 16), "float32"))
#|         gv_2: R.Tensor((n, 16), "float32") = R.call_packed("keep", a, sinfo_args=R.Tensor((n, 16), "float32"))
#|         gv_3: R.Tensor((n, 16), "float32") = R.call_tir(cls.exp, (gv_2,), out_sinfo=R.Tensor((n, 16), "float32"))
#|         return gv_3
