# RUN: relaxc print %s --passes EliminateCommonSubexpr
# Pure calls are shared where the first is visible. Effects, allocations and what a callee may overwrite are not.
@R.function(pure=False)
def main(x: R.Tensor((2,), "float32"), flag: R.Tensor((), "bool")):
    a = R.add(R.exp(x), R.exp(x))
    R.print(a)
    R.print(a)
    if flag:
        b = R.add(R.exp(x), R.abs(x))
    else:
        b = R.abs(x)
    kept = R.tanh(x)
    lent = R.tanh(x)
    R.call_packed("overwrite", lent, sinfo_args=R.Tuple())
    return b, R.abs(x), kept, R.builtin.alloc_tensor((2,), "int8", 0), R.builtin.alloc_tensor((2,), "int8", 0)
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function(pure=False)
#|     def main(x: R.Tensor((2,), "float32"), flag: R.Tensor((), "bool")) -> R.Tuple(R.Tensor((2,), "float32"), R.Tensor((2,), "float32"), R.Tensor((2,), "float32"), R.Tensor((2,), "int8"), R.Tensor((2,), "int8")):
#|         gv: R.Tensor((2,), "float32") = R.exp(x)
#|         a: R.Tensor((2,), "float32") = R.add(gv, gv)
#|         R.print(a, format=R.str(""))
#|         R.print(a, format=R.str(""))
#|         if flag:
#|             gv_1: R.Tensor((2,), "float32") = R.abs(x)
#|             b: R.Tensor((2,), "float32") = R.add(gv, gv_1)
#|         else:
#|             b: R.Tensor((2,), "float32") = R.abs(x)
#|         kept: R.Tensor((2,), "float32") = R.tanh(x)
#|         lent: R.Tensor((2,), "float32") = R.tanh(x)
#|         R.call_packed("overwrite", lent, sinfo_args=R.Tuple)
#|         gv_2: R.Tensor((2,), "float32") = R.abs(x)
#|         gv_3: R.Tensor((2,), "int8") = R.builtin.alloc_tensor(R.shape([2]), R.dtype("int8"), R.prim_value(0), R.str("global"))
#|         gv_4: R.Tensor((2,), "int8") = R.builtin.alloc_tensor(R.shape([2]), R.dtype("int8"), R.prim_value(0), R.str("global"))
#|         return (b, gv_2, kept, gv_3, gv_4)
