# RUN: relaxc print %s --passes BundleModelParams
@R.function
def main(x: R.Tensor(("n", 4), "float32"), w: R.Tensor((4, "k"), "float32"), b: R.Tensor(("k",), "float32")):
    R.func_attr({"num_input": 1})
    return R.matmul(x, w) + b
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor(("n", 4), "float32"), model_params: R.Tuple(R.Tensor((4, "k"), "float32"), R.Tensor(("k",), "float32"))) -> R.Tensor(("n", "k"), "float32"):
#|         n = T.int64()
#|         k = T.int64()
#|         R.func_attr({"num_input": 1})
#|         w: R.Tensor((4, k), "float32") = model_params[0]
#|         b: R.Tensor((k,), "float32") = model_params[1]
#|         gv: R.Tensor((n, k), "float32") = R.matmul(x, w)
#|         gv_1: R.Tensor((n, k), "float32") = R.add(gv, b)
#|         return gv_1
