"""Times a matrix product written as three plain loops beside `R.matmul`, on the same run-time operands."""

import statistics
import timeit
from functools import partial

import numpy as np

import relaxc

PROGRAM = """
@I.ir_module
class Products:
    @T.prim_func(private=True)
    def three_loops(a: T.handle, B: T.Buffer((512, 384), "float32"), c: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n, 512), "float32")
        C = T.match_buffer(c, (n, 384), "float32")
        for i in range(n):
            for j in range(384):
                C[i, j] = 0.0
                for k in range(512):
                    C[i, j] += A[i, k] * B[k, j]

    @R.function
    def by_hand(a: R.Tensor(("n", 512), "float32"), b: R.Tensor((512, 384), "float32")):
        n = T.int64()
        return R.call_tir(Products.three_loops, (a, b), out_sinfo=R.Tensor((n, 384), "float32"))

    @R.function
    def by_operator(a: R.Tensor(("n", 512), "float32"), b: R.Tensor((512, 384), "float32")):
        return R.matmul(a, b)
"""


def main() -> None:
    executable = relaxc.compile(relaxc.script.from_source(PROGRAM), threads=2)
    rng = np.random.default_rng(0)
    b = rng.standard_normal((512, 384), np.float32)
    print("A (rows x 512) by (512 x 384) product, 2 threads")
    print(f"{'rows':>5} {'three loops':>12} {'R.matmul':>10} {'ratio':>6}")
    for rows in [7, 128, 1000]:
        a = rng.standard_normal((rows, 512), np.float32)
        calls = [partial(executable[name], a, b) for name in ["by_hand", "by_operator"]]
        for call in calls:
            np.testing.assert_allclose(call().numpy(), a.astype(np.float64) @ b, rtol=1e-4, atol=1e-3)
        turns = [[timeit.timeit(call, number=10) / 10 for call in calls] for _ in range(21)]
        by_hand, by_operator = (statistics.median(times) for times in zip(*turns, strict=True))
        print(f"{rows:5} {by_hand * 1e6:9.0f} µs {by_operator * 1e6:7.0f} µs {by_hand / by_operator:6.2f}")


if __name__ == "__main__":
    main()
