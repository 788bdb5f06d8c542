# What type rules keep when a shape, a rank or a dtype is unknown.
# RUN: relaxc print %s
@I.ir_module
class Module:
    @R.function
    def main(
        x: R.Tensor(("n", 6), "float32"),
        ranked: R.Tensor(dtype="float32", ndim=2),
        unranked: R.Tensor(dtype="float32"),
        untyped: R.Tensor(("n", 6)),
        shape: R.Shape(ndim=3),
    ):
        y = R.add(x, ranked)
        y = R.add(x, unranked)
        y = R.add(x, untyped)
        y = R.less(x, untyped)
        y = R.matmul(ranked, R.permute_dims(x))
        y = R.sum(unranked)
        y = R.sum(ranked, 0, True)
        y = R.reshape(x, shape)
        y = R.permute_dims(unranked, [1, 0, 2])
        y = R.concat((x, unranked))
        y = R.split(ranked, [2])
        y = R.nn.conv2d(unranked, unranked)
        y = R.topk(ranked, 2)
        y = R.shape_of(ranked)
        return y
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def main(x: R.Tensor(("n", 6), "float32"), ranked: R.Tensor(dtype="float32", ndim=2), unranked: R.Tensor(dtype="float32"), untyped: R.Tensor(("n", 6)), shape: R.Shape(ndim=3)) -> R.Shape(ndim=2):
#|         n = T.int64()
#|         y: R.Tensor(dtype="float32", ndim=2) = R.add(x, ranked)
#|         y_1: R.Tensor(dtype="float32") = R.add(x, unranked)
#|         y_2: R.Tensor((n, 6)) = R.add(x, untyped)
#|         y_3: R.Tensor((n, 6), "bool") = R.less(x, untyped)
#|         gv: R.Tensor((6, n), "float32") = R.permute_dims(x)
#|         y_4: R.Tensor(dtype="float32", ndim=2) = R.matmul(ranked, gv)
#|         y_5: R.Tensor((), "float32") = R.sum(unranked)
#|         y_6: R.Tensor(dtype="float32", ndim=2) = R.sum(ranked, axis=[0], keepdims=True)
#|         y_7: R.Tensor(shape, "float32") = R.reshape(x, shape)
#|         y_8: R.Tensor(dtype="float32", ndim=3) = R.permute_dims(unranked, axes=[1, 0, 2])
#|         y_9: R.Tensor(dtype="float32", ndim=2) = R.concat((x, unranked))
#|         y_10: R.Tuple(R.Tensor(dtype="float32", ndim=2), R.Tensor(dtype="float32", ndim=2)) = R.split(ranked, indices_or_sections=[2])
#|         y_11: R.Tensor(dtype="float32", ndim=4) = R.nn.conv2d(unranked, unranked, padding=[0, 0, 0, 0], out_layout="NCHW")
#|         y_12: R.Tuple(R.Tensor(dtype="float32", ndim=2), R.Tensor(dtype="int32", ndim=2)) = R.topk(ranked, k=2)
#|         y_13: R.Shape(ndim=2) = R.shape_of(ranked)
#|         return y_13
