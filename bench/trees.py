"""Trains tree ensembles, and times their sessions beside ONNX Runtime's: one row at a time, and 10,000 at once.

It needs `requirements-trees.txt`.
"""

import argparse
import functools
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import onnx
import onnxruntime
from engines import Engine, Run
from numpy.typing import NDArray
from zoo.catalogue import Feed

import relaxc

ROWS = 10_000
FEATURES = 30
CLASSES = 10
SINGLE_ROWS = 1000
"""Rows that are run one at a time differ, so that neither caches nor the branch predictor learn their paths."""
TURN_SECONDS = 0.1
PEERS = {"relaxc": relaxc, "onnxruntime": onnxruntime}

Array = NDArray[Any]


def train(only: str, x: Array, classes: Array) -> dict[str, onnx.ModelProto]:
    import lightgbm
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from skl2onnx import to_onnx
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier

    value = x[:, 0] * 2 + x[:, 1] * x[:, 2] + classes
    types = [("X", FloatTensorType([None, FEATURES]))]
    forest = functools.partial(RandomForestClassifier, n_jobs=-1, random_state=0)
    recipes: dict[str, Callable[[], onnx.ModelProto]] = {
        "Random forest, 10 classes": lambda: to_onnx(forest(100).fit(x, classes), x[:1], options={"zipmap": False}),
        "Extra trees, regression": lambda: to_onnx(
            ExtraTreesRegressor(50, max_features=5, n_jobs=-1, random_state=0).fit(x, value), x[:1]
        ),
        "XGBoost, 2 classes": lambda: onnxmltools.convert_xgboost(
            xgboost.XGBClassifier(n_estimators=300).fit(x, classes % 2), initial_types=types
        ),
        "XGBoost, 10 classes": lambda: onnxmltools.convert_xgboost(
            xgboost.XGBClassifier(n_estimators=50).fit(x, classes), initial_types=types
        ),
        "LightGBM, regression": lambda: onnxmltools.convert_lightgbm(
            lightgbm.LGBMRegressor(n_estimators=300, verbose=-1).fit(x, value), initial_types=types
        ),
        "Small forest, 10 strings, ZipMap": lambda: to_onnx(
            forest(10, max_depth=4).fit(x, np.char.add("class ", classes.astype(str))), x[:1]
        ),
    }
    return {name: recipe() for name, recipe in recipes.items() if re.search(only, name)}


def open_session(peer: ModuleType, path: Path, threads: int) -> Any:
    options = peer.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return peer.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def load(peer: str, path: Path, threads: int) -> Run:
    """What it gives takes a stack of batches, runs each, and gives the scores of the last."""
    session = open_session(PEERS[peer], path, threads)

    def run(feed: Feed) -> Any:
        for batch in feed["X"]:
            results = session.run(None, {"X": batch})
        return results[-1]

    return run


def as_matrix(scores: Array) -> Array:
    return np.array([list(row.values()) for row in scores]) if scores.dtype == object else scores


def compare(ours: Engine, theirs: Engine, batches: Array, turns: int) -> str:
    got, expected = (as_matrix(engine.start_case({"X": batches})) for engine in (ours, theirs))
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())
    times = [(ours.turn(TURN_SECONDS), theirs.turn(TURN_SECONDS)) for _ in range(turns)]
    scale, unit = (1e3, "ms") if len(batches) == 1 else (1e6 / len(batches), "µs")
    speedup = statistics.median(b / a for a, b in times)
    return f"{statistics.median(a for a, _ in times) * scale:.1f} {unit} | {speedup:.1f}x"


def start_time(peer: ModuleType, path: Path, threads: int) -> str:
    start = time.perf_counter()
    open_session(peer, path, threads)
    return f"{time.perf_counter() - start:.2f} s"


def node_count(model: onnx.ModelProto) -> int:
    return sum(len(each.ints) for node in model.graph.node for each in node.attribute if each.name == "nodes_nodeids")


def main() -> None:
    from sklearn.datasets import make_classification

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="take the models whose names match")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()

    x, classes = make_classification(2 * ROWS, FEATURES, n_informative=15, n_classes=CLASSES, random_state=0)
    seen, unseen = np.split(x.astype("float32"), 2)
    print(f"| Model | Nodes | 1 row | Speed | {ROWS:,} rows | Speed | First start | Later | ONNX Runtime's |")
    print("| --- " * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RELAXC_CACHE_DIR"] = folder
        path = Path(folder, "model.onnx")
        engines = [Engine(functools.partial(load, peer), options.threads) for peer in PEERS]
        with engines[0] as ours, engines[1] as theirs:
            for name, model in train(options.only, seen, classes[:ROWS]).items():
                onnx.save(model, path)
                starts = [start_time(peer, path, options.threads) for peer in (relaxc, relaxc, onnxruntime)]
                ours.open(path)
                theirs.open(path)
                runs = [compare(ours, theirs, b, options.turns) for b in (unseen[:SINGLE_ROWS, None], unseen[None])]
                print("|", " | ".join([name, f"{node_count(model):,}", *runs, *starts]), "|", flush=True)


if __name__ == "__main__":
    main()
