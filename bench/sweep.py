"""Times a few hundred single operators and short chains beside ONNX Runtime, and lists them worst first."""

import argparse
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from engines import Engine, load_onnxruntime, load_relaxc
from sweep_cases import draw_cases
from sweep_graph import Case

import relaxc

TURN_SECONDS = 0.02
BRIEF_SECONDS = 0.2e-3
"""A case that takes ONNX Runtime no longer than this is mostly the cost of a call."""


@dataclass(frozen=True)
class Row:
    label: str
    ours: float
    theirs: float
    speedup: float

    def __str__(self) -> str:
        return f"| {self.label} | {self.ours * 1e3:.3f} ms | {self.theirs * 1e3:.3f} ms | {self.speedup:.2f}x |"


def measure(case: Case, ours: Engine, theirs: Engine, folder: Path, options: argparse.Namespace) -> Row:
    source, artifact = folder / "case.onnx", folder / "case.rlx"
    onnx.save(case.model, source)
    relaxc.compile(source, target=options.target).save(artifact)
    ours.open(artifact)
    theirs.open(source)
    expected = theirs.start_case(case.feed)
    largest = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(ours.start_case(case.feed), expected, 1e-3, 1e-4 * largest, err_msg=case.label)
    turns = [(ours.turn(TURN_SECONDS), theirs.turn(TURN_SECONDS)) for _ in range(options.turns)]
    artifact.unlink()
    our_time, their_time = map(statistics.median, zip(*turns, strict=True))
    return Row(case.label, our_time, their_time, statistics.median(b / a for a, b in turns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="REGEX", help="take the cases whose labels match")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the last case's ONNX file there")
    parser.add_argument("--target", default="host")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()

    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine(load_relaxc, options.threads) as ours,
        Engine(load_onnxruntime, options.threads) as theirs,
    ):
        for label, build in draw_cases(options.seed):
            if re.search(options.only, label):
                rows.append(measure(build(), ours, theirs, options.keep or Path(folder), options))
                print(rows[-1], file=sys.stderr)
    if not rows:
        sys.exit(f"no label matches {options.only!r}")

    rows.sort(key=lambda row: row.speedup)
    print("| Case | relaxc | ONNX Runtime | Speed-up |\n| --- | ---: | ---: | ---: |", *rows, sep="\n")
    ahead = sum(row.speedup >= 1 for row in rows) / len(rows)
    mean = statistics.geometric_mean(row.speedup for row in rows)
    print(f"\n{len(rows)} cases: geometric mean {mean:.2f}x, and {ahead:.0%} at 1.0x or better.")
    if long := [row for row in rows if row.theirs > BRIEF_SECONDS]:
        print(f"The worst of the {len(long)} that take ONNX Runtime over 0.2 ms is at {long[0].speedup:.2f}x.")


if __name__ == "__main__":
    main()
