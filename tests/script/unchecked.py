# With the checker off, an ill-formed program can still be written down and printed.
# RUN: relaxc print %s
@R.function(check_well_formed=False)
def main(x: R.Tensor((4,), "float32")):
    n = T.int64()
    y: R.Tensor((n,), "int32") = R.add(x, R.const(1))
    R.print(y)
    return x
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor((4,), "float32")) -> R.Tensor((4,), "float32"):
#|         n = T.int64()
#|         y: R.Tensor((n,), "int32") = R.add(x, R.const(1, "int32"))
#|         R.print(y, format=R.str(""))
#|         return x
