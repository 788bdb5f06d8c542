# RUN: relaxc print %s --passes LambdaLift
# Captured values and symbols become parameters. A function that is only called needs no closure.
@R.function
def main(x: R.Tensor(("n",), "float32"), y: R.Tensor(("n",), "float32")):
    n = T.int64()

    @R.function
    def called(a: R.Tensor((n,), "float32")):
        return a + x

    @R.function
    def returned(a: R.Tensor((n,), "float32")):
        return called(a) * y

    return called(y), returned
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor(("n",), "float32"), y: R.Tensor(("n",), "float32")) -> R.Tuple(R.Tensor(("n",), "float32"), R.Callable((R.Tensor(("n",), "float32"),), R.Tensor(("n",), "float32"))):
#|         n = T.int64()
#|         cls = Module
#|         returned = R.match_cast(R.make_closure(cls.main_returned, (x, y, R.shape([n]))), R.Callable((R.Tensor((n,), "float32"),), R.Tensor((n,), "float32")))
#|         gv: R.Tensor((n,), "float32") = cls.main_called(y, x, R.shape([n]))
#|         return (gv, returned)
#|
#|     @R.function(private=True)
#|     def main_called(a: R.Tensor(("n",), "float32"), x: R.Tensor(("n",), "float32"), dims: R.Shape(["n"])) -> R.Tensor(("n",), "float32"):
#|         n = T.int64()
#|         gv: R.Tensor((n,), "float32") = R.add(a, x)
#|         return gv
#|
#|     @R.function(private=True)
#|     def main_returned(a: R.Tensor(("n",), "float32"), x: R.Tensor(("n",), "float32"), y: R.Tensor(("n",), "float32"), dims: R.Shape(["n"])) -> R.Tensor(("n",), "float32"):
#|         n = T.int64()
#|         cls = Module
#|         gv: R.Tensor((n,), "float32") = cls.main_called(a, x, R.shape([n]))
#|         gv_1: R.Tensor((n,), "float32") = R.multiply(gv, y)
#|         return gv_1
