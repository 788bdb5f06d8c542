"""The engines that the benchmark times, each in a process of its own.

They take turns. Those that wait are stopped, so that their spinning threads cannot slow the one that runs.
"""

import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zoo.catalogue import Feed, Model

Run = Callable[[Feed], Any]
"""Runs a model, and gives its first output."""
Load = Callable[[Model, Path, int], Run]
"""Given the model, the file to load and a number of threads."""

TURN_SECONDS = 0.3


def load_relaxc(model: Model, path: Path, threads: int) -> Run:
    import relaxc

    executable = relaxc.load(path, threads=threads, huge_pages=True)
    if len(model.outputs) == 1:
        return lambda feed: np.from_dlpack(executable(**feed))
    return lambda feed: np.from_dlpack(executable(**feed)[0])


def load_onnxruntime(model: Model, path: Path, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)[0]


def load_openvino(model: Model, path: Path, threads: int) -> Run:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True)[0]


def load_torch_compile(model: Model, path: Path, threads: int) -> Run:
    import torch
    from zoo import networks

    torch.set_num_threads(threads)
    compiled = torch.compile(networks.load(model)[0])

    def run(feed: Feed) -> Any:
        with torch.inference_mode():
            result = compiled(*map(torch.from_numpy, feed.values()))
        return result[0].numpy()

    return run


def load_tvm(model: Model, path: Path, threads: int) -> Run:
    os.environ["TVM_NUM_THREADS"] = str(threads)
    import onnx
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    machine = tvm.relax.VirtualMachine(tvm.compile(from_onnx(onnx.load(path)), target="llvm"), tvm.cpu())

    def run(feed: Feed) -> Any:
        result = machine["main"](*map(tvm.runtime.tensor, feed.values()))
        return (result if len(model.outputs) == 1 else result[0]).numpy()

    return run


PEERS: dict[str, Load] = {
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "torch.compile": load_torch_compile,
    "tvm": load_tvm,
}


def serve(connection: Connection, load: Load, model: Model, path: Path, threads: int) -> None:
    """Answers dimensions with the output, and then each `None` with the median time of a turn."""
    try:
        run = load(model, path, threads)
        while True:
            if (dims := connection.recv()) is not None:
                feed = model.feed(**dims)
                connection.send(np.array(run(feed)))
                continue
            run(feed)
            times: list[float] = []
            while len(times) < 2 or sum(times) < TURN_SECONDS:
                start = time.perf_counter()
                run(feed)
                times.append(time.perf_counter() - start)
            connection.send(statistics.median(times))
    except Exception as error:
        connection.send(EngineError(str(error).strip().partition("\n")[0]))


class EngineError(Exception):
    """An engine cannot run a model."""


class Engine:
    def __init__(self, load: Load, model: Model, path: Path, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, load, model, path, threads))
        self._process.start()
        theirs.close()

    def start_case(self, dims: dict[str, int]) -> NDArray[np.float32]:
        """Returns the first output for inputs of these dimensions, which the next turns use."""
        return np.asarray(self._ask(dims))

    def turn(self) -> float:
        return float(self._ask(None))

    def _ask(self, question: object) -> Any:
        assert self._process.pid is not None
        os.kill(self._process.pid, signal.SIGCONT)
        try:
            self._connection.send(question)
            answer = self._connection.recv()
        except (EOFError, OSError) as error:
            raise EngineError("its process ended") from error
        os.kill(self._process.pid, signal.SIGSTOP)
        if isinstance(answer, EngineError):
            raise answer
        return answer

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.join()
