"""Times relaxc beside ONNX Runtime on all-MiniLM-L6-v2.

Each engine has a process of its own, and they take turns. The one that waits is stopped, so that its spinning threads
cannot slow the other. Only the ratios of one run mean anything on a shared machine.
"""

import argparse
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Feed = dict[str, NDArray[np.int64]]
Model = Callable[[Feed], Any]

SHAPES = [(1, 16), (1, 128), (1, 129), (8, 128), (1, 512)]
TURN_SECONDS = 0.25


def load_relaxc(path: str, threads: int) -> Model:
    import relaxc

    executable = relaxc.compile(path, threads=threads)
    return lambda feed: np.from_dlpack(executable(**feed))


def load_onnxruntime(path: str, threads: int) -> Model:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)[0]


def serve(connection: Connection, load: Callable[[str, int], Model], path: str, threads: int) -> None:
    """Answers each feed with the output and the median time of one turn."""
    start = time.perf_counter()
    model = load(path, threads)
    connection.send(time.perf_counter() - start)
    while True:
        feed = connection.recv()
        output = model(feed)
        times: list[float] = []
        while len(times) < 3 or sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            model(feed)
            times.append(time.perf_counter() - start)
        connection.send((output, statistics.median(times)))


class Engine:
    def __init__(self, load: Callable[[str, int], Model], path: str, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, load, path, threads))
        self._process.start()
        theirs.close()
        self.load_seconds: float = self._connection.recv()
        self._signal(signal.SIGSTOP)

    def _signal(self, number: int) -> None:
        assert self._process.pid is not None
        os.kill(self._process.pid, number)

    def turn(self, feed: Feed) -> tuple[NDArray[np.float32], float]:
        self._signal(signal.SIGCONT)
        self._connection.send(feed)
        output, seconds = self._connection.recv()
        self._signal(signal.SIGSTOP)
        return output, seconds

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    rng = np.random.default_rng(0)
    with Engine(load_relaxc, path, options.threads) as ours, Engine(load_onnxruntime, path, options.threads) as peer:
        print(f"MiniLM, {options.threads} threads; relaxc compiled it in {ours.load_seconds:.1f} s")
        print(f"{'shape':>7} {'relaxc':>10} {'ONNX Runtime':>13} {'speed-up':>9}  range of turns")
        for shape in SHAPES:
            ids = rng.integers(1000, 30000, shape)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            our_times, peer_times = [], []
            for _ in range(options.turns):
                (actual, our_time), (expected, peer_time) = ours.turn(feed), peer.turn(feed)
                np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)
                our_times.append(our_time)
                peer_times.append(peer_time)
            ratios = [theirs / mine for mine, theirs in zip(our_times, peer_times, strict=True)]
            print(
                f"{shape[0]:3}x{shape[1]:<3} {statistics.median(our_times) * 1e3:7.2f} ms"
                f" {statistics.median(peer_times) * 1e3:10.2f} ms {statistics.median(ratios):8.2f}x"
                f"  {min(ratios):.2f} to {max(ratios):.2f}"
            )


if __name__ == "__main__":
    main()
