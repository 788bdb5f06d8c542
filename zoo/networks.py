"""Each model of the catalogue as a PyTorch module that takes and gives plain tensors."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicCache, EncoderDecoderCache

from . import seeded
from .catalogue import Model

# Calls a network with its inputs by name, and with the cache as `past_key_values` if it has one.
Call = Callable[..., torch.Tensor]


class Network(torch.nn.Module):
    """Takes the inputs of `model` in order, and gives its outputs."""

    def __init__(self, model: Model, network: torch.nn.Module, call: Call) -> None:
        super().__init__()
        self.names = [spec.name for spec in model.inputs if not spec.name.startswith("past_key_values")]
        self.network = network
        self.call = call

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        inputs, past = dict(zip(self.names, tensors, strict=False)), tensors[len(self.names) :]
        if not past:
            return (self.call(self.network, **inputs),)
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.call(self.network, **inputs, past_key_values=cache, use_cache=True)
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def _called(network: Any, **inputs: Any) -> torch.Tensor:
    return network(*inputs.values())


def _logits(network: Any, **inputs: Any) -> torch.Tensor:
    return network(**inputs).logits


def _states(network: Any, **inputs: Any) -> torch.Tensor:
    return network(**inputs).last_hidden_state


def _encoded(network: Any, **inputs: Any) -> torch.Tensor:
    return network.get_encoder()(**inputs).last_hidden_state


def _decoded(network: Any, past_key_values: DynamicCache, **inputs: Any) -> torch.Tensor:
    cache = EncoderDecoderCache(past_key_values, DynamicCache())
    return network.get_output_embeddings()(network.get_decoder()(**inputs, past_key_values=cache).last_hidden_state)


_KINDS: dict[str, tuple[str, Call]] = {
    "resnet18": ("AutoModelForImageClassification", _logits),
    "resnet50": ("AutoModelForImageClassification", _logits),
    "mobilenetv2": ("AutoModelForImageClassification", _logits),
    "vit": ("AutoModelForImageClassification", _logits),
    "distilgpt2": ("AutoModelForCausalLM", _logits),
    "smollm2": ("AutoModelForCausalLM", _logits),
    "distilbert": ("AutoModel", _states),
    "minilm": ("AutoModel", _states),
    "wav2vec2": ("AutoModelForCTC", _logits),
    "whisper-encoder": ("AutoModelForSpeechSeq2Seq", _encoded),
    "whisper-decoder": ("AutoModelForSpeechSeq2Seq", _decoded),
    "t5-encoder": ("AutoModelForSeq2SeqLM", _encoded),
    "t5-decoder": ("AutoModelForSeq2SeqLM", _decoded),
}


def _seeded_mobilenet() -> torch.nn.Module:
    torch.manual_seed(0)
    config = transformers.MobileNetV2Config(num_labels=1000, tf_padding=False)
    return seeded.calibrated(transformers.MobileNetV2ForImageClassification(config), 4, 3, 224, 224)


_SEEDED = {"mobilenetv2": _seeded_mobilenet}


def is_language_model(model: Model) -> bool:
    return model.repository is not None and _KINDS[model.name][0] == "AutoModelForCausalLM"


def load(model: Model) -> tuple[Network, str]:
    """The module, and whether its weights are "pretrained" or "seeded"."""
    if model.repository is None:
        torch.manual_seed(0)
        return Network(model, seeded.ARCHITECTURES[model.name](), _called).eval(), "seeded"
    loader, call = _KINDS[model.name]
    try:
        network = getattr(transformers, loader).from_pretrained(model.repository, dtype=torch.float32)
        weights = "pretrained"
    except OSError:
        if model.name not in _SEEDED:
            raise
        network, weights = _SEEDED[model.name](), "seeded"
    return Network(model, network, call).eval(), weights
