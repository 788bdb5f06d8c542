"""SmolLM2 as the other engines for language models take it.

`python -m zoo.language_models` makes ONNX Runtime GenAI's folders, and needs PyTorch. GGUF files are made on first use.
"""

import ctypes
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

from .catalogue import FOLDER

SIZES = ["135M", "360M"]
# Each setting of config.json, and the method of GGUF's writer that takes it.
_SETTINGS = {
    "num_hidden_layers": "add_block_count",
    "max_position_embeddings": "add_context_length",
    "hidden_size": "add_embedding_length",
    "intermediate_size": "add_feed_forward_length",
    "num_attention_heads": "add_head_count",
    "num_key_value_heads": "add_head_count_kv",
    "rope_theta": "add_rope_freq_base",
    "rms_norm_eps": "add_layer_norm_rms_eps",
    "bos_token_id": "add_bos_token_id",
    "eos_token_id": "add_eos_token_id",
}


def checkpoint(size: str) -> Path:
    return Path(snapshot_download(f"HuggingFaceTB/SmolLM2-{size}-Instruct", allow_patterns=["*.json", "*.safetensors"]))


def genai_folder(size: str) -> Path:
    return FOLDER / f"smollm2-{size}" / "genai"


def gguf_file(size: str, kind: str) -> Path:
    """`kind` is as llama.cpp's quantiser names it, such as F16 or Q4_0."""
    path = FOLDER / f"smollm2-{size}" / f"{kind}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_stem("unfinished")
        if kind == "F16":
            _convert(checkpoint(size), draft)
        else:
            _quantize(gguf_file(size, "F16"), draft, kind)
        draft.rename(path)
    return path


def _add_tokenizer(writer: Any, folder: Path) -> None:
    import gguf

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokens = [token for _, token in sorted((number, token) for token, number in tokenizer["model"]["vocab"].items())]
    controls = {added["id"] for added in tokenizer["added_tokens"] if added["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if i in controls else "NORMAL"] for i in range(len(tokens))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text())["chat_template"])


def _convert(folder: Path, path: Path) -> None:
    import gguf
    import ml_dtypes  # noqa: F401 (it gives NumPy bfloat16)
    from safetensors.numpy import load_file

    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    for setting, method in _SETTINGS.items():
        getattr(writer, method)(config[setting])
    _add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    pairs = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, weights in load_file(folder / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = weights.reshape(-1, 2, pairs, weights.shape[1]).transpose(0, 2, 1, 3).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, [".weight"]), weights.astype("f2" if weights.ndim == 2 else "f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _quantize(source: Path, path: Path, kind: str) -> None:
    import llama_cpp
    from llama_cpp._logger import set_verbose

    set_verbose(False)
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if llama_cpp.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(options)) != 0:
        raise RuntimeError(f"llama.cpp cannot make {kind} of {source}")


def main() -> None:
    for size in SIZES:
        folder = genai_folder(size)
        if not (folder / "genai_config.json").exists():
            places = ["-i", str(checkpoint(size)), "-o", str(folder), "-c", str(folder.with_name("scratch"))]
            options = ["-p", "int4", "-e", "cpu", "--extra_options", "prune_lm_head=true", "hf_token=false"]
            subprocess.run([sys.executable, "-m", "onnxruntime_genai.models.builder", *places, *options], check=True)


if __name__ == "__main__":
    main()
