"""Times SmolLM2 beside llama.cpp and ONNX Runtime GenAI, and measures how far rounding takes each from the model."""

import argparse
import functools
import os
import re
import statistics
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from engines import Engine
from language_engines import GenAi, LlamaCpp, Start, as_run, start_relaxc
from machine import ROOT, WORK_FOLDER, measure_peak
from numpy.typing import NDArray
from real_inputs import TEXT
from zoo.catalogue import Feed
from zoo.language_models import SIZES, checkpoint, genai_folder, gguf_file

import relaxc

PROMPT = 512
PASTS = [128, 2000]
STEPS = 32
JUDGED = 1000
FORMS = ["Q4_0", "GenAI int4", "--quantize q4", "Q8_0", "--quantize q8", "F16"]
# Whose weights each form is compared with.
PEER_KINDS = {"GenAI int4": "Q4_0", "--quantize q4": "Q4_0", "--quantize q8": "Q8_0"}

Contender = tuple[Start, Path]


@functools.cache
def real_tokens() -> NDArray[np.int64]:
    """A story, a manual and a licence, which neither repeat nor depend on the project's own state."""
    import pydoc_data.topics

    text = f"{TEXT}\n\n{pydoc_data.topics.topics['objects'][:2000]}\n\n{(ROOT / 'LICENSE').read_text()}"
    return np.array(relaxc.llm.load(checkpoint(SIZES[0]), "q4").encode(" ".join(text.split())))


def ours(size: str, form: str) -> Contender:
    if form.startswith("--quantize"):
        return functools.partial(start_relaxc, quantize=form.split()[1]), checkpoint(size)
    return start_relaxc, genai_folder(size) if form.startswith("GenAI") else gguf_file(size, form)


def peers(size: str, kind: str) -> dict[str, Contender]:
    path = gguf_file(size, kind)
    found: dict[str, Contender] = {
        "llama.cpp": (LlamaCpp, path),
        "llama.cpp, flash attention": (functools.partial(LlamaCpp, uses_flash_attention=True), path),
    }
    return found | ({"GenAI": (GenAi, genai_folder(size))} if kind == "Q4_0" else {})


@contextmanager
def opened(contenders: dict[str, Contender], threads: int) -> Iterator[dict[str, Engine]]:
    with ExitStack() as stack:
        engines = {}
        for name, (start, path) in contenders.items():
            engines[name] = stack.enter_context(Engine(functools.partial(as_run, start), threads))
            engines[name].open(path)
        yield engines


def artifact_gigabytes(size: str, form: str) -> float:
    path = WORK_FOLDER / "language-model.rlx"
    relaxc.llm.load(ours(size, form)[1], form.split()[1] if form.startswith("--") else None).save(path)
    gigabytes = path.stat().st_size / 1e9
    path.unlink()
    return gigabytes


def speeds(size: str, kind: str, forms: list[str], options: argparse.Namespace) -> list[list[str]]:
    """A row for each of `forms`, which all take turns with the peers on `kind`."""
    tokens, others = real_tokens(), peers(size, kind)
    feeds: list[Feed] = [{"past": tokens[:0], "steps": tokens[None, :PROMPT]}]
    feeds += [{"past": tokens[:past], "steps": tokens[past : past + STEPS, None]} for past in PASTS]
    rows = {form: [f"{size}, {form}"] for form in forms}
    with opened({form: ours(size, form) for form in forms} | others, options.threads) as engines:
        for feed in feeds:
            for engine in engines.values():
                engine.start_case(feed)
            turns, bandwidths = [], []
            for _ in range(options.decoding_turns if len(feed["past"]) else options.turns):
                turns.append({name: engine.turn(0) for name, engine in engines.items()})
                if len(feed["past"]) == PASTS[0]:
                    bandwidths.append(measure_peak(options.threads).gigabytes)
            for form, row in rows.items():
                rate = statistics.median(feed["steps"].size / turn[form] for turn in turns)
                lead = min(statistics.median(turn[peer] / turn[form] for turn in turns) for peer in others)
                row.append(f"{rate:.0f}, {lead:.2f}x")
                if bandwidths:
                    row.append(f"{rate * artifact_gigabytes(size, form) / statistics.median(bandwidths):.0%}")
    return list(rows.values())


def log_probabilities(contender: Contender, threads: int) -> NDArray[np.float64]:
    tokens = real_tokens()
    with opened({"": contender}, threads) as engines:
        logits = engines[""].start_case({"past": tokens[:0], "steps": tokens[:JUDGED, None], "keeps_all": tokens[:0]})
    shifted = (logits - logits.max(1, keepdims=True)).astype(np.float64)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


def divergences(size: str, forms: list[str], threads: int) -> Iterator[list[str]]:
    exact = log_probabilities((start_relaxc, checkpoint(size)), threads)

    @functools.cache
    def divergence(contender: Contender) -> float:
        return float((np.exp(exact) * (exact - log_probabilities(contender, threads))).sum(1).mean())

    for form in forms:
        peer = peers(size, PEER_KINDS.get(form, form))["GenAI" if form.startswith("GenAI") else "llama.cpp"]
        files = peer[1].glob("model.onnx*") if peer[1].is_dir() else [peer[1]]
        sizes = artifact_gigabytes(size, form) * 1e3, sum(file.stat().st_size for file in files) / 1e6
        yield [
            f"{size}, {form}",
            *(f"{divergence(c):.4f}" for c in (ours(size, form), peer)),
            *(f"{s:.0f}" for s in sizes),
        ]


def print_row(cells: list[str], is_head: bool = False) -> None:
    print(f"| {' | '.join(cells)} |" + (f"\n{'| --- ' * len(cells)}|" if is_head else ""), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the cases")
    parser.add_argument("--parts", nargs="+", choices=["speed", "accuracy"], default=["speed", "accuracy"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3, help="of each engine, on the prompt")
    # Decoding waits for memory, whose speed on a shared machine changes by a third from one second to the next.
    parser.add_argument("--decoding-turns", type=int, default=11)
    options = parser.parse_args()
    WORK_FOLDER.mkdir(parents=True, exist_ok=True)
    os.environ["RELAXC_CACHE_DIR"] = str(WORK_FOLDER / "cache")

    def chosen(size: str, forms: list[str]) -> list[str]:
        return [form for form in forms if re.search(options.only, f"{size}, {form}")]

    if "speed" in options.parts:
        print_row(["Case", f"Prompt of {PROMPT}", f"After {PASTS[0]}", "Of the bandwidth", f"After {PASTS[1]}"], True)
        for size in SIZES:
            for kind in ["Q4_0", "Q8_0", "F16"]:
                forms = [form for form in chosen(size, FORMS) if PEER_KINDS.get(form, form) == kind]
                for row in speeds(size, kind, forms, options) if forms else []:
                    print_row(row)
    if "accuracy" in options.parts:
        print_row(["Case", "KL in relaxc", "KL in the peer", "MB in relaxc", "MB in the peer"], True)
        for size in SIZES:
            forms = chosen(size, [*FORMS, "Q4_K_M"])
            for row in divergences(size, forms, options.threads) if forms else []:
                print_row(row)


if __name__ == "__main__":
    main()
