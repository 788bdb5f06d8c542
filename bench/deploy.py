"""Measures deploying all-MiniLM-L6-v2: the runtime's size, and an artifact's load time, memory and speed.

The first figures come from deploy.c, a program that has nothing but the installed runtime.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import relaxc

ROOT = Path(__file__).parents[1]
SHAPES = [(1, 16), (1, 128), (8, 128)]
ROUNDS = 21
TURN_SECONDS = 0.05
MB = 1e6


def measure_from_c(folder: Path, artifact: Path) -> None:
    install = ["cmake", "--install", ROOT / "build" / "dev", "--component", "runtime", "--prefix", folder, "--strip"]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    (library,) = folder.rglob("librelaxc_runtime.so")
    flags = [f"-I{folder}/include", library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["cc", "-O2", ROOT / "bench" / "deploy.c", *flags, "-o", folder / "deploy"], check=True)
    print(f"librelaxc_runtime.so: {library.stat().st_size / MB:.2f} MB stripped (target: under 1)")

    size = artifact.stat().st_size
    print(f"artifact: {size / MB:.1f} MB (targets: loads in under 20 ms, holds at most 30 MB more)")
    for label, flag in [("mapped", 0), ("verified", 2), ("huge pages", 1)]:
        runs = [subprocess.check_output([folder / "deploy", artifact, str(flag)]).split() for _ in range(7)]
        load, first, resident, idle = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
        print(
            f"  {label:10}  load {load * 1e3:5.1f} ms, first call {first * 1e3:5.1f} ms,"
            f" holds {resident / MB:5.1f} MB at 1 x 128, then idles on {idle * 1e3:.2f} ms of CPU"
        )


def compare_speed(models: dict[str, relaxc.Executable]) -> None:
    """They take turns, and each turn is set against the first model's in the same round."""
    print("time of a loaded model, over that of a freshly compiled one (target: at most 1.05)")
    for shape in SHAPES:
        ids = np.random.default_rng(0).integers(0, 30522, shape)
        args = [ids, np.ones_like(ids), np.zeros_like(ids)]
        outputs = [model(*args).numpy() for model in models.values()]
        assert all(np.array_equal(output, outputs[0]) for output in outputs)
        rounds = np.array([[turn(model, args) for model in models.values()] for _ in range(ROUNDS)])
        ratios = np.median(rounds / rounds[:, :1], axis=0)
        cells = [f"{name} {ratio:.3f}" for name, ratio in list(zip(models, ratios, strict=True))[1:]]
        print(f"  {shape[0]} x {shape[1]:<3}  {', '.join(cells)}")


def turn(model: relaxc.Executable, args: list[np.ndarray]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        model(*args)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    fresh = relaxc.compile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    with tempfile.TemporaryDirectory() as folder:
        artifact = Path(folder) / "minilm.rlx"
        fresh.save(artifact)
        measure_from_c(Path(folder), artifact)
        loaded = {"mapped": relaxc.load(artifact), "huge pages": relaxc.load(artifact, huge_pages=True)}
        compare_speed({"fresh": fresh, **loaded})


if __name__ == "__main__":
    main()
