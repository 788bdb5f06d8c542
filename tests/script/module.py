# RUN: relaxc print %s
# RUN: relaxc print %s --emit current
@I.ir_module
class Net:
    @T.prim_func(private=True)
    def row_total(src: T.handle, dst: T.handle):
        rows = T.int64()
        X = T.match_buffer(src, (rows, T.int64(8)), "float32")
        Y = T.match_buffer(dst, (rows,), "float32")
        for r, c in T.grid(rows, T.int64(8)):
            with T.block("total"):
                vr, vc = T.axis.remap("SR", [r, c])
                with T.init():
                    Y[vr] = T.float32(0)
                Y[vr] += X[vr, vc]

    @R.function
    def main(x: R.Tensor(("rows", 8), "float32")) -> R.Tensor(("rows",), "float32"):
        rows = T.int64()
        cls = Net
        with R.dataflow():
            sums = R.call_tir(cls.row_total, (R.nn.relu(x),), out_sinfo=R.Tensor((rows,), "float32"))
            R.output(sums)
        return sums
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @T.prim_func(private=True)
#|     def row_total(src: T.handle, dst: T.handle):
#|         rows = T.int64()
#|         X_1 = T.match_buffer(src, (rows, T.int64(8)), "float32")
#|         Y = T.match_buffer(dst, (rows,), "float32")
#|         for r, c in T.grid(rows, T.int64(8)):
#|             with T.block("total"):
#|                 vr, vc = T.axis.remap("SR", [r, c])
#|                 T.reads(X_1[vr, vc])
#|                 T.writes(Y[vr])
#|                 with T.init():
#|                     Y[vr] = T.float32(0.0)
#|                 Y[vr] = Y[vr] + X_1[vr, vc]
#|
#|     @R.function
#|     def main(x: R.Tensor(("rows", 8), "float32")) -> R.Tensor(("rows",), "float32"):
#|         rows = T.int64()
#|         cls = Module
#|         with R.dataflow():
#|             lv: R.Tensor((rows, 8), "float32") = R.nn.relu(x)
#|             sums: R.Tensor((rows,), "float32") = R.call_tir(cls.row_total, (lv,), out_sinfo=R.Tensor((rows,), "float32"))
#|             R.output(sums)
#|         return sums
#| # TVMScript dialect: current
#| @I.ir_module(s_tir=True)
#| class Module:
#|     @T.prim_func(private=True, s_tir=True)
#|     def row_total(src: T.handle, dst: T.handle):
#|         rows = T.int64()
#|         X_1 = T.match_buffer(src, (rows, T.int64(8)), "float32")
#|         Y = T.match_buffer(dst, (rows,), "float32")
#|         for r, c in T.grid(rows, T.int64(8)):
#|             with T.sblock("total"):
#|                 vr, vc = T.axis.remap("SR", [r, c])
#|                 T.reads(X_1[vr, vc])
#|                 T.writes(Y[vr])
#|                 with T.init():
#|                     Y[vr] = T.float32(0.0)
#|                 Y[vr] = Y[vr] + X_1[vr, vc]
#|
#|     @R.function
#|     def main(x: R.Tensor(("rows", 8), "float32")) -> R.Tensor(("rows",), "float32"):
#|         rows = T.int64()
#|         cls = Module
#|         with R.dataflow():
#|             lv: R.Tensor((rows, 8), "float32") = R.nn.relu(x)
#|             sums: R.Tensor((rows,), "float32") = R.call_tir(cls.row_total, (lv,), out_ty=R.Tensor((rows,), "float32"))
#|             R.output(sums)
#|         return sums
