# RUN: relaxc print %s --passes DecomposeOpsForInference
@R.function
def main(x: R.Tensor(("n", 3, 5), "float32"), g: R.Tensor((3,), "float32"), m: R.Tensor((3,), "float32")):
    return R.nn.batch_norm(x, g, g, m, m, axis=1, center=False)[0]
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor(("n", 3, 5), "float32"), g: R.Tensor((3,), "float32"), m: R.Tensor((3,), "float32")) -> R.Tensor(("n", 3, 5), "float32"):
#|         n = T.int64()
#|         gv: R.Tensor((1, 3, 1), "float32") = R.expand_dims(m, axis=[0, 2])
#|         gv_1: R.Tensor((n, 3, 5), "float32") = R.subtract(x, gv)
#|         gv_2: R.Tensor((1, 3, 1), "float32") = R.expand_dims(m, axis=[0, 2])
#|         gv_3: R.Tensor((1, 3, 1), "float32") = R.add(gv_2, R.const(1e-05, "float32"))
#|         gv_4: R.Tensor((1, 3, 1), "float32") = R.sqrt(gv_3)
#|         gv_5: R.Tensor((n, 3, 5), "float32") = R.divide(gv_1, gv_4)
#|         gv_6: R.Tensor((1, 3, 1), "float32") = R.expand_dims(g, axis=[0, 2])
#|         gv_7: R.Tensor((n, 3, 5), "float32") = R.multiply(gv_5, gv_6)
#|         gv_8 = (gv_7, m, m)
#|         gv_9: R.Tensor((n, 3, 5), "float32") = gv_8[0]
#|         return gv_9
