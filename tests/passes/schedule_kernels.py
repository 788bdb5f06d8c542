# RUN: relaxc print %s --passes ConvertToDataflow,LegalizeOps,AnnotateTIROpPattern,FuseOps,FuseTIR,ScheduleKernels --target aarch64
# The exponentials are never stored, and the tail of a row is masked.
@R.function
def main(x: R.Tensor(("n", 10), "float32")):
    return R.sum(R.exp(x), axis=1)
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func(private=True)
#|     def fused_exp_sum(x_handle: T.handle, gv_handle: T.handle):
#|         T.func_attr({"relaxc.in_bounds": True, "tir.is_scheduled": True, "tir.noalias": True})
#|         n = T.int64()
#|         x = T.match_buffer(x_handle, (n, T.int64(10)), "float32")
#|         gv = T.match_buffer(gv_handle, (n,), "float32")
#|         with T.attr(0, "relaxc.operations", n * 20):
#|             x_1 = T.decl_buffer((n * 10,), "float32", data=x.data)
#|             gv_1 = T.decl_buffer((n,), "float32", data=gv.data)
#|             i0_tiles: T.int64 = (n + 818) // 819
#|             for task in T.parallel(i0_tiles):
#|                 i0_count: T.int64 = T.min(n - task * 819, 819)
#|                 for i0 in range(i0_count):
#|                     partial = T.decl_buffer((T.int64(4),), "float32", scope="local")
#|                     partial[T.Ramp(T.int64(0), T.int64(1), 4)] = T.Broadcast(T.float32(0.0), 4)
#|                     for k0 in T.unroll(T.int64(2)):
#|                         partial[T.Ramp(T.int64(0), T.int64(1), 4)] = partial[T.Ramp(T.int64(0), T.int64(1), 4)] + T.exp(x_1[T.Ramp(task * 8190 + i0 * 10 + k0 * 4, T.int64(1), 4)])
#|                     partial[T.Ramp(T.int64(0), T.int64(1), 4)] = partial[T.Ramp(T.int64(0), T.int64(1), 4)] + T.Select(T.Ramp(0, 1, 4) < T.Broadcast(2, 4), T.exp(x_1.vload([T.Ramp(task * 8190 + i0 * 10 + 8, T.int64(1), 4)], predicate=T.Ramp(0, 1, 4) < T.Broadcast(2, 4))), T.Broadcast(T.float32(0.0), 4))
#|                     total: T.float32 = X.reduce_add(partial[T.Ramp(T.int64(0), T.int64(1), 4)])
#|                     gv_1[task * 819 + i0] = total
#|
#|     @R.function
#|     def main(x: R.Tensor(("n", 10), "float32")) -> R.Tensor(("n",), "float32"):
#|         n = T.int64()
#|         cls = Module
#|         with R.dataflow():
#|             gv: R.Tensor((n,), "float32") = R.call_tir(cls.fused_exp_sum, (x,), out_sinfo=R.Tensor((n,), "float32"))
#|             R.output(gv)
#|         return gv
