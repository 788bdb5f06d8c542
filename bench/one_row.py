"""How much of the memory's bandwidth a product of one row reaches, with narrow weights that no cache holds."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from machine import measure_peak
from numpy.typing import NDArray

import relaxc

DEPTH = 2048
BYTES = 1 << 29
BLOCK = 32
IN_BYTES = f'R.dequantize(q[0], q[1], R.const(0, "int8"), block_size={BLOCK})'

Weights = dict[str, NDArray[Any]]


def codes(*shape: int) -> NDArray[np.uint8]:
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def halves() -> Weights:
    return {"w": np.ones((BYTES // DEPTH // 2, DEPTH), np.float16)}


def in_columns() -> Weights:
    return {"w": codes(BYTES // DEPTH, DEPTH).view(np.int8), "s": np.ones(BYTES // DEPTH, np.float32)}


def in_blocks(bits: int) -> Callable[[], Weights]:
    columns = BYTES * 8 // bits // DEPTH
    return lambda: {"w": codes(columns, DEPTH * bits // 8), "s": np.ones((columns, DEPTH // BLOCK), np.float16)}


BY_COLUMN = 'R.dequantize(w, s, R.const(0, "int8"), 0)'
EIGHT = f'R.dequantize(w, s, R.const(128, "uint8"), block_size={BLOCK})'
FOUR = f'R.dequantize(R.unpack_bits(w, 4), s, R.const(8, "uint8"), block_size={BLOCK})'
CASES: dict[str, tuple[Callable[[], Weights], str, str]] = {
    "float16": (halves, "x", 'R.astype(w, "float32")'),
    "int8, by float32": (in_columns, "x", BY_COLUMN),
    "int8, by int8": (in_columns, f"R.dequantize(r[0], r[1], r[2], block_size={DEPTH})", BY_COLUMN),
    "Blocks of 8 bits, by float32": (in_blocks(8), "x", EIGHT),
    "Blocks of 8 bits, by int8": (in_blocks(8), IN_BYTES, EIGHT),
    "Blocks of 4 bits, by float32": (in_blocks(4), "x", FOUR),
    "Blocks of 4 bits, by int8": (in_blocks(4), IN_BYTES, FOUR),
}


def module_of(weights: Weights, left: str, right: str) -> relaxc.IRModule:
    params = "".join(f', {name}: R.Tensor({array.shape}, "{array.dtype}")' for name, array in weights.items())
    module = relaxc.script.from_source(f"""
@R.function
def main(x: R.Tensor(("n", {DEPTH}), "float32"){params}):
    q = R.builtin.quantize_blocks(x, {BLOCK})
    r = R.builtin.quantize_rows(x)
    return R.linear({left}, {right})
""")
    return relaxc.relax.transform.BindParams("main", weights)(module)


def best_seconds(run: Callable[[], object]) -> float:
    """The best of as many attempts as the peak is."""
    times = []
    for _ in range(8):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="host")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    x = np.random.default_rng(0).standard_normal((1, DEPTH), np.float32)
    print("| Weights | GB/s | Share of the bandwidth |\n| --- | ---: | ---: |")
    for label, (make, left, right) in CASES.items():
        weights = make()
        gigabytes = sum(array.nbytes for array in weights.values()) / 1e9
        executable = relaxc.compile(module_of(weights, left, right), target=options.target, threads=options.threads)
        turns = [
            (gigabytes / best_seconds(lambda run=executable: run(x)), measure_peak(options.threads).gigabytes)  # type: ignore[misc]
            for _ in range(options.turns)
        ]
        share = statistics.median(rate / peak for rate, peak in turns)
        print(f"| {label} | {statistics.median(rate for rate, _ in turns):.1f} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main()
