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
#|             i0_parts: T.int64 = T.max((n + 818) // 819, 1)
#|             i0_share: T.int64 = n // i0_parts
#|             i0_extra: T.int64 = n % i0_parts
#|             for i0 in T.parallel(i0_parts):
#|                 i0_start: T.int64 = i0_share * i0 + T.min(i0_extra, i0)
#|                 i0_count: T.int64 = i0_share + T.Select(i0 < i0_extra, T.int64(1), T.int64(0))
#|                 for i0_1 in range(i0_count):
#|                     partial = T.decl_buffer((T.int64(4),), "float32", scope="local")
#|                     partial[T.Ramp(T.int64(0), T.int64(1), 4)] = T.Broadcast(T.float32(0.0), 4)
#|                     for k0 in T.unroll(T.int64(2)):
#|                         partial[T.Ramp(T.int64(0), T.int64(1), 4)] = T.exp(x_1[T.Ramp(i0_start * 10 + i0_1 * 10 + k0 * 4, T.int64(1), 4)]) + partial[T.Ramp(T.int64(0), T.int64(1), 4)]
#|                     partial[T.Ramp(T.int64(0), T.int64(1), 4)] = T.Select(T.Ramp(0, 1, 4) < T.Broadcast(2, 4), T.exp(x_1.vload([T.Ramp(i0_start * 10 + i0_1 * 10 + 8, T.int64(1), 4)], predicate=T.Ramp(0, 1, 4) < T.Broadcast(2, 4))), T.Broadcast(T.float32(0.0), 4)) + partial[T.Ramp(T.int64(0), T.int64(1), 4)]
#|                     combined = T.decl_buffer((T.int64(1),), "float32", scope="local")
#|                     combined[T.int64(0)] = X.reduce_add(partial[T.Ramp(T.int64(0), T.int64(1), 4)])
#|                     gv_1[i0_start + i0_1] = combined[T.int64(0)]
#|
#|     @R.function
#|     def main(x: R.Tensor(("n", 10), "float32")) -> R.Tensor(("n",), "float32"):
#|         n = T.int64()
#|         cls = Module
#|         with R.dataflow():
#|             gv: R.Tensor((n,), "float32") = R.call_tir(cls.fused_exp_sum, (x,), out_sinfo=R.Tensor((n,), "float32"))
#|             R.output(gv)
#|         return gv
