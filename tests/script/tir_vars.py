# The current dialect passes scalars before the outputs, so the kernel's parameters move.
# RUN: relaxc print %s --emit current
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def fill(A: T.Buffer((4,)), B: T.Buffer((4,)), n: T.int32):
        B[0] = A[0] + n

    @R.function
    def main(x: R.Tensor((4,), "float32"), known: R.Shape(["n"]), unknown: R.Shape(ndim=1)):
        y = R.call_tir(Module.fill, x, x.struct_info, tir_vars=known)
        return R.call_tir(Module.fill, y, x.struct_info, tir_vars=unknown)
#| # TVMScript dialect: current
#| @I.ir_module(s_tir=True)
#| class Module:
#|     @T.prim_func(private=True, s_tir=True)
#|     def fill1(A: T.Buffer((4,), "float32"), n: T.int32, B: T.Buffer((4,), "float32")):
#|         B[0] = A[0] + T.Cast("float32", n)
#|
#|     @R.function
#|     def main(x: R.Tensor((4,), "float32"), known: R.Shape(["n"]), unknown: R.Shape(ndim=1)) -> R.Tensor((4,), "float32"):
#|         n = T.int64()
#|         n_1 = T.int64()
#|         cls = Module
#|         y: R.Tensor((4,), "float32") = R.call_tir(cls.fill1, (x, R.prim_value(T.Cast("int32", n))), out_ty=R.Tensor((4,), "float32"))
#|         gv = R.match_cast(unknown, R.Shape([n_1]))
#|         gv_1: R.Tensor((4,), "float32") = R.call_tir(cls.fill1, (y, R.prim_value(T.Cast("int32", n_1))), out_ty=R.Tensor((4,), "float32"))
#|         return gv_1
