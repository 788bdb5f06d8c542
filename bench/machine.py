"""What this machine can do at best, measured by peak.cpp."""

import functools
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
WORK_FOLDER = ROOT / "build" / "bench"


class Peak(NamedTuple):
    gflops: float
    gigabytes: float


@functools.cache
def _program(architecture: str) -> Path:
    WORK_FOLDER.mkdir(parents=True, exist_ok=True)
    program = WORK_FOLDER / f"peak-{architecture}"
    flags = ["-std=c++20", "-O2", "-ffp-contract=fast", f"-march={architecture}", "-pthread"]
    flags.append("-mprefer-vector-width=512")  # For most processors, clang would halve the widest vectors.
    subprocess.run(["clang++-19", *flags, ROOT / "bench" / "peak.cpp", "-o", program], check=True)
    return program


def measure_peak(threads: int, architecture: str = "native") -> Peak:
    return Peak(*map(float, subprocess.check_output([_program(architecture), str(threads)]).split()))
