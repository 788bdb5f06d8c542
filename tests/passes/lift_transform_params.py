# RUN: relaxc print %s --passes LiftTransformParams
@R.function
def main(x: R.Tensor(("n", 4), "float32"), w: R.Tensor(("k", 4), "float32"), b: R.Tensor(("k",), "float32")):
    R.func_attr({"num_input": 1})
    with R.dataflow():
        transposed = R.permute_dims(w * R.const(2.0))
        y = R.matmul(x, transposed) + b
        R.output(y)
    return y
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor(("n", 4), "float32"), b: R.Tensor(("k",), "float32"), transposed: R.Tensor((4, "k"), "float32")) -> R.Tensor(("n", "k"), "float32"):
#|         n = T.int64()
#|         k = T.int64()
#|         R.func_attr({"num_input": 1})
#|         with R.dataflow():
#|             lv: R.Tensor((n, k), "float32") = R.matmul(x, transposed)
#|             y: R.Tensor((n, k), "float32") = R.add(lv, b)
#|             R.output(y)
#|         return y
#|
#|     @R.function
#|     def main_transform_params(params: R.Tuple(R.Tensor(("k", 4), "float32"), R.Tensor(("k",), "float32"))) -> R.Tuple(R.Tensor(("k",), "float32"), R.Tensor((4, "k"), "float32")):
#|         k = T.int64()
#|         R.func_attr({"num_input": 0})
#|         with R.dataflow():
#|             w: R.Tensor((k, 4), "float32") = params[0]
#|             b: R.Tensor((k,), "float32") = params[1]
#|             lv: R.Tensor((k, 4), "float32") = R.multiply(w, R.const(2.0, "float32"))
#|             transposed: R.Tensor((4, k), "float32") = R.permute_dims(lv)
#|             output = (b, transposed)
#|             R.output(output)
#|         return output
