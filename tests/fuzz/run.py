"""Runs libFuzzer on each reader in turn: `run.py MINUTES [TARGET or FLAG]...`. `make fuzz-inputs` builds it first.

Each corpus stays in build/asan/corpus, and an input that fails is saved in build/asan/found. Once it is fixed, move
it to tests/fuzz/found as TARGET.WHAT, where the tests replay it.
"""

import io
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build" / "asan"
sys.path.append(str(ROOT / "tests" / "python" / "llm"))
TINY_DECODER = {"vocab_size": 2, "intermediate_size": 2, "num_attention_heads": 2, "num_key_value_heads": 1}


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


def gguf_seeds() -> Iterator[bytes]:
    from seeded_checkpoints import ARCHITECTURES, weights_of
    from seeded_gguf import BLOCK_TYPES, gguf_config_of, tensors_of, write_gguf

    def file_of(config: dict[str, object], kind: str) -> bytes:
        weights = weights_of(config)
        tensors, _ = tensors_of(config, weights, lambda name: "F16" if weights[name].shape[1] % 32 else kind)
        vocabulary = {"tokenizer.ggml.tokens": ["a", "b"], "tokenizer.ggml.eos_token_id": 1}
        with tempfile.TemporaryDirectory() as folder:
            return write_gguf(Path(folder, "seed.gguf"), config, tensors, vocabulary).read_bytes()

    for architecture in ARCHITECTURES:
        yield file_of(gguf_config_of(architecture, **TINY_DECODER, hidden_size=4, head_dim=8), "F16")
    for kind in ["F32", "BF16", *BLOCK_TYPES]:
        sizes = {"hidden_size": 256 if kind.endswith("_K") else 32, "head_dim": 2, "num_hidden_layers": 1}
        yield file_of(gguf_config_of("mistral", **TINY_DECODER, **sizes), kind)


def safetensors_seeds() -> Iterator[bytes]:
    from safetensors.numpy import save
    from seeded_checkpoints import ARCHITECTURES, VARIANTS, config_of, weights_of

    for usual in [*map(config_of, ARCHITECTURES), *VARIANTS.values()]:
        config = usual | TINY_DECODER | {"hidden_size": 4, "head_dim": 8}
        file = save(weights_of(config, "float16"))
        end = 8 + struct.unpack_from("<Q", file)[0]
        is_gemma3 = config["model_type"] == "gemma3_text"
        for written in [config, *([{"model_type": "gemma3", "text_config": config}] if is_gemma3 else [])]:
            text = json.dumps(written).encode()
            yield from [b"\0".join([text, file]), b"\0".join([text, file[8:end], file[end:]])]


TARGETS = {
    "npy": (npy_seeds, 1024),
    "artifact": (artifact_seeds, 32768),
    "script": (script_seeds, 4096),
    "onnx": (onnx_seeds, 2048),
    "gguf": (gguf_seeds, 16384),
    "safetensors": (safetensors_seeds, 16384),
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
