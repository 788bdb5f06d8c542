# RUN: relaxc print %s --passes WidenHalfArithmetic
@I.ir_module
class Module:
    @R.function
    def chain(x: R.Tensor(("n", 8), "float16"), w: R.Tensor((8, 8), "float16")):
        with R.dataflow():
            product = R.matmul(x, w)
            turned = R.permute_dims(product)
            square = R.power(turned, R.const(2, "float16"))
            mean = R.mean(square, axis=[1])
            result = R.nn.relu(mean)
            R.output(result)
        return result

    @R.function
    def cached(x: R.Tensor(("n", 8), "float16"), past: R.Tensor((8, 8), "float16")):
        with R.dataflow():
            new = R.nn.softmax(x)
            present = R.concat((past, new))
            result = R.matmul(new, R.permute_dims(present))
            R.output(result, present)
        return (result, present)
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def cached(x: R.Tensor(("n", 8), "float16"), past: R.Tensor((8, 8), "float16")) -> R.Tuple(R.Tensor(("n", "n + 8"), "float16"), R.Tensor(("n + 8", 8), "float16")):
#|         n = T.int64()
#|         with R.dataflow():
#|             lv: R.Tensor((n, 8), "float32") = R.astype(x, dtype="float32")
#|             new: R.Tensor((n, 8), "float32") = R.nn.softmax(lv)
#|             new_1: R.Tensor((n, 8), "float16") = R.astype(new, dtype="float16")
#|             present: R.Tensor((n + 8, 8), "float16") = R.concat((past, new_1))
#|             lv_1: R.Tensor((8, n + 8), "float16") = R.permute_dims(present)
#|             result: R.Tensor((n, n + 8), "float32") = R.matmul(new, lv_1, out_dtype="float32")
#|             result_1: R.Tensor((n, n + 8), "float16") = R.astype(result, dtype="float16")
#|             R.output(present, result_1)
#|         return (result_1, present)
#|
#|     @R.function
#|     def chain(x: R.Tensor(("n", 8), "float16"), w: R.Tensor((8, 8), "float16")) -> R.Tensor((8,), "float16"):
#|         n = T.int64()
#|         with R.dataflow():
#|             lv: R.Tensor((n, 8), "float32") = R.astype(x, dtype="float32")
#|             product: R.Tensor((n, 8), "float32") = R.matmul(lv, w, out_dtype="float32")
#|             turned: R.Tensor((8, n), "float32") = R.permute_dims(product)
#|             square: R.Tensor((8, n), "float32") = R.power(turned, R.const(2.0, "float32"))
#|             mean: R.Tensor((8,), "float32") = R.mean(square, axis=[1])
#|             mean_1: R.Tensor((8,), "float16") = R.astype(mean, dtype="float16")
#|             result: R.Tensor((8,), "float16") = R.nn.relu(mean_1)
#|             R.output(result)
#|         return result
