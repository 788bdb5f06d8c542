"""Spreads batch inference over Ray's workers: `pip install ray`, then `python examples/ray_batches.py [ADDRESS]`.

The model is compiled once. An executable pickles as its whole artifact, so Ray can send it to any machine that has
relaxc installed. Without an address, this starts a Ray instance of its own, which listens only on this machine.
"""

import os
import site
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import relaxc

Array = NDArray[np.float32]

BLOCK = Path(__file__).with_name("transformer_block.py")
WEIGHT_SHAPES = [(64, 64)] * 4 + [(64, 256), (256,), (256, 64), (64,), (64,)]


class Worker:
    """Unpickles the executable once, and then serves many batches."""

    def __init__(self, model: relaxc.Executable, weights: list[Array]) -> None:
        self._model, self._weights = model, weights

    def run(self, batch: Array) -> tuple[int, Array]:
        return os.getpid(), self._model(batch, *self._weights).numpy()


def keep_ray_on_this_machine(home: str) -> None:
    """Must come before Ray is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Despite its name, this binds it to the loopback.
    # Unless its home holds a cluster's configuration, it asks the metadata services which cloud it is in.
    os.environ.update(HOME=home, PYTHONUSERBASE=site.getuserbase())
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")


def run_batches(address: str, **resources: object) -> None:
    import ray

    # One thread each, since the workers share the cores. For machines that differ, name a `target` that all have.
    model = relaxc.compile(BLOCK, threads=1)
    rng = np.random.default_rng(0)
    weights = [rng.uniform(-0.25, 0.25, shape).astype(np.float32) for shape in WEIGHT_SHAPES]
    batches = [rng.uniform(-1, 1, (4, length, 64)).astype(np.float32) for length in range(8, 40, 4)]

    with ray.init(address, **resources):
        shared = ray.put(model)
        workers = [ray.remote(Worker).remote(shared, weights) for _ in range(2)]
        answers = ray.get([workers[i % len(workers)].run.remote(batch) for i, batch in enumerate(batches)])

    for batch, (_, result) in zip(batches, answers, strict=True):
        np.testing.assert_array_equal(result, model(batch, *weights).numpy())
    print(f"{len(batches)} batches ran in {len({pid for pid, _ in answers})} workers, and match this process's results")


def main() -> None:
    if len(sys.argv) > 1:
        return run_batches(sys.argv[1])
    with tempfile.TemporaryDirectory() as home:
        keep_ray_on_this_machine(home)
        run_batches("local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)


if __name__ == "__main__":
    main()
