# RUN: relaxc print %s --passes InlinePrivateFunctions
# An argument that may not suit its parameter is still checked. A recursive function stays.
@I.ir_module
class Module:
    @R.function(private=True)
    def flatten(a: R.Tensor(("r", 2), "float32")):
        r = T.int64()
        return R.reshape(a, (r * 2,))

    @R.function(private=True)
    def forever(a: R.Tensor((), "bool")) -> R.Tensor((), "bool"):
        return Module.forever(a)

    @R.function
    def main(x: R.Tensor((3, 2), "float32"), y: R.Tensor(("n", "m"), "float32"), flag: R.Tensor((), "bool")):
        return Module.flatten(x), Module.flatten(y), Module.forever(flag)
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function(private=True)
#|     def forever(a: R.Tensor((), "bool")) -> R.Tensor((), "bool"):
#|         cls = Module
#|         gv: R.Tensor((), "bool") = cls.forever(a)
#|         return gv
#|
#|     @R.function
#|     def main(x: R.Tensor((3, 2), "float32"), y: R.Tensor(("n", "m"), "float32"), flag: R.Tensor((), "bool")) -> R.Tuple(R.Tensor((6,), "float32"), R.Tensor(("n * 2",), "float32"), R.Tensor((), "bool")):
#|         n = T.int64()
#|         cls = Module
#|         gv: R.Tensor((6,), "float32") = R.reshape(x, R.shape([6]))
#|         gv_1: R.Tensor((6,), "float32") = gv
#|         args = R.match_cast(R.tuple(y), R.Tuple(R.Tensor((n, 2), "float32")))
#|         a: R.Tensor((n, 2), "float32") = args[0]
#|         gv_2: R.Tensor((n * 2,), "float32") = R.reshape(a, R.shape([n * 2]))
#|         gv_3: R.Tensor((n * 2,), "float32") = gv_2
#|         gv_4: R.Tensor((), "bool") = cls.forever(flag)
#|         return (gv_1, gv_3, gv_4)
