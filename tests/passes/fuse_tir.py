# RUN: relaxc print %s --passes LegalizeOps,AnnotateTIROpPattern,FuseOps,FuseTIR
# The tensors between the kernels, those in a tuple too, become buffers of one kernel.
@R.function
def main(x: R.Tensor(("n * 2",), "float32"), size: R.Shape(["n"])):
    with R.dataflow():
        halves = R.split(x, 2)
        out = halves[0] + halves[1]
        R.output(out)
    return out
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func(private=True)
#|     def fused_split_add(x_handle: T.handle, out_handle: T.handle):
#|         T.func_attr({"relaxc.in_bounds": True, "tir.noalias": True})
#|         n = T.int64()
#|         x = T.match_buffer(x_handle, (n * 2,), "float32")
#|         out = T.match_buffer(out_handle, (n,), "float32")
#|         halves = T.alloc_buffer((n,), "float32")
#|         halves_1 = T.alloc_buffer((n,), "float32")
#|         for i0 in range(n):
#|             with T.block("split"):
#|                 vi0 = T.axis.remap("S", [i0])
#|                 T.reads(x[vi0])
#|                 T.writes(halves[vi0])
#|                 halves[vi0] = x[vi0]
#|         for i0 in range(n):
#|             with T.block("split"):
#|                 vi0 = T.axis.remap("S", [i0])
#|                 T.reads(x[n + vi0])
#|                 T.writes(halves_1[vi0])
#|                 halves_1[vi0] = x[n + vi0]
#|         for i0 in range(n):
#|             with T.block("add"):
#|                 vi0 = T.axis.remap("S", [i0])
#|                 T.reads(halves[vi0], halves_1[vi0])
#|                 T.writes(out[vi0])
#|                 out[vi0] = halves[vi0] + halves_1[vi0]
#|
#|     @R.function
#|     def main(x: R.Tensor(("n * 2",), "float32"), size: R.Shape(["n"])) -> R.Tensor(("n",), "float32"):
#|         n = T.int64()
#|         cls = Module
#|         with R.dataflow():
#|             out: R.Tensor((n,), "float32") = R.call_tir(cls.fused_split_add, (x,), out_sinfo=R.Tensor((n,), "float32"))
#|             R.output(out)
#|         return out
