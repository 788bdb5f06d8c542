"""Times the back end of `torch.compile` beside eager, Inductor with freezing, and our own route through ONNX."""

import argparse
import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from engines import Engine, Load, Run, load_relaxc
from machine import WORK_FOLDER
from zoo.catalogue import MODELS, Feed

import relaxc

CASES = {
    "minilm": {"batch": 1, "sequence": 128},
    "distilbert": {"batch": 1, "sequence": 128},
    "t5-encoder": {"batch": 1, "sequence": 128},
    "vit": {"batch": 1},
    "whisper-encoder": {"batch": 1},
    "resnet18": {"batch": 1, "height": 224, "width": 224},
    "resnet50": {"batch": 1, "height": 224, "width": 224},
    "mobilenetv2": {"batch": 1},
    "unet": {"batch": 1, "height": 256, "width": 256},
}
TURN_SECONDS = 0.3


def load_pytorch(backend: str | Callable[..., Any] | None, path: Path, threads: int) -> Run:
    """`path` names the model. No compiler finds anything in its cache."""
    os.environ.update(TORCHINDUCTOR_FREEZING="1", RELAXC_CACHE_DIR=str(path / "relaxc"))
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TMPDIR"] = tempfile.tempdir = str(path)
    import torch
    from zoo import networks

    torch.set_num_threads(threads)
    network = networks.load(MODELS[path.name])[0]
    if backend:
        network = torch.compile(network, backend=backend, dynamic=True)

    def run(feed: Feed) -> Any:
        with torch.no_grad():
            return network(*map(torch.from_numpy, feed.values()))[0].numpy()

    return run


def load_without_dynamo(path: Path, threads: int) -> Run:
    """Repeats the call that Dynamo makes to the back end, and none of what Dynamo does around it."""
    import torch

    from relaxc._torch import backend, settings

    calls = []

    def recording(graph: Any, inputs: Any) -> Any:
        compiled = backend.compile_graph(graph, inputs)

        def record(*args: Any) -> Any:
            calls.append(functools.partial(compiled, *args))
            return compiled(*args)

        return record

    settings.keep_floats_constant(recording)
    through_dynamo = load_pytorch(recording, path, threads)

    def run(feed: Feed) -> Any:
        if not calls:
            return through_dynamo(feed)
        [call] = calls
        with torch.no_grad():
            return call()[0].numpy()

    return run


def load_call(backend: str, path: Path, threads: int) -> Run:
    """A thousand calls of a small network."""
    import torch

    torch.set_num_threads(threads)
    network = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU(), torch.nn.Linear(4, 4))
    x = torch.ones(2, 4)
    answer = [network(x).detach()]
    # What is left to a back end that does nothing at all is Dynamo's own.
    fast = torch.compile(network, backend=backend or (lambda graph, inputs: lambda *args: answer), dynamic=True)

    def run(feed: Feed) -> None:
        with torch.no_grad():
            for _ in range(1000):
                fast(x)

    return run


def take_turns(engines: dict[str, Engine], turns: int) -> list[dict[str, float]]:
    return [{name: engine.turn(TURN_SECONDS) for name, engine in engines.items()} for _ in range(turns)]


def measure(name: str, options: argparse.Namespace) -> tuple[str, dict[str, float]]:
    """A row of the table, and the ratios in it."""
    feed, artifact = MODELS[name].feed(**CASES[name]), WORK_FOLDER / "pytorch.rlx"
    relaxc.compile(MODELS[name].path()).save(artifact)
    # The back end `eager` waits for Dynamo's tracing, which both compilers start from, and for nothing else.
    backends = {"eager": None, "tracing": "eager", "Inductor": "inductor", "relaxc": "relaxc"}
    loaders: dict[str, Load] = {label: functools.partial(load_pytorch, each) for label, each in backends.items()}
    with ExitStack() as stack:
        engines, outputs, waits = {}, {}, {}
        for label, load in {**loaders, "without Dynamo": load_without_dynamo}.items():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), name)
            folder.mkdir()
            engines[label] = stack.enter_context(Engine(load, options.threads))
            engines[label].open(folder)
            start = time.perf_counter()
            outputs[label] = engines[label].start_case(feed)
            waits[label] = time.perf_counter() - start
        del engines["tracing"]
        engines["ONNX"] = stack.enter_context(Engine(load_relaxc, options.threads))
        engines["ONNX"].open(artifact)
        engines["ONNX"].start_case(feed)
        expected = outputs["eager"]
        np.testing.assert_allclose(outputs["relaxc"], expected, rtol=1e-3, atol=1e-4 * np.abs(expected).max())
        turns = take_turns(engines, options.turns)
    artifact.unlink()
    peers = ["eager", "Inductor", "ONNX"]
    ratios = {peer: statistics.median(turn[peer] / turn["relaxc"] for turn in turns) for peer in peers}
    ratios["ONNX without Dynamo"] = statistics.median(turn["ONNX"] / turn["without Dynamo"] for turn in turns)
    ours, theirs = (waits[label] - waits["tracing"] for label in ("relaxc", "Inductor"))
    cells = [name, f"{statistics.median(turn['relaxc'] for turn in turns) * 1e3:.1f} ms"]
    cells += [f"{ratio:.2f}x" for ratio in ratios.values()]
    cells += [f"{waits['tracing']:.1f} s", f"{ours:.1f} s", f"{theirs:.1f} s"]
    return f"| {' | '.join(cells)} |", ratios


def cost_of_a_call(options: argparse.Namespace) -> str:
    with ExitStack() as stack:
        engines = {}
        for backend in ("", "relaxc"):
            engines[backend] = stack.enter_context(Engine(functools.partial(load_call, backend), options.threads))
            engines[backend].open(Path())
            engines[backend].start_case({})
        turns = take_turns(engines, options.turns)
    own, added = (
        statistics.median(each) * 1e3 for each in zip(*((t[""], t["relaxc"] - t[""]) for t in turns), strict=True)
    )
    return f"A call adds {added:.0f} µs to Dynamo's own {own:.0f} µs."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=9)
    options = parser.parse_args()
    WORK_FOLDER.mkdir(parents=True, exist_ok=True)

    print(cost_of_a_call(options), end="\n\n")
    print(
        "| Model | relaxc | Eager | Inductor | Through ONNX | Without Dynamo | Tracing | Then relaxc | Then Inductor |"
    )
    print("| --- " * 9 + "|")
    results = []
    for name in options.models:
        row, ratios = measure(name, options)
        print(row, flush=True)
        results.append(ratios)
    for peer in results[0] if results else ():
        ratios = [result[peer] for result in results]
        print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}x {peer}, worst {min(ratios):.2f}x", end="")
    print()


if __name__ == "__main__":
    main()
