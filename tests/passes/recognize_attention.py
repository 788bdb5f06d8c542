# RUN: relaxc print %s --passes RecognizeAttention,SimplifyDataMovement,CanonicalizeBindings
# The second stays, since its weights are wanted too.
@R.function
def main(x: R.Tensor(("b", "n", 2, 8), "float32"), mask: R.Tensor(("n", "n"), "float32")):
    q = R.permute_dims(x, [0, 2, 1, 3])
    k = R.permute_dims(x, [0, 2, 3, 1])
    mixed = R.matmul(R.nn.softmax(mask + R.matmul(q * R.const(0.5), k) / R.const(4.0)), q)
    weights = R.nn.softmax(R.matmul(q, k))
    return R.permute_dims(mixed, [0, 2, 1, 3]), R.matmul(weights, q), weights
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor(("b", "n", 2, 8), "float32"), mask: R.Tensor(("n", "n"), "float32")) -> R.Tuple(R.Tensor(("b", "n", 2, 8), "float32"), R.Tensor(("b", 2, "n", 8), "float32"), R.Tensor(("b", 2, "n", "n"), "float32")):
#|         b = T.int64()
#|         n = T.int64()
#|         q: R.Tensor((b, 2, n, 8), "float32") = R.permute_dims(x, axes=[0, 2, 1, 3])
#|         k: R.Tensor((b, 2, 8, n), "float32") = R.permute_dims(x, axes=[0, 2, 3, 1])
#|         gv: R.Tensor((1, 1, n, n), "float32") = R.reshape(mask, R.shape([1, 1, n, n]))
#|         gv_1: R.Tensor((b, n, 2, 8), "float32") = R.nn.attention(x, x, x, gv, scale=0.125)
#|         gv_2: R.Tensor((b, 2, n, n), "float32") = R.matmul(q, k)
#|         weights: R.Tensor((b, 2, n, n), "float32") = R.nn.softmax(gv_2)
#|         gv_3: R.Tensor((b, 2, n, 8), "float32") = R.matmul(weights, q)
#|         return (gv_1, gv_3, weights)
