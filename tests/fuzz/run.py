"""Runs libFuzzer on each reader in turn: `run.py MINUTES [TARGET or FLAG]...`. `make fuzz-inputs` builds it first.

Each corpus stays in build/asan/corpus, and an input that fails is saved in build/asan/found. Once it is fixed, move
it to tests/fuzz/found as TARGET.WHAT, where the tests replay it.
"""

import io
import os
import re
import struct
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build" / "asan"


def script_seeds() -> Iterator[bytes]:
    for folder in ["script", "ops", "passes", "artifacts"]:
        for path in (ROOT / "tests" / folder).glob("*.py"):
            text = re.sub(rb"(?m)^ *#.*\n", b"", path.read_bytes())
            yield from [text, *re.split(rb"(?m)^(?=@)", text)]
    yield from re.findall(rb"(?s)```python\n(.*?)```", (ROOT / "docs" / "diagnostics.md").read_bytes())


def onnx_seeds() -> Iterator[bytes]:
    from onnx import numpy_helper
    from onnx.backend.test.case import node

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = node.collect_testcases(None)
    for case in cases:
        yield case.model.SerializeToString()
        # Again with constants for the small inputs, which are axes, sizes and the like.
        graph = case.model.graph
        for described, value in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            if isinstance(value, np.ndarray | np.generic) and value.size <= 8:
                graph.initializer.append(numpy_helper.from_array(np.asarray(value), described.name))
                graph.input.remove(described)
        yield case.model.SerializeToString()


def npy_seeds() -> Iterator[bytes]:
    for dtype in ["?", "i1", ">i2", "<u4", ">f2", "<f4", ">f8", "c8", "U1"]:
        for shape in [(), (0,), (3,), (2, 1, 3)]:
            for order, version in [("C", (1, 0)), ("F", (2, 0))]:
                file = io.BytesIO()
                np.lib.format.write_array(file, np.ones(shape, dtype, order), version)
                yield file.getvalue()


def artifact_seeds() -> Iterator[bytes]:
    stored = (ROOT / "tests" / "artifacts" / "version1.rlx").read_bytes()
    offset, size = struct.unpack_from("<QQ", stored, stored.index(b"PROG") + 8)
    yield from [stored, stored[:256], stored[offset : offset + size]]


TARGETS = {
    "npy": (npy_seeds, 1024),
    "artifact": (artifact_seeds, 32768),
    "script": (script_seeds, 4096),
    "onnx": (onnx_seeds, 2048),
}


def fuzz(target: str, minutes: float, flags: list[str]) -> int:
    seeds, longest = TARGETS[target]
    corpus, found = BUILD / "corpus" / target, BUILD / "found"
    found.mkdir(exist_ok=True)
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for number, seed in enumerate(sorted({seed for seed in seeds() if len(seed) <= longest})):
            (corpus / f"seed{number}").write_bytes(seed)
    command = [BUILD / "tests" / "relaxc_fuzzer", corpus, f"-artifact_prefix={found}/{target}.", f"-max_len={longest}"]
    command += [
        f"-max_total_time={minutes * 60:.0f}",
        "-timeout=120",
        "-rss_limit_mb=4096",
        "-print_final_stats=1",
        *flags,
    ]
    return subprocess.call(command, env={**os.environ, "RELAXC_FUZZ": target})


if __name__ == "__main__":
    minutes, *words = sys.argv[1:]
    flags = [word for word in words if word.startswith("-")]
    targets = [word for word in words if word not in flags] or TARGETS
    failed = [target for target in targets if fuzz(target, float(minutes), flags) != 0]
    sys.exit(f"see {BUILD / 'found'} for the inputs that failed: {', '.join(failed)}" if failed else 0)
