# RUN: relaxc print %s --passes ConvertToDataflow
@R.function(pure=False)
def main(x: R.Tensor((2,), "float32")):
    a = R.abs(R.exp(x))
    R.print(a)
    return R.tanh(R.negative(a))
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function(pure=False)
#|     def main(x: R.Tensor((2,), "float32")) -> R.Tensor((2,), "float32"):
#|         with R.dataflow():
#|             gv: R.Tensor((2,), "float32") = R.exp(x)
#|             a: R.Tensor((2,), "float32") = R.abs(gv)
#|             R.output(a)
#|         R.print(a, format=R.str(""))
#|         with R.dataflow():
#|             gv_1: R.Tensor((2,), "float32") = R.negative(a)
#|             gv_2: R.Tensor((2,), "float32") = R.tanh(gv_1)
#|             R.output(gv_2)
#|         return gv_2
