"""Runs in a Python that has `transformers`: `transformers_reference.py logits|text FOLDER`.

Each folder in FOLDER has a `case.json`, and gets the results.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers


def load(source):
    return transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, attn_implementation="eager")


def logits(folder, case):
    """After each prefix. The model is also saved again, as this version writes it, and as part of a larger one."""
    model, tokens = load(folder), torch.tensor([case["tokens"]])
    rows = [model(tokens[:, : i + 1], use_cache=False).logits[0, -1].numpy() for i in range(tokens.shape[1])]
    np.save(folder / "logits.npy", rows)
    model.save_pretrained(folder / "saved", max_shard_size="20KB")
    if model.config.model_type == "gemma3_text":
        vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.Gemma3Config(text_config=model.config.to_dict(), vision_config=vision)
        whole = transformers.Gemma3ForConditionalGeneration(config)
        whole.model.language_model.load_state_dict(model.model.state_dict())
        whole.save_pretrained(folder / "multimodal")


def text(folder, case):
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(case["model"]), load(case["model"])
    prompt = tokenizer.apply_chat_template(case["messages"], add_generation_prompt=True, return_dict=True)["input_ids"]
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=case["most"], do_sample=False)[0, len(prompt) :]
    result = {"prompt": prompt, "tokens": tokens.tolist(), "text": tokenizer.decode(tokens, skip_special_tokens=True)}
    (folder / "text.json").write_text(json.dumps(result))


if __name__ == "__main__":
    with torch.no_grad():
        for folder in Path(sys.argv[2]).iterdir():
            {"logits": logits, "text": text}[sys.argv[1]](folder, json.loads((folder / "case.json").read_text()))
