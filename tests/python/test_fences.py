"""Kernels touch nothing outside their tensors, in the lanes that a mask leaves out."""

import signal

import pytest
from support import TARGETS, require_target, run_python

LOOKUPS = """
import sys
import numpy as np
import relaxc
from fences import SIDES, fenced, fences

for dtype in ["int32", "int64"]:
    for count in [1, 2, 3, 4, 5, 7, 11, 195]:
        module = relaxc.script.from_source(f'''
@R.function
def main(x: R.Tensor(("n",), "float32"), i: R.Tensor(({count},), "{dtype}")):
    return R.take(x, i, axis=0)
''')
        take = relaxc.compile(module, target=sys.argv[1])
        x, indices = np.float32([5, 6, 7]), (np.arange(count) % 5 - 2).astype(dtype)
        for side in SIDES:
            with fences(side):
                assert take(fenced(x, side), fenced(indices, side)).numpy().tolist() == x[indices].tolist()
"""

STRAY = """
import sys
import numpy as np
import relaxc
from fences import Fence, fences

module = relaxc.script.from_source(f'''
@I.ir_module
class Module:
    @T.prim_func
    def stray(y: T.Buffer((3,), "float32")):
        T.func_attr({{"relaxc.in_bounds": True}})
        y[{sys.argv[2]}] = 1.0

    @R.function
    def main():
        return R.call_tir(Module.stray, (), R.Tensor((3,), "float32"))
''')
with fences(Fence[sys.argv[1]]):
    relaxc.compile(module)()
"""


@pytest.mark.parametrize("target", TARGETS)
def test_a_lookup_reads_only_its_indices(target, request):
    require_target(target)
    result = run_python("-c", LOOKUPS, target, cwd=request.path.parent)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("side", "index"), [("AFTER", 3), ("BEFORE", -1)])
def test_a_fence_stops_a_kernel_that_strays(side, index, request):
    result = run_python("-c", STRAY, side, index, cwd=request.path.parent)
    assert result.returncode == -signal.SIGSEGV or "AddressSanitizer: SEGV" in result.stderr, result.stderr
