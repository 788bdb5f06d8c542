# RUN: relaxc print %s --passes FoldConstant
# A call that would fail, or make a huge constant from a small one, is left for run time.
@R.function
def main(x: R.Tensor(("n", 2), "int32")):
    weights = R.permute_dims(R.const([[1, 2], [3, 4]])) * R.const(10)
    halves = R.split(R.const([1, 2, 3, 4]), 2)
    fails = R.divide(R.const(1), R.const(0))
    return R.matmul(x, weights) + halves[1], R.shape_of(x), fails, R.zeros((4096, 4096), "float32")
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor(("n", 2), "int32")) -> R.Tuple(R.Tensor(("n", 2), "int32"), R.Shape(["n", 2]), R.Tensor((), "int32"), R.Tensor((4096, 4096), "float32")):
#|         n = T.int64()
#|         fails: R.Tensor((), "int32") = R.divide(R.const(1, "int32"), R.const(0, "int32"))
#|         gv: R.Tensor((n, 2), "int32") = R.matmul(x, R.const([[10, 30], [20, 40]], "int32"))
#|         gv_1: R.Tensor((n, 2), "int32") = R.add(gv, R.const([3, 4], "int32"))
#|         gv_2 = R.shape([n, 2])
#|         gv_3: R.Tensor((4096, 4096), "float32") = R.zeros(R.shape([4096, 4096]), dtype="float32")
#|         return (gv_1, gv_2, fails, gv_3)
