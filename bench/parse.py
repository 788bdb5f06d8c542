"""Times parsing and checking beside apache-tvm on the same text, and how both time and memory grow with length."""

import multiprocessing
import resource
import time
from collections.abc import Callable

import relaxc

CALLS = ["R.add(v{}, x)", "R.matmul(v{}, w)", "R.nn.relu(v{})", "R.nn.softmax(v{}, axis=-1)"]

KERNEL = """
    @T.prim_func(private=True, s_tir=True)
    def matmul{}(a: T.handle, B: T.Buffer((64, 64), "float32"), c: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n, 64), "float32")
        C = T.match_buffer(c, (n, 64), "float32")
        for i, j, k in T.grid(n, 64, 64):
            with T.sblock("product"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                with T.init():
                    C[vi, vj] = T.float32(0)
                C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
"""


def bindings(count: int) -> str:
    lines = [
        "@I.ir_module",
        "class Module:",
        "    @R.function",
        '    def main(x: R.Tensor(("n", 64), "float32"), w: R.Tensor((64, 64), "float32")):',
        "        n = T.int64()",
        "        with R.dataflow():",
        "            v0 = x",
        *(f'            v{i + 1}: R.Tensor((n, 64), "float32") = {CALLS[i % 4].format(i)}' for i in range(count)),
        f"            R.output(v{count})",
        f"        return v{count}",
    ]
    return "\n".join(lines)


def kernels(count: int) -> str:
    return "@I.ir_module(s_tir=True)\nclass Module:" + "".join(KERNEL.format(i) for i in range(count))


def seconds(parse: Callable[[str], object], text: str, repeats: int) -> float:
    """The least processor time that one parse takes."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        parse(text)
        times.append(time.process_time() - start)
    return min(times)


def cost_of_length(count: int) -> tuple[float, float]:
    """Seconds, and the megabytes by which parsing raises the peak. Needs a process of its own."""
    text = bindings(count)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    first = seconds(relaxc.script.from_source, text, 1)
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    return min(first, seconds(relaxc.script.from_source, text, 2)), megabytes


def main() -> None:
    print(f"{'bindings':>9} {'time':>10} {'memory':>9} {'per binding':>18}")
    for count in [10_000, 100_000]:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            spent, megabytes = pool.apply(cost_of_length, (count,))
        each = f"{spent / count * 1e6:.1f} µs, {megabytes * 1024 / count:.1f} kB"
        print(f"{count:9,} {spent * 1e3:7.0f} ms {megabytes:6.0f} MB {each:>18}")

    # Only now, since a child process starts with its parent's peak memory.
    import tvm

    print(f"\n{'parse and check':<16} {'relaxc':>10} {'apache-tvm':>11} {'ratio':>6}")
    for name, text in [("1,000 bindings", bindings(1000)), ("100 kernels", kernels(100))]:
        ours = seconds(relaxc.script.from_source, text, 10)
        theirs = seconds(tvm.script.from_source, text, 3)
        print(f"{name:<16} {ours * 1e3:7.1f} ms {theirs * 1e3:8.0f} ms {theirs / ours:6.0f}")


if __name__ == "__main__":
    main()
