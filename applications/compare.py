"""Runs each of `programs.py` on ONNX Runtime and on relaxc, compares the results, and times both in alternation."""

import argparse
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
FOLDER = HERE.parent / "build" / "applications"
CACHE = FOLDER / "cache"
ENGINES = {"onnxruntime": [], "relaxc": ["-m", "relaxc.onnxruntime"]}

Results = dict[str, Any]
Judge = Callable[[Results, Results], tuple[str, bool]]
"""Given relaxc's results and ONNX Runtime's, says how near they are, and whether that is near enough."""


def cosine_of(least: float) -> Judge:
    def judge(ours: Results, theirs: Results) -> tuple[str, bool]:
        a, b = (each["embeddings"].astype("float64") for each in (ours, theirs))
        worst = ((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min()
        return f"cosine {worst:.5f}", worst >= least

    return judge


def correlation(a: Any, b: Any) -> float:
    return float(np.corrcoef(a.ravel(), b.ravel())[0, 1]) if a.size == b.size else 0


def same_audio(ours: Results, theirs: Results) -> tuple[str, bool]:
    a, b = ours["audio"], theirs["audio"]
    error = np.abs(a - b).max() if a.shape == b.shape else np.inf
    return f"audio within {error:.0e}", error < 1e-3


def as_near_to_intended(ours: Results, theirs: Results) -> tuple[str, bool]:
    """Kokoro magnifies rounding errors so much that no two engines agree, nor ONNX Runtime with itself unoptimised."""
    own, other = (correlation(each["audio"], np.load(FOLDER / "intended.npy")) for each in (ours, theirs))
    return f"correlation {own:.2f} with the intended audio; there {other:.2f}", own >= other


def same(ours: Results, theirs: Results) -> tuple[str, bool]:
    """Floats may differ by 1e-4."""
    for name, wanted in theirs.items():
        is_equal = ours[name].shape == wanted.shape and wanted.size > 0
        if wanted.dtype.kind == "f":
            is_equal = is_equal and np.allclose(ours[name], wanted, rtol=0, atol=1e-4)
        else:
            is_equal = is_equal and np.array_equal(ours[name], wanted)
        if not is_equal:
            return f"the {name} differ", False
    return f"same {' and '.join(theirs)}", True


APPLICATIONS: dict[str, Judge] = {
    "fastembed": cosine_of(0.99999),
    # Rounding to 8 bits magnifies any difference in the last place.
    "fastembed_quantised": cosine_of(0.99),
    "piper": same_audio,
    "kokoro": as_near_to_intended,
    "silero_vad": same,
    "rapidocr": same,
    "whisper": same,
    "sentence_transformers": cosine_of(0.99999),
    "scikit_learn_rows": same,
    "scikit_learn_batch": same,
}


class Program:
    """It is stopped while it waits, so that its spinning threads cannot slow the other."""

    def __init__(self, name: str, engine: str) -> None:
        self.results = FOLDER / f"{name}-{engine}.npz"
        self.log = FOLDER / f"{name}-{engine}.log"
        reading, writing = os.pipe()
        command = [sys.executable, *ENGINES[engine], str(HERE / "programs.py"), name, str(self.results), str(writing)]
        start = time.perf_counter()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=FOLDER, pass_fds=[writing], bufsize=0
            )
        os.close(writing)
        self.answers = os.fdopen(reading)
        self._answer()
        self.first_result = time.perf_counter() - start

    def _answer(self) -> float:
        if not (line := self.answers.readline()):
            raise SystemExit(f"{self.log.stem} failed:\n{self.log.read_text()}")
        self.process.send_signal(signal.SIGSTOP)
        return float(line)

    def turn(self) -> float:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write(b"\n")
        return self._answer()


@contextmanager
def started(name: str, engine: str) -> Iterator[Program]:
    program = Program(name, engine)
    with program.process, program.answers:
        try:
            yield program
        finally:
            program.process.kill()


def first_result(name: str, engine: str) -> float:
    with started(name, engine) as program:
        return program.first_result


def compare(name: str, options: argparse.Namespace) -> tuple[list[str], bool]:
    shutil.rmtree(CACHE, ignore_errors=True)
    first_result(name, "onnxruntime")  # Which leaves the files in memory, and Python's compiled.
    cold = first_result(name, "relaxc")
    if not any(CACHE.glob("*.rlx")):
        raise SystemExit(f"{name} did not run on relaxc")
    starts = [[first_result(name, engine) for engine in ENGINES] for _ in range(options.starts)]
    with started(name, "onnxruntime") as theirs, started(name, "relaxc") as ours:
        turns = [[theirs.turn(), ours.turn()] for _ in range(options.turns)]
    verdict, agrees = APPLICATIONS[name](*(dict(np.load(each.results, allow_pickle=True)) for each in (ours, theirs)))
    row = [name.replace("_", " "), verdict]
    row += [f"{statistics.median(times) * 1e3:.0f} ms" for times in zip(*turns, strict=True)]
    row += [f"{statistics.median(a / b for a, b in turns):.2f}x"]
    row += [f"{statistics.median(times):.2f} s" for times in zip(*starts, strict=True)]
    return [*row, f"{cold:.1f} s"], agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the applications")
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--starts", type=int, default=7)
    options = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    subprocess.run([sys.executable, HERE / "prepare.py"], cwd=FOLDER, check=True)
    os.environ["RELAXC_CACHE_DIR"] = str(CACHE)
    print("| Application | Results | ONNX Runtime | relaxc | Speed-up | First result there | Here | With no cache |")
    print("| --- | --- |" + " ---: |" * 6)
    failures = []
    for name in filter(re.compile(options.only).search, APPLICATIONS):
        row, agrees = compare(name, options)
        print(f"| {' | '.join(row)} |", flush=True)
        failures += [] if agrees else [name]
    if failures:
        raise SystemExit(f"the results differ: {', '.join(failures)}")


if __name__ == "__main__":
    main()
