# RUN: relaxc print %s --passes CombineParallelMatmul
# The third weight is not there yet when the first product is made.
@R.function
def main(x: R.Tensor(("n", 4), "float32"), v: R.Tensor((4, 2), "float32"), w: R.Tensor((4, 3), "float32")):
    with R.dataflow():
        a = R.matmul(x, v) + R.const([1.0, 2.0])
        b = R.const([3.0, 4.0, 5.0]) + R.matmul(x, w)
        c = R.matmul(x, R.exp(w))
        R.output(a, b, c)
    return a, b, c
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor(("n", 4), "float32"), v: R.Tensor((4, 2), "float32"), w: R.Tensor((4, 3), "float32")) -> R.Tuple(R.Tensor(("n", 2), "float32"), R.Tensor(("n", 3), "float32"), R.Tensor(("n", 3), "float32")):
#|         n = T.int64()
#|         with R.dataflow():
#|             lv: R.Tensor((4, 5), "float32") = R.concat((v, w), axis=1)
#|             lv_1: R.Tensor((n, 5), "float32") = R.matmul(x, lv)
#|             lv_2: R.Tensor((5,), "float32") = R.concat((R.const([1.0, 2.0], "float32"), R.const([3.0, 4.0, 5.0], "float32")))
#|             lv_3: R.Tensor((n, 5), "float32") = R.add(lv_1, lv_2)
#|             lv_4: R.Tuple(R.Tensor((n, 2), "float32"), R.Tensor((n, 3), "float32")) = R.split(lv_3, indices_or_sections=[2], axis=1)
#|             a: R.Tensor((n, 2), "float32") = lv_4[0]
#|             b: R.Tensor((n, 3), "float32") = lv_4[1]
#|             lv_5: R.Tensor((4, 3), "float32") = R.exp(w)
#|             c: R.Tensor((n, 3), "float32") = R.matmul(x, lv_5)
#|             R.output(a, b, c)
#|         return (a, b, c)
