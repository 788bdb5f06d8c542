# RUN: relaxc print %s --passes LegalizeOps,RewriteDataflowReshape,DeadCodeElimination
# A prefix is copied in order too, but is no reshape. An output keeps its copy.
@R.function
def main(x: R.Tensor(("n", 6), "int8")):
    n = T.int64()
    with R.dataflow():
        flat = R.reshape(R.expand_dims(R.reshape(x, (n, 2, 3)), 0), (n * 6,))
        prefix = R.strided_slice(flat, [0], [0], [2])
        out = R.expand_dims(prefix, 0)
        R.output(out)
    return out
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func(private=True)
#|     def expand_dims1(x_handle: T.handle, n: T.int64, out_handle: T.handle):
#|         T.func_attr({"relaxc.in_bounds": True, "tir.noalias": True})
#|         x = T.match_buffer(x_handle, (T.min(n * 6, 2),), "int8")
#|         out = T.match_buffer(out_handle, (T.int64(1), T.min(n * 6, 2)), "int8")
#|         for i0, i1 in T.grid(T.int64(1), T.min(n * 6, 2)):
#|             with T.block("expand_dims"):
#|                 vi0, vi1 = T.axis.remap("SS", [i0, i1])
#|                 T.reads(x[vi1])
#|                 T.writes(out[vi0, vi1])
#|                 out[vi0, vi1] = x[vi1]
#|
#|     @T.prim_func(private=True)
#|     def strided_slice(x_handle: T.handle, n: T.int64, out_handle: T.handle):
#|         T.func_attr({"relaxc.in_bounds": True, "tir.noalias": True})
#|         x = T.match_buffer(x_handle, (n * 6,), "int8")
#|         out = T.match_buffer(out_handle, (T.min(n * 6, 2),), "int8")
#|         for i0 in range(T.min(n * 6, 2)):
#|             with T.block("strided_slice"):
#|                 vi0 = T.axis.remap("S", [i0])
#|                 T.reads(x[vi0])
#|                 T.writes(out[vi0])
#|                 out[vi0] = x[vi0]
#|
#|     @R.function
#|     def main(x: R.Tensor(("n", 6), "int8")) -> R.Tensor((1, "T.min(n * 6, 2)"), "int8"):
#|         n = T.int64()
#|         cls = Module
#|         with R.dataflow():
#|             lv: R.Tensor((n, 2, 3), "int8") = R.reshape(x, R.shape([n, 2, 3]))
#|             lv_1: R.Tensor((1, n, 2, 3), "int8") = R.reshape(lv, R.shape([1, n, 2, 3]))
#|             flat: R.Tensor((n * 6,), "int8") = R.reshape(lv_1, R.shape([n * 6]))
#|             prefix: R.Tensor((T.min(n * 6, 2),), "int8") = R.call_tir(cls.strided_slice, (flat, R.prim_value(n)), out_sinfo=R.Tensor((T.min(n * 6, 2),), "int8"))
#|             out: R.Tensor((1, T.min(n * 6, 2)), "int8") = R.call_tir(cls.expand_dims1, (prefix, R.prim_value(n)), out_sinfo=R.Tensor((1, T.min(n * 6, 2)), "int8"))
#|             R.output(out)
#|         return out
