"""The chart of speed-ups that the README shows."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

NAMES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


def draw_speedups(speedups: Mapping[str, Mapping[str, float]], threads: int, path: Path) -> None:
    """`speedups` is by peer, and then by case."""
    cases = list(dict.fromkeys(case for by_case in speedups.values() for case in by_case))
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "relaxc", "font.size": 9})
    figure = Figure(figsize=(8, 1 + 0.17 * len(cases) * len(speedups)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(speedups)
    for i, (peer, by_case) in enumerate(speedups.items()):
        places = [cases.index(case) - 0.4 + (i + 0.5) * height for case in by_case]
        bars = axes.barh(places, list(by_case.values()), height, label=f"over {NAMES.get(peer, peer)}")
        axes.bar_label(bars, fmt="%.2fx", padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(cases)), cases)
    axes.set_ylim(len(cases) - 0.5, -0.5)
    axes.set_xlabel(f"Speed-up of relaxc in float32 on {threads} thread{'s' if threads > 1 else ''}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(speedups), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
