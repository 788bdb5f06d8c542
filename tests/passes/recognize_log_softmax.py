# RUN: relaxc print %s --passes RecognizeNorms
# The second sums over another axis than its maximum.
@R.function
def main(x: R.Tensor((8, 8), "float32")):
    shifted = x - R.max(x, axis=[1], keepdims=True)
    powers = R.exp(shifted)
    rows = shifted - R.log(R.sum(powers, axis=[1], keepdims=True))
    neither = shifted - R.log(R.sum(powers, axis=[0], keepdims=True))
    return rows, neither
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor((8, 8), "float32")) -> R.Tuple(R.Tensor((8, 8), "float32"), R.Tensor((8, 8), "float32")):
#|         gv: R.Tensor((8, 1), "float32") = R.max(x, axis=[1], keepdims=True)
#|         shifted: R.Tensor((8, 8), "float32") = R.subtract(x, gv)
#|         powers: R.Tensor((8, 8), "float32") = R.exp(shifted)
#|         rows: R.Tensor((8, 8), "float32") = R.nn.log_softmax(x, axis=1)
#|         gv_1: R.Tensor((1, 8), "float32") = R.sum(powers, axis=[0], keepdims=True)
#|         gv_2: R.Tensor((1, 8), "float32") = R.log(gv_1)
#|         neither: R.Tensor((8, 8), "float32") = R.subtract(shifted, gv_2)
#|         return (rows, neither)
