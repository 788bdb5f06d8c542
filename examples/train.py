"""Trains a small network to tell the arms of a spiral apart. The loss, its gradient and Adam are all compiled."""

import numpy as np

import relaxc
from relaxc.relax import training
from relaxc.script import ir as I
from relaxc.script import relax as R

ARMS = 3


@I.ir_module
class Network:
    I.module_attrs({"param_num": 4, "state_num": 0})

    @R.function
    def backbone(
        points: R.Tensor(("n", 2), "float32"),
        w1: R.Tensor((2, 64), "float32"),
        b1: R.Tensor((64,), "float32"),
        w2: R.Tensor((64, ARMS), "float32"),
        b2: R.Tensor((ARMS,), "float32"),
    ):
        with R.dataflow():
            hidden = R.nn.relu(R.matmul(points, w1) + b1)
            logits = R.matmul(hidden, w2) + b2
            R.output(logits)
        return logits


def spiral(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    arms, radii = rng.integers(ARMS, size=count), rng.uniform(0.1, 1, count)
    angles = 2 * np.pi * arms / ARMS + 5 * radii + rng.normal(0, 0.15, count)
    return (radii * np.stack([np.cos(angles), np.sin(angles)])).T.astype("float32"), arms


def main() -> None:
    n = relaxc.tir.Var("n", "int64")
    loss_arguments = [R.Tensor((n, ARMS), "float32"), R.Tensor((n,), "int64")]
    setup = training.SetupTrainer(training.loss.CrossEntropyLoss(), training.optimizer.Adam(0.02), loss_arguments)
    module = setup(Network)
    trainer = training.Trainer(module, relaxc.compile(module))
    rng = np.random.default_rng(0)
    trainer.load_params(
        {name: rng.normal(0, 0.5, p.shape).astype(p.dtype) for name, p in trainer.export_params().items()}
    )
    for step in range(601):
        loss = trainer.update(*spiral(128, rng))
        if step % 200 == 0:
            print(f"step {step}: loss {loss.numpy():.3f}")
    points, arms = spiral(1000, rng)
    print(f"{np.mean(trainer.predict(points).numpy().argmax(1) == arms):.0%} of new points are classed rightly")


if __name__ == "__main__":
    main()
