"""How relaxc's speed follows the length of a sequence, the number of threads, the instruction set and a mask."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from machine import measure_peak
from zoo.catalogue import MODELS

import relaxc

ROUNDS = 15
SIZE = 1024


def seconds_for(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_ratio(first: Callable[[], object], second: Callable[[], object]) -> float:
    """The median over rounds that run one and then the other."""
    return statistics.median(seconds_for(first) / seconds_for(second) for _ in range(ROUNDS))


def compare_lengths() -> None:
    for name in ["minilm", "distilbert"]:
        executable = relaxc.compile(MODELS[name].path(), threads=2)
        longer, shorter = (partial(executable, **MODELS[name].feed(batch=1, sequence=n)) for n in (129, 128))
        print(f"{name}: a token costs {time_ratio(longer, shorter) * 128 / 129:.2f}x as much at 129 as at 128")


def compare_threads() -> None:
    for name, dims in [
        ("minilm", {"batch": 8, "sequence": 128}),
        ("vit", {"batch": 1}),
        ("whisper-encoder", {"batch": 1}),
        ("resnet50", {"batch": 1, "height": 224, "width": 224}),
    ]:
        feed = MODELS[name].feed(**dims)
        one, two = (partial(relaxc.compile(MODELS[name].path(), threads=n), **feed) for n in (1, 2))
        machine = measure_peak(2).gflops / measure_peak(1).gflops
        print(f"{name}: two threads are {time_ratio(one, two):.2f}x one; the machine's peak, {machine:.2f}x")


def compare_instruction_sets() -> None:
    module = relaxc.script.from_source(f"""
@R.function
def main(x: R.Tensor(("n", {SIZE}), "float32"), w: R.Tensor(({SIZE}, {SIZE}), "float32")):
    return R.matmul(x, w)
""")
    x = np.random.default_rng(0).standard_normal((SIZE, SIZE), np.float32)
    module = relaxc.relax.transform.BindParams("main", {"w": x})(module)
    for target in ["x86-64-v3", "x86-64-v4"]:
        product = partial(relaxc.compile(module, target=target, threads=2), x)
        try:
            product()  # A machine that lacks the instructions refuses here.
        except relaxc.Error as error:
            print(f"{target}: not measured: {str(error).splitlines()[0]}")
            continue
        rate = peak = 0.0
        for _ in range(ROUNDS):
            peak = max(peak, measure_peak(2, target).gflops)
            rate = max(rate, 2 * SIZE**3 / min(seconds_for(product) for _ in range(4)) / 1e9)
        print(f"{target}: a product of size {SIZE} reaches {rate:.0f} GFLOP/s, {rate / peak:.0%} of its peak")


def compare_masks() -> None:
    tensor = 'R.Tensor((1, "n", 12, 64), "float32")'
    operands = np.random.default_rng(0).standard_normal((3, 1, 2048, 12, 64), np.float32)

    def attention(mask: str | None) -> Callable[[], object]:
        module = relaxc.script.from_source(f"""
@R.function
def main(q: {tensor}, k: {tensor}, v: {tensor}):
    return R.nn.attention(q, k, v, causal_mask={mask!r})
""")
        return partial(relaxc.compile(module, threads=2), *operands)

    print(f"causal attention takes {time_ratio(attention('TopLeft'), attention(None)):.2f} of the unmasked time")


if __name__ == "__main__":
    compare_lengths()
    compare_threads()
    compare_instruction_sets()
    compare_masks()
