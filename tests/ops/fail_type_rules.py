# Calls that a type rule rejects.
# RUN: relaxc check %s
@I.ir_module
class Module:
    @R.function
    def tensors(
        x: R.Tensor(("n", 6), "float32"),
        i: R.Tensor((2,), "int64"),
        ranked: R.Tensor(dtype="float32", ndim=2),
        w: R.Tensor((2, 3), "float32"),
    ):
        y = R.add(x, i)
        #| 13: error[dtype-mismatch]: add needs operands of one dtype, but `x` is float32 and `i` is int64
        #| help: convert one with `R.astype`
        y = R.add(x, w)
        #| 13: error[shape-mismatch]: add cannot broadcast extents 6 and 3 at axis -1
        y = R.sqrt(i)
        #| 13: error[dtype-mismatch]: sqrt needs a float tensor as `x`, but `i` is R.Tensor((2,), "int64")
        #| line -6, 9: note: `i` is defined here
        y = R.exp(R.shape([2]))
        #| 13: error[type-mismatch]: exp needs a tensor as `x`, but the shape (2,) is R.Shape([2])
        y = R.where(x, x, x)
        #| 13: error[dtype-mismatch]: where needs a bool tensor as `condition`, but `x` is R.Tensor((n, 6), "float32")
        #| line -9, 9: note: `x` is defined here
        y = R.sum(x, 2)
        #| 13: error[invalid-axis]: sum is given axis 2, which is out of range for rank 2
        y = R.sum(x, [1, -1])
        #| 13: error[invalid-axis]: sum is given axis 1 twice
        y = R.argmax(R.zeros((0,), "float32"))
        #| 13: error[shape-mismatch]: argmax has no element to choose, as an axis is empty
        y = R.reshape(w, (4, 2))
        #| 13: error[shape-mismatch]: reshape is given 6 elements, but a shape that holds 8
        y = R.reshape(w, (-1, -1))
        #| 13: error[invalid-argument]: reshape can work out only one extent, but is given -1 twice
        y = R.reshape(w, (-2, -3))
        #| 13: error[invalid-argument]: reshape is given the negative extent -2
        y = R.reshape(ranked, (-1,))
        #| 13: error[unknown-shape]: reshape needs a tensor of known shape as `x`, but `ranked` is R.Tensor(dtype="float32", ndim=2)
        #| line -14, 9: note: `ranked` is defined here
        #| help: an extent of -1 is worked out from the others; name them with `R.match_cast`
        y = R.permute_dims(x, [0, 1, 2])
        #| 13: error[rank-mismatch]: permute_dims needs a tensor of rank 3 as `x`, but `x` is R.Tensor((n, 6), "float32")
        #| line -17, 9: note: `x` is defined here
        y = R.broadcast_to(w, (2, 4))
        #| 13: error[shape-mismatch]: broadcast_to cannot broadcast extent 3 to 4 at axis -1
        y = R.concat((x, w))
        #| 13: error[shape-mismatch]: concat is given extents 6 and 3 at axis 1, which must be equal
        y = R.concat((x, R.flatten(w)))
        #| 13: error[rank-mismatch]: concat needs tensors of one rank, but is given ranks 1 and 2
        y = R.split(x, 0)
        #| 13: error[invalid-argument]: split needs 1 to 65536 sections or a list of constant indices, but is given 0
        y = R.strided_slice(x, [0], [0], [1], [0])
        #| 13: error[invalid-argument]: strided_slice is given a step of 0
        y = R.strided_slice(x, [0, 1], [0], [1, 1])
        #| 13: error[argument-count]: strided_slice needs 2 integers, one for each axis, as `begin`, but the tuple is R.Tuple(R.Prim("int64", value=0))
        y = R.strided_slice(w, [0], [0], [3], assume_inbound=True)
        #| 13: error[index-out-of-range]: strided_slice assumes that 0:3 lies within an axis of extent 2, but it does not
        y = R.take(x, w, 0)
        #| 13: error[dtype-mismatch]: take needs integers as `indices`, but `w` is R.Tensor((2, 3), "float32")
        #| line -22, 9: note: `w` is defined here
        y = R.take(x, i, 0, mode="slow")
        #| 13: error[invalid-argument]: `mode` of take must be one of "fast", "clip", "wrap", "nan", but is "slow"
        y = R.gather_nd(i, i)
        #| 13: error[rank-mismatch]: gather_nd is given rows of 2 indices, but can index only 1 of the axes of `i`
        y = R.scatter_elements(i, i, R.concat((i, i)))
        #| 13: error[shape-mismatch]: scatter_elements needs 2 updates along axis 0, but is given 4
        y = R.einsum((x, w), "ij,kj")
        #| 13: error[shape-mismatch]: einsum cannot broadcast extents 6 and 3 at axis -1
        y = R.einsum((x,), "ijk")
        #| 13: error[invalid-argument]: einsum cannot use the subscripts "ijk": `ijk` does not suit an operand of rank 2
        y = R.topk(w, 4)
        #| 13: error[shape-mismatch]: topk cannot take 4 elements from an axis of extent 3
        y = R.layout_transform(x, lambda a, b: (a * b,))
        #| 13: error[unsupported]: layout_transform cannot tell which values `a * b` takes
        #| help: an index map may add indices, and multiply or divide them by extents
        y = R.memory.view(w, (7,))
        #| 13: error[index-out-of-range]: a view of 28 bytes at offset 0 does not fit in 24 bytes
        y = R.nn.pad(x, [1, 1])
        #| 13: error[invalid-argument]: nn.pad needs two widths for each axis of `x`, but is given 2
        y = R.nn.layer_norm(x, w, w, -1)
        #| 13: error[rank-mismatch]: nn.layer_norm needs a tensor of rank 1 as `gamma`, but `w` is R.Tensor((2, 3), "float32")
        #| line -32, 9: note: `w` is defined here
        return y

    @R.function
    def images(
        x: R.Tensor(("n", 4, 8, 8), "float32"),
        w: R.Tensor((6, 3, 3, 3), "float32"),
    ):
        y = R.nn.conv2d(x, w)
        #| 13: error[shape-mismatch]: nn.conv2d is given data with 4 channels, but a weight for 3
        y = R.nn.conv2d(x, w, data_layout="NCWW")
        #| 13: error[invalid-argument]: `data_layout` of nn.conv2d must be a layout of the axes NCHW, but is "NCWW"
        y = R.nn.conv2d(x, w, strides=0)
        #| 13: error[invalid-argument]: each of `strides` of nn.conv2d must be from 1 to 2147483647, but it is (0,)
        y = R.nn.max_pool2d(x, padding=(1, 2, 3))
        #| 13: error[invalid-argument]: `padding` of nn.max_pool2d is (1, 2, 3), but there are 2 spatial axes
        y = R.nn.max_pool2d(x, 12)
        #| 13: error[shape-mismatch]: nn.max_pool2d cannot fit a window of extent 12 to an axis of extent 8
        y = R.nn.avg_pool2d(x, out_layout="NCHW3c")
        #| 13: error[shape-mismatch]: nn.avg_pool2d cannot split an extent of 4 by 3 for the layout NCHW3c
        y = R.nn.attention(x, w, w)
        #| 13: error[shape-mismatch]: nn.attention is given queries of width 8, but keys of width 3
        y = R.nn.attention(x, x, x, causal_mask="Upper")
        #| 13: error[invalid-argument]: `causal_mask` of nn.attention must be one of "TopLeft", "BottomRight", but is "Upper"
        y = R.image.resize2d(x, (2, 3, 4))
        #| 13: error[rank-mismatch]: image.resize2d needs 2 extents as `size`, but the shape (2, 3, 4) is R.Shape([2, 3, 4])
        return y
