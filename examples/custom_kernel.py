"""A model with a kernel of its own: squared distances, written as plain loops and scheduled like any operator."""

import numpy as np

import relaxc
from relaxc.script import ir as I
from relaxc.script import relax as R
from relaxc.script import tir as T

FEATURES = 32
CENTRES = np.random.default_rng(0).standard_normal((10, FEATURES), np.float32)


@I.ir_module
class NearestCentre:
    @T.prim_func(private=True)
    def distances(points: T.handle, centres: T.Buffer(CENTRES.shape, "float32"), result: T.handle):
        n = T.int64()
        P = T.match_buffer(points, (n, FEATURES), "float32")
        D = T.match_buffer(result, (n, 10), "float32")
        for i, j, k in T.grid(n, 10, FEATURES):
            with T.block("distance"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                with T.init():
                    D[vi, vj] = 0.0
                D[vi, vj] += (P[vi, vk] - centres[vj, vk]) * (P[vi, vk] - centres[vj, vk])

    @R.function
    def main(points: R.Tensor(("n", FEATURES), "float32")):
        n = T.int64()
        squared = R.call_tir(NearestCentre.distances, (points, R.const(CENTRES)), R.Tensor((n, 10), "float32"))
        return R.argmin(squared, axis=1)


nearest = relaxc.compile(NearestCentre)
for count in [1, 500]:
    points = np.random.default_rng(count).standard_normal((count, FEATURES), np.float32)
    expected = ((points[:, None] - CENTRES) ** 2).sum(axis=2).argmin(axis=1)
    np.testing.assert_array_equal(nearest(points).numpy(), expected)
    print(f"n = {count}: agrees with NumPy")
