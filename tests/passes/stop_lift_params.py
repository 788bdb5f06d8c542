# The transpose moves. What uses it through `stop_lift_params` stays.
# RUN: relaxc print %s --passes LiftTransformParams
@R.function
def main(x: R.Tensor((3, 2), "float32"), w: R.Tensor((2, 3), "float32")):
    R.func_attr({"num_input": 1})
    with R.dataflow():
        y = x + R.exp(R.builtin.stop_lift_params(R.permute_dims(w)))
        R.output(y)
    return y
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor((3, 2), "float32"), lv: R.Tensor((3, 2), "float32")) -> R.Tensor((3, 2), "float32"):
#|         R.func_attr({"num_input": 1})
#|         with R.dataflow():
#|             lv_1: R.Tensor((3, 2), "float32") = R.exp(lv)
#|             y: R.Tensor((3, 2), "float32") = R.add(x, lv_1)
#|             R.output(y)
#|         return y
#|
#|     @R.function
#|     def main_transform_params(params: R.Tuple(R.Tensor((2, 3), "float32"))) -> R.Tuple(R.Tensor((3, 2), "float32")):
#|         R.func_attr({"num_input": 0})
#|         with R.dataflow():
#|             w: R.Tensor((2, 3), "float32") = params[0]
#|             lv: R.Tensor((3, 2), "float32") = R.permute_dims(w)
#|             output = (lv,)
#|             R.output(output)
#|         return output
