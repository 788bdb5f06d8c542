# RUN: relaxc print %s --passes BindSymbolicVars --dim n=6
@R.function
def main(x: R.Tensor(("n", "m"), "float32"), y: R.Tensor(("n // 2", "m * 2"), "float32")):
    n, m = T.int64(), T.int64()
    return R.reshape(x, (n // 2, m * 2)) + y
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor((6, "m"), "float32"), y: R.Tensor((3, "m * 2"), "float32")) -> R.Tensor((3, "m * 2"), "float32"):
#|         m = T.int64()
#|         gv: R.Tensor((3, m * 2), "float32") = R.reshape(x, R.shape([3, m * 2]))
#|         gv_1: R.Tensor((3, m * 2), "float32") = R.add(gv, y)
#|         return gv_1
