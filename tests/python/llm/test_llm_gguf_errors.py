"""What can be wrong with a GGUF file."""

import os
import struct

import numpy as np
import pytest
from seeded_checkpoints import weights_of
from seeded_gguf import gguf_config_of, tensors_of, write_gguf
from support import LFS_POINTER, raises

import relaxc.llm

UNSUPPORTED, INVALID = "unsupported", "invalid-model"


def written(folder, architecture="mistral", metadata=None, changes=None):
    """A change to None takes the tensor out."""
    config = gguf_config_of(architecture)
    tensors = tensors_of(config, weights_of(config))[0] | (changes or {})
    return write_gguf(folder / "model.gguf", config, {name: own for name, own in tensors.items() if own}, metadata)


def assert_refused(path, code, message):
    with raises(code, message):
        relaxc.llm.load(path)


@pytest.mark.parametrize(
    ("architecture", "name", "value", "code", "message"),
    [
        ("mistral", "general.architecture", "mamba", UNSUPPORTED, 'is "mamba".*gemma2, gemma3, llama'),
        ("mistral", "general.type", "adapter", UNSUPPORTED, 'is "adapter"'),
        ("mistral", "split.count", 3, UNSUPPORTED, "one of several parts"),
        ("mistral", "llama.attention.clamp_kqv", 8.0, UNSUPPORTED, "is not understood"),
        ("mistral", "llama.expert_count", 8, UNSUPPORTED, "is 8"),
        ("mistral", "llama.attention.causal", False, UNSUPPORTED, "is false"),
        ("mistral", "llama.attention.value_length", 4, UNSUPPORTED, "is 4"),
        ("mistral", "llama.attention.head_count", [4, 4], INVALID, "must be an integer"),
        ("mistral", "llama.attention.key_length", 2**24, INVALID, "must be from 1 to 4096"),
        ("mistral", "llama.attention.sliding_window", -4, INVALID, "cannot be -4"),
        ("mistral", "llama.block_count", None, INVALID, "is missing"),
        ("mistral", "llama.block_count", 2**24, INVALID, "must be from 1 to 1024"),
        ("mistral", "llama.rope.dimension_count", 6, UNSUPPORTED, "is 6, but only 12"),
        ("mistral", "llama.rope.scaling.type", "ntk", UNSUPPORTED, 'is "ntk"'),
        ("mistral", "llama.rope.scaling.type", "longrope", INVALID, "`rope_factors_long.weight` is missing"),
        ("mistral", "llama.rope.scaling.factor", float("nan"), INVALID, "must be finite"),
        ("phi3", "phi3.rope.dimension_count", 10, INVALID, "must be from 1 to 8"),
        ("gemma2", "gemma2.final_logit_softcapping", -1.0, INVALID, "must be finite and above 0"),
        ("gemma3_text", "gemma3.attn_logit_softcapping", 50.0, UNSUPPORTED, "is 50"),
    ],
)
def test_settings(architecture, name, value, code, message, tmp_path):
    assert_refused(written(tmp_path, architecture, {name: value}), code, f"`{name}` .*{message}")


@pytest.mark.parametrize(
    ("name", "tensor", "code", "message"),
    [
        ("blk.1.ffn_up.weight", None, INVALID, "is missing"),
        ("token_embd.weight", None, INVALID, "is missing"),
        ("blk.0.ffn_gate_inp.weight", (np.ones((2, 32), "float32"), "F32"), UNSUPPORTED, "has no place"),
        ("blk.1.attn_q.bias", (np.ones(48, "float32"), "F32"), UNSUPPORTED, "has no place"),
        ("blk.0.attn_q.weight", (np.ones((47, 32), "float32"), "F32"), INVALID, r"\(47, 32\).*\(48, 32\)"),
        ("output.weight", (np.zeros((50, 66), "uint8"), "IQ2_XXS"), UNSUPPORTED, "quantisation iq2_xxs.*q4_k"),
        ("output_norm.weight", (np.zeros(34, "uint8"), "Q8_0"), UNSUPPORTED, "only matrices can be quantised"),
    ],
)
def test_tensors(name, tensor, code, message, tmp_path):
    assert_refused(written(tmp_path, changes={name: tensor}), code, f"`{name}` .*{message}")


def test_a_file_that_is_cut_anywhere(tmp_path):
    path = written(tmp_path)
    for size in [path.stat().st_size - 1, 5000, *range(2000, 30, -7), *range(30, -1, -1)]:
        os.truncate(path, size)
        assert_refused(path, INVALID, "truncated")


# An entry of the table is a name, a rank, two extents, a type and an offset.
HEAD = b"\x0d\0\0\0\0\0\0\0output.weight"


@pytest.mark.parametrize(
    ("after", "skip", "replacement", "code", "message"),
    [
        (b"", 0, b"GGML", INVALID, "no GGUF file"),
        (b"GGUF", 0, struct.pack("<I", 1), UNSUPPORTED, "version 1"),
        (b"GGUF", 0, struct.pack(">I", 3), UNSUPPORTED, "little-endian"),
        (b"GGUF", 4, struct.pack("<Q", 2**64 - 1), INVALID, "its header claims 18446744073709551615 items"),
        (b"GGUF", 20, struct.pack("<Q", 2**64 - 1), INVALID, "inside its metadata"),
        (b"GGUF", 20, struct.pack("<Q", 70000), INVALID, "a name in its metadata has 70000 bytes"),
        (b"general.architecture", 0, struct.pack("<I", 13), INVALID, "unknown type 13"),
        (b"general.architecture", 0, struct.pack("<IIQ", 9, 0, 2**30), INVALID, "claims 1073741824 items"),
        (b"llama.attention.", 0, b"key_length", INVALID, "`llama.attention.key_length` is given twice"),
        (b"blk.", 0, b"1", INVALID, "is listed twice"),
        (HEAD, 0, struct.pack("<I", 2**31), INVALID, "has rank 2147483648"),
        (HEAD, 4, struct.pack("<QQ", 2**32, 2**32), INVALID, "impossible shape"),
        (HEAD, 20, struct.pack("<I", 99), UNSUPPORTED, "quantisation number 99"),
        (HEAD, 20, struct.pack("<I", 12), INVALID, "q4_k needs rows of whole blocks of 256"),
        (HEAD, 24, struct.pack("<Q", 4), INVALID, "no multiple of 32"),
        (HEAD, 24, struct.pack("<Q", 32), INVALID, "overlaps `token_embd.weight`"),
        (HEAD, 24, struct.pack("<Q", 2**64 - 32), INVALID, "but the file ends"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file(after, skip, replacement, code, message, tmp_path):
    path = written(tmp_path)
    content = bytearray(path.read_bytes())
    at = content.index(after) + len(after) + skip
    content[at : at + len(replacement)] = replacement
    path.write_bytes(content)
    assert_refused(path, code, message)


def test_a_pointer_of_git_lfs_is_named(tmp_path):
    (tmp_path / "model.gguf").write_text(LFS_POINTER)
    assert_refused(tmp_path / "model.gguf", INVALID, "git lfs pull")
