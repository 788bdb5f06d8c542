# RUN: relaxc print %s --passes Normalize
# Nested calls are hoisted left to right, and a returned call gets a binding.
@R.function
def main(x: R.Tensor(("n",), "float32")):
    return R.add(R.exp(x), R.negative(R.abs(x)))
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor(("n",), "float32")) -> R.Tensor(("n",), "float32"):
#|         n = T.int64()
#|         gv: R.Tensor((n,), "float32") = R.exp(x)
#|         gv_1: R.Tensor((n,), "float32") = R.abs(x)
#|         gv_2: R.Tensor((n,), "float32") = R.negative(gv_1)
#|         gv_3: R.Tensor((n,), "float32") = R.add(gv, gv_2)
#|         return gv_3
