# RUN: relaxc print %s
@I.ir_module
class Module:
    log = R.ExternFunc("my.log")

    @R.function(pure=False)
    def main(x: R.Tensor(("n", 4), "float32"), flag: R.Tensor((), "bool"), k: R.Prim(value="k"), any: R.Object):
        n, m = T.int64(), T.int64()
        twice = n * 2
        y = R.match_cast(any, R.Tensor((m, twice), "float32"))
        a, b = R.split(x + x * x, 2, axis=1)
        pair = (a, 3, 2.5, "text")
        three = 3
        applied = R.invoke_closure(any, R.concat(R.split(x, 2, axis=1)))
        _ = Module.log(pair[0], three)
        _ = R.call_packed("my.packed", x, R.dtype("int8"), sinfo_args=R.Tensor(ndim=2), hint=1)

        @R.function
        def countdown(z: R.Tensor((n, 4), "float32")) -> R.Tensor((n, 4), "float32"):
            if flag:
                r = countdown(z - x)
            else:
                r = z
            return r

        if flag:
            x = countdown(x)
        elif flag:
            x = Module.later(x)
        else:
            with R.dataflow():
                x = -x
                x = R.reshape(x, (n, -1))
                R.output(x)
        return x, y, b

    @R.function(private=True)
    def later(x: R.Tensor(("n", 4), "float32")) -> R.Tensor(("n", 4), "float32"):
        with R.dataflow():
            y = R.add(x, R.const([1, 2, 3.5, float("inf")], "float32"))
            return R.multiply(y, y)
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     log = R.ExternFunc("my.log")
#|
#|     @R.function(private=True)
#|     def later(x: R.Tensor(("n", 4), "float32")) -> R.Tensor(("n", 4), "float32"):
#|         n = T.int64()
#|         with R.dataflow():
#|             y: R.Tensor((n, 4), "float32") = R.add(x, R.const([1.0, 2.0, 3.5, float("inf")], "float32"))
#|             R.output(y)
#|         gv: R.Tensor((n, 4), "float32") = R.multiply(y, y)
#|         return gv
#|
#|     @R.function(pure=False)
#|     def main(x: R.Tensor(("n", 4), "float32"), flag: R.Tensor((), "bool"), k: R.Prim("int64", value="k_1"), any: R.Object) -> R.Tuple(R.Tensor(("n", 4), "float32"), R.Tensor(dtype="float32", ndim=2), R.Tensor(("n", 2), "float32")):
#|         n = T.int64()
#|         m = T.int64()
#|         cls = Module
#|         y = R.match_cast(any, R.Tensor((m, n * 2), "float32"))
#|         gv: R.Tensor((n, 4), "float32") = R.multiply(x, x)
#|         gv_1: R.Tensor((n, 4), "float32") = R.add(x, gv)
#|         gv_2: R.Tuple(R.Tensor((n, 2), "float32"), R.Tensor((n, 2), "float32")) = R.split(gv_1, indices_or_sections=2, axis=1)
#|         a: R.Tensor((n, 2), "float32") = gv_2[0]
#|         b: R.Tensor((n, 2), "float32") = gv_2[1]
#|         pair = (a, R.prim_value(3), R.prim_value(T.float64(2.5)), R.str("text"))
#|         three: R.Tensor((), "int32") = R.const(3, "int32")
#|         gv_3: R.Tuple(R.Tensor((n, 2), "float32"), R.Tensor((n, 2), "float32")) = R.split(x, indices_or_sections=2, axis=1)
#|         gv_4: R.Tensor((n * 2, 2), "float32") = R.concat(gv_3)
#|         applied: R.Object = R.invoke_closure(any, (gv_4,))
#|         gv_5: R.Tensor((n, 2), "float32") = pair[0]
#|         v: R.Object = cls.log(gv_5, three)
#|         v_1: R.Tensor(ndim=2) = R.call_packed("my.packed", x, R.dtype("int8"), sinfo_args=R.Tensor(ndim=2), hint=1)
#|         @R.function
#|         def countdown(z: R.Tensor((n, 4), "float32")) -> R.Tensor((n, 4), "float32"):
#|             if flag:
#|                 gv_6: R.Tensor((n, 4), "float32") = R.subtract(z, x)
#|                 r: R.Tensor((n, 4), "float32") = countdown(gv_6)
#|             else:
#|                 r = z
#|             return r
#|         if flag:
#|             x_1: R.Tensor((n, 4), "float32") = countdown(x)
#|         else:
#|             if flag:
#|                 x_1: R.Tensor((n, 4), "float32") = cls.later(x)
#|             else:
#|                 with R.dataflow():
#|                     x_2: R.Tensor((n, 4), "float32") = R.negative(x)
#|                     x_3: R.Tensor((n, 4), "float32") = R.reshape(x_2, R.shape([n, 4]))
#|                     R.output(x_3)
#|                 x_1 = x_3
#|         return (x_1, y, b)
