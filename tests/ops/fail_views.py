# Views that cannot fit, although the types do not tell their size in bytes.
# RUN: relaxc check %s
@R.function
def main(
    x: R.Tensor((6,)),
    rows: R.Tensor(("n",)),
    bytes_: R.Tensor(dtype="uint8"),
    floats: R.Tensor((6,), "float32"),
    anything: R.Tensor,
):
    n = T.int64()
    y = R.memory.view(x, R.shape([7]))
    #| 9: error[index-out-of-range]: a view of 7 elements at offset 0 does not fit in 6 elements
    y = R.memory.view(x, R.shape([6]), relative_byte_offset=1)
    #| 9: error[index-out-of-range]: a view of 6 elements at offset 1 does not fit in 6 elements
    y = R.memory.view(rows, R.shape([n + 1]))
    #| 9: error[index-out-of-range]: a view of n + 1 elements at offset 0 does not fit in n elements
    y = R.memory.view(bytes_, dtype="float32")
    #| 9: error[index-out-of-range]: a view of uint8 as float32 needs a shape with fewer elements
    y = R.memory.view(anything, relative_byte_offset=4)
    #| 9: error[index-out-of-range]: a view of all the elements does not fit at the offset 4
    y = R.memory.view(anything, R.shape([2]), relative_byte_offset=-4)
    #| 9: error[index-out-of-range]: a view cannot start at the offset -4
    y = R.memory.view(floats, R.prim_value(6))
    #| 9: error[type-mismatch]: memory.view needs a shape as `shape`, but `6` is R.Prim("int64", value=6)
    y = R.memory.view(floats, dtype="void")
    #| 9: error[invalid-argument]: a view cannot have the dtype void
    #| help: leave it out to keep the dtype

    # These may fit.
    y = R.memory.view(x, R.shape([2, 3]))
    y = R.memory.view(x, R.shape([5]), relative_byte_offset=1)
    y = R.memory.view(x, R.shape([7]), "uint8")
    y = R.memory.view(rows, R.shape([7]))
    y = R.memory.view(bytes_, dtype="int8")
    y = R.memory.view(anything, relative_byte_offset=0)
    return y
