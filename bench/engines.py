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
from zoo.catalogue import MODELS, Feed

Run = Callable[[Feed], Any]
"""Runs a model, and gives its first output."""
Load = Callable[[Path, int], Run]
"""Given the file to load and a number of threads."""


def load_relaxc(path: Path, threads: int) -> Run:
    import relaxc

    executable = relaxc.load(path, threads=threads, huge_pages=True)

    def run(feed: Feed) -> Any:
        result = executable(**feed)
        return np.from_dlpack(result[0] if isinstance(result, tuple) else result)

    return run


def load_onnxruntime(path: Path, threads: int, is_exact: bool = False) -> Run:
    """Unless it `is_exact`, its integer products may saturate on processors without VNNI."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", str(int(is_exact)))
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)[0]


def load_openvino(path: Path, threads: int) -> Run:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True)[0]


def load_torch_compile(path: Path, threads: int) -> Run:
    import torch
    from zoo import networks

    torch.set_num_threads(threads)
    [model] = (model for model in MODELS.values() if path in map(model.path, model.exporters))
    compiled = torch.compile(networks.load(model)[0])

    def run(feed: Feed) -> Any:
        with torch.inference_mode():
            result = compiled(*map(torch.from_numpy, feed.values()))
        return result[0].numpy()

    return run


def load_tvm(path: Path, threads: int) -> Run:
    os.environ["TVM_NUM_THREADS"] = str(threads)
    import onnx
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    model = onnx.load(path)
    has_one_output = len(model.graph.output) == 1
    machine = tvm.relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())

    def run(feed: Feed) -> Any:
        result = machine["main"](*map(tvm.runtime.tensor, feed.values()))
        return (result if has_one_output else result[0]).numpy()

    return run


PEERS: dict[str, Load] = {
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "torch.compile": load_torch_compile,
    "tvm": load_tvm,
}


def serve(connection: Connection, load: Load, threads: int) -> None:
    """Loads each path, answers each feed with the output, and each number of seconds with the median time of a turn."""
    while True:
        question = connection.recv()
        try:
            if isinstance(question, Path):
                run = load(question, threads)
                connection.send(None)
            elif isinstance(question, dict):
                feed = {name: array.copy() for name, array in question.items()}
                connection.send(np.array(run(feed)))
            else:
                connection.send(_time(run, feed, question))
        except Exception as error:
            connection.send(EngineError(str(error).strip().partition("\n")[0]))


def _time(run: Run, feed: Feed, seconds: float) -> float:
    run(feed)
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < 2:
        run(feed)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class EngineError(Exception):
    """An engine cannot run a model."""


class Engine:
    def __init__(self, load: Load, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, load, threads))
        self._process.start()
        theirs.close()

    def open(self, path: Path) -> None:
        self._ask(path)

    def start_case(self, feed: Feed) -> NDArray[Any]:
        """Returns the first output for these inputs, which the next turns use."""
        return np.asarray(self._ask(feed))

    def turn(self, seconds: float) -> float:
        return float(self._ask(seconds))

    def _ask(self, question: object) -> Any:
        assert self._process.pid is not None
        os.kill(self._process.pid, signal.SIGCONT)
        try:
            self._connection.send(question)
            answer = self._connection.recv()
        except (EOFError, OSError) as error:
            self._process.join()
            raise EngineError(f"its process ended with status {self._process.exitcode}") from error
        os.kill(self._process.pid, signal.SIGSTOP)
        if isinstance(answer, EngineError):
            raise answer
        return answer

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.join()
