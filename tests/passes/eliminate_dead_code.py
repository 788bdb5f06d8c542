# RUN: relaxc print %s --passes DeadCodeElimination
# Effects stay, and so does a cast whose symbol is used. Unused values and unreachable private functions go.
@I.ir_module
class Module:
    @R.function(private=True)
    def unused(x: R.Tensor((2,), "float32")):
        return x

    @R.function(pure=False)
    def main(x: R.Tensor(dtype="float32", ndim=1), y: R.Tensor((2,), "float32"), flag: R.Tensor((), "bool")):
        n, m = T.int64(), T.int64()
        defines = R.match_cast(x, R.Tensor((n,), "float32"))
        idle = R.match_cast(x, R.Tensor((m,), "float32"))
        dead = Module.unused(y)
        if flag:
            R.print(R.exp(y))
            either = y
        else:
            wasted = R.exp(y)
            either = y
        return R.shape([n])
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function(pure=False)
#|     def main(x: R.Tensor(dtype="float32", ndim=1), y: R.Tensor((2,), "float32"), flag: R.Tensor((), "bool")) -> R.Shape(ndim=1):
#|         n = T.int64()
#|         defines = R.match_cast(x, R.Tensor((n,), "float32"))
#|         if flag:
#|             gv: R.Tensor((2,), "float32") = R.exp(y)
#|             R.print(gv, format=R.str(""))
#|             either = y
#|         else:
#|             either = y
#|         return R.shape([n])
