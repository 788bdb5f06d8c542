"""What a language model in 4 bits costs to compile, load and run, and what batches and sampling add to a step."""

import json
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from language_models import PASTS, STEPS, print_row, real_tokens
from machine import ROOT, WORK_FOLDER, measure_peak
from safetensors.numpy import save_file
from zoo.catalogue import FOLDER
from zoo.language_models import SIZES, checkpoint

import relaxc
from relaxc.llm._sampling import Sampler

THREADS = 2
TURNS = 9
TOGETHER = 8
LENGTH = 2048
# Each prints seconds and kibibytes, from a fresh process, since a child's `ru_maxrss` starts from its parent's.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
RUN = f"""
import re, sys, time, relaxc.llm
start = time.perf_counter()
model = relaxc.llm.load(sys.argv[1], threads={THREADS})
print(time.perf_counter() - start)
state = model.start()
state.feed(range({LENGTH - STEPS}))
for token in range({STEPS}):
    state.feed([token])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def seeded_checkpoint() -> Path:
    """SmolLM2's architecture with 1.3 billion random weights, ten times as many as the smallest has."""
    folder = FOLDER / "seeded-1.3B"
    if (folder / "config.json").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    width, inner, keys, layers = 2048, 8192, 512, 20
    config = json.loads((checkpoint(SIZES[0]) / "config.json").read_text())
    config |= {"hidden_size": width, "intermediate_size": inner, "num_hidden_layers": layers}
    config |= {"num_attention_heads": width // 64, "num_key_value_heads": keys // 64}
    layer = {f"self_attn.{name}_proj": (keys if name in "kv" else width, width) for name in "qkvo"}
    layer |= {"mlp.gate_proj": (inner, width), "mlp.up_proj": (inner, width), "mlp.down_proj": (width, inner)}
    layer |= {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    shards = [{"embed_tokens": (config["vocab_size"], width), "norm": (width,)}]
    shards += [{f"layers.{index}.{name}": shape for name, shape in layer.items()} for index in range(layers)]
    rng, homes = np.random.default_rng(0), {}
    for index, shapes in enumerate(shards):
        weights = {
            f"model.{name}.weight": ((len(shape) == 1) + rng.standard_normal(shape, np.float32) / 64).astype(np.float16)
            for name, shape in shapes.items()
        }
        save_file(weights, folder / f"{index}.safetensors")
        homes |= dict.fromkeys(weights, f"{index}.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def compiling(source: Path, artifact: Path) -> str:
    command = [ROOT / "build" / "dev" / "relaxc", "compile", source, "--quantize", "q4", "-o", artifact]
    seconds, kibibytes = map(float, subprocess.check_output([sys.executable, "-c", MEASURE, *command]).split())
    return f"{seconds:.1f} s, {kibibytes * 1024 / 1e6:.0f} MB"


def running(artifact: Path) -> list[str]:
    seconds, kibibytes = map(float, subprocess.check_output([sys.executable, "-c", RUN, artifact]).split())
    return [f"{seconds * 1e3:.0f} ms", f"{kibibytes * 1024 / 1e6:.0f} MB"]


def step_timer(model: relaxc.llm.Model, count: int) -> Callable[[], float]:
    """For so many sequences, which have different lengths around the shorter past."""
    tokens, batch = real_tokens().tolist(), model.start_batch(count)
    lengths = [PASTS[0] + 8 * (index - count // 2) for index in range(count)]
    batch.feed([tokens[:length] for length in lengths])

    def seconds() -> float:
        for index, length in enumerate(lengths):
            batch.truncate(index, length)
        start = time.perf_counter()
        for step in range(STEPS):
            batch.feed([[tokens[length + step]] for length in lengths])
        return (time.perf_counter() - start) / STEPS

    return seconds


def steps(artifact: Path) -> list[str]:
    model = relaxc.llm.load(artifact, threads=THREADS)
    alone, together = step_timer(model, 1), step_timer(model, TOGETHER)
    turns = [(alone(), together(), measure_peak(THREADS).gigabytes) for _ in range(TURNS)]
    share = statistics.median(artifact.stat().st_size / 1e9 / one / peak for one, _, peak in turns)
    gain = statistics.median(TOGETHER * one / many for one, many, _ in turns)
    step = statistics.median(one for one, _, _ in turns)
    logits = model.start().feed(real_tokens()[: PASTS[0]])
    samplers = [Sampler(0.8, top_k, top_p, 0) for top_k in (None, 40) for top_p in (1.0, 0.95)]
    sampling = max(statistics.median(timeit.repeat(lambda s=s: s(logits), number=1, repeat=501)) for s in samplers)
    return [f"{1 / step:.0f}", f"{share:.0%}", f"{gain:.2f}x", f"{sampling / step:.1%}"]


def main() -> None:
    WORK_FOLDER.mkdir(parents=True, exist_ok=True)
    artifact = WORK_FOLDER / "language-model.rlx"
    head = ["Model", "Artifact", "Compiling", "Loading", f"At length {LENGTH}", "Tokens a second", "Of the bandwidth"]
    print_row([*head, f"{TOGETHER} together", "Sampling"], True)
    for name, source in ({size: checkpoint(size) for size in SIZES} | {"Seeded 1.3B": seeded_checkpoint()}).items():
        compiled = compiling(source, artifact)
        print_row([name, f"{artifact.stat().st_size / 1e6:.0f} MB", compiled, *running(artifact), *steps(artifact)])
        artifact.unlink()


if __name__ == "__main__":
    main()
