"""Compiles a transformer block once, runs it at two shapes, and checks it against the reference evaluator."""

import time
import timeit
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import relaxc

BLOCK = Path(__file__).with_name("transformer_block.py")
WEIGHT_SHAPES = [(64, 64)] * 4 + [(64, 256), (256,), (256, 64), (64,), (64,)]


def random_tensor(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.float32]:
    return rng.uniform(-0.25, 0.25, shape).astype(np.float32)


def main() -> None:
    rng = np.random.default_rng(0)
    weights = [random_tensor(rng, shape) for shape in WEIGHT_SHAPES]

    start = time.perf_counter()
    block = relaxc.compile(BLOCK)
    print(f"compiled {BLOCK.name} in {time.perf_counter() - start:.2f} s, to run on {block.threads} threads")

    reference = relaxc.evaluate(BLOCK)
    for batch, seq in [(1, 7), (3, 20)]:
        args = [random_tensor(rng, (batch, seq, 64)), *weights]
        start = time.perf_counter()
        expected = reference(*args).numpy()
        evaluated = time.perf_counter() - start

        actual = block(*args).numpy()
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)
        compiled = min(timeit.repeat(lambda args=args: block(*args), number=1, repeat=200))
        print(
            f"batch {batch}, length {seq:2}: {compiled * 1e6:4.0f} µs compiled, {evaluated:.2f} s in the evaluator,"
            f" largest difference {np.abs(actual - expected).max():.1e}"
        )


if __name__ == "__main__":
    main()
