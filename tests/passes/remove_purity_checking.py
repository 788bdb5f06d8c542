# RUN: relaxc print %s --passes ToNonDataflow,RemovePurityChecking
@R.function
def main(x: R.Tensor((2,), "float32")):
    with R.dataflow():
        y = R.exp(R.call_pure_packed("f", x, sinfo_args=R.Tensor((2,), "float32")))
        R.output(y)
    return y
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor((2,), "float32")) -> R.Tensor((2,), "float32"):
#|         R.func_attr({"relax.force_pure": True})
#|         lv: R.Tensor((2,), "float32") = R.call_packed("f", x, sinfo_args=R.Tensor((2,), "float32"))
#|         y: R.Tensor((2,), "float32") = R.exp(lv)
#|         return y
