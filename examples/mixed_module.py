"""PyTorch and compiled code in one module, calling each other on the same tensors. Needs `torch`."""

import torch

import relaxc
from relaxc.relax import BasePyModule
from relaxc.script import ir as I
from relaxc.script import relax as R
from relaxc.script import tir as T


@I.ir_module
class Classifier(BasePyModule):
    @T.prim_func
    def square(source: T.handle, target: T.handle):
        n = T.int64()
        X = T.match_buffer(source, (n, 16), "float32")
        Y = T.match_buffer(target, (n, 16), "float32")
        for i, j in T.grid(n, 16):
            Y[i, j] = X[i, j] * X[i, j]

    @R.function
    def head(x: R.Tensor(("n", 16), "float32"), w: R.Tensor((16, 3), "float32")):
        n = T.int64()
        hidden = R.call_py_func("activate", (R.matmul(x, w),), out_sinfo=R.Tensor((n, 3), "float32"))
        return R.nn.softmax(hidden)

    @I.pyfunc
    def activate(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.mish(x)

    @I.pyfunc
    def forward(self, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return self.head(self.call_tir(self.square, [x], R.Tensor(("n", 16), "float32")), w)


x, w = torch.randn(5, 16), torch.randn(16, 3)
actual = Classifier(device=relaxc.cpu()).forward(x, w)
torch.testing.assert_close(actual, torch.nn.functional.mish(x * x @ w).softmax(dim=-1))
print("The result agrees with PyTorch")
