# Type rules over symbolic extents, and the canonical forms of calls.
# RUN: relaxc print %s
@I.ir_module
class Module:
    @R.function
    def tensors(
        x: R.Tensor(("n", 6), "float32"),
        v: R.Tensor(("m",), "float32"),
        i: R.Tensor((2,), "int64"),
    ):
        n = T.int64()
        y = R.add(x, v)
        y = R.reshape(x, (-1, 2))
        y = R.reshape(x, (0, 2, -1))
        y = R.concat((x, x))
        y = R.split(x, 2)
        y = R.strided_slice(x, [0], [1], [5], [2], assume_inbound=True)
        y = R.strided_slice(x, [0], [0], [4])
        y = R.take(x, i, 1)
        y = R.squeeze(x)
        y = R.linear(x, x)
        y = R.einsum((x, v), "ij,k->kj")
        y = R.arange(n)
        y = R.eye(n)
        y = R.unique(x, return_counts=True)
        y = R.layout_transform(x, lambda a, b: (a // 4, b, a % 4))
        y = R.memory.view(x, dtype="int32")
        y = R.add(R.prim_value(n), R.prim_value(1))
        return y

    @R.function
    def images(
        x: R.Tensor(("n", 2, "h", 8, 4), "float32"),
        w: R.Tensor((16, 8, 3, 3), "float32"),
    ):
        y = R.nn.conv2d(x, w, strides=2, padding=1, data_layout="NCHW4c")
        y = R.nn.max_pool2d(x, 3, layout="NCHW4c", out_layout="NHWC")
        y = R.image.resize2d(x, 5, layout="NCHW4c")
        return y
#| # TVMScript dialect: classic
#| @I.ir_module
#| class Module:
#|     @R.function
#|     def images(x: R.Tensor(("n", 2, "h", 8, 4), "float32"), w: R.Tensor((16, 8, 3, 3), "float32")) -> R.Tensor(("n", 2, 5, 5, 4), "float32"):
#|         n = T.int64()
#|         h = T.int64()
#|         y: R.Tensor((n, 4, (h + 1) // 2, 4, 4), "float32") = R.nn.conv2d(x, w, strides=[2, 2], padding=[1, 1, 1, 1], data_layout="NCHW4c", out_layout="NCHW4c")
#|         y_1: R.Tensor((n, h - 2, 6, 8), "float32") = R.nn.max_pool2d(x, pool_size=[3, 3], padding=[0, 0, 0, 0], layout="NCHW4c", out_layout="NHWC")
#|         y_2: R.Tensor((n, 2, 5, 5, 4), "float32") = R.image.resize2d(x, R.shape([5, 5]), roi=[0.0, 0.0, 0.0, 0.0], layout="NCHW4c")
#|         return y_2
#|
#|     @R.function
#|     def tensors(x: R.Tensor(("n", 6), "float32"), v: R.Tensor(("m",), "float32"), i: R.Tensor((2,), "int64")) -> R.Prim("int64", value="n + 1"):
#|         n = T.int64()
#|         m = T.int64()
#|         y: R.Tensor(dtype="float32", ndim=2) = R.add(x, v)
#|         y_1: R.Tensor((n * 3, 2), "float32") = R.reshape(x, R.shape([n * 3, 2]))
#|         y_2: R.Tensor((n, 2, 3), "float32") = R.reshape(x, R.shape([n, 2, 3]))
#|         y_3: R.Tensor((n * 2, 6), "float32") = R.concat((x, x))
#|         y_4: R.Tuple(R.Tensor(((n + 1) // 2, 6), "float32"), R.Tensor((n - (n + 1) // 2, 6), "float32")) = R.split(x, indices_or_sections=2)
#|         y_5: R.Tensor((2, 6), "float32") = R.strided_slice(x, (R.prim_value(0),), (R.prim_value(1),), (R.prim_value(5),), (R.prim_value(2),), assume_inbound=True)
#|         y_6: R.Tensor((T.min(n, 4), 6), "float32") = R.strided_slice(x, (R.prim_value(0),), (R.prim_value(0),), (R.prim_value(4),))
#|         y_7: R.Tensor((n, 2), "float32") = R.take(x, i, axis=1)
#|         y_8: R.Tensor(dtype="float32") = R.squeeze(x)
#|         gv: R.Tensor((6, n), "float32") = R.permute_dims(x)
#|         y_9: R.Tensor((n, n), "float32") = R.matmul(x, gv)
#|         y_10: R.Tensor((m, 6), "float32") = R.einsum((x, v), subscripts="ij,k->kj")
#|         y_11: R.Tensor((n,), "int64") = R.arange(R.prim_value(0), R.prim_value(n), R.prim_value(1), dtype="int64")
#|         y_12: R.Tensor((n, n), "float32") = R.eye(R.prim_value(n), R.prim_value(n), R.prim_value(0))
#|         y_13: R.Tuple(R.Tensor(dtype="float32", ndim=1), R.Tensor(dtype="int64", ndim=1)) = R.unique(x, R.prim_value(T.bool(True)), R.prim_value(T.bool(False)), R.prim_value(T.bool(False)), R.prim_value(T.bool(True)))
#|         y_14: R.Tensor(((n + 3) // 4, 6, 4), "float32") = R.layout_transform(x, index_map=T.index_map(lambda a, b: (a // 4, b, a % 4)))
#|         y_15: R.Tensor((n, 6), "int32") = R.memory.view(x, R.tuple(), R.dtype("int32"), R.tuple())
#|         y_16 = R.prim_value(n + 1)
#|         return y_16
