"""One layer of a network, for any number of rows. docs/tour.md follows it through the compiler."""

from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Dense:
    @R.function
    def main(x: R.Tensor(("n", 256), "float32"), w: R.Tensor((256, 64), "float32"), b: R.Tensor((64,), "float32")):
        y = R.matmul(x, w)
        z = R.add(y, b)
        return R.nn.relu(z)
