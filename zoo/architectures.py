"""Small networks of many designs from torchvision and transformers, with seeded weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torchvision import models

from .catalogue import Input, Model
from .seeded import calibrated


@dataclass(frozen=True)
class Architecture:
    model: Model
    make: Callable[[], nn.Module]

    def load(self) -> nn.Module:
        torch.manual_seed(0)
        return self.make().eval()


class _FirstOutput(nn.Module):
    def __init__(self, network: nn.Module, names: list[str], **options: Any) -> None:
        super().__init__()
        self.network, self.names, self.options = network, names, options

    def forward(self, *tensors: Tensor) -> Tensor:
        outputs = self.network(**dict(zip(self.names, tensors, strict=True)), **self.options)
        return next(iter(outputs.values()))


# No two extents are equal, and none is 1: PyTorch would take either for a rule, and trace again when it is broken.
_SHAPES = [
    {"batch": 2, "sequence": 19, "target": 9, "height": 96, "width": 128, "samples": 4000},
    {"batch": 5, "sequence": 37, "target": 6, "height": 160, "width": 224, "samples": 2701},
    {"batch": 4, "sequence": 11, "target": 14, "height": 128, "width": 192, "samples": 3333},
]
_ANY_IMAGE = Input("pixel_values", ("batch", 3, "height", "width"))
_TOKENS = Input("input_ids", ("batch", "sequence"), range(3, 200))
_MASK = Input("attention_mask", ("batch", "sequence"), range(1, 2))
_TARGET = Input("decoder_input_ids", ("batch", "target"), range(3, 200))
_SOUND = Input("input_values", ("batch", "samples"))

_LAYERS = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
_ENCODER = {**_LAYERS, "intermediate_size": 96}
_TEXT = {**_ENCODER, "vocab_size": 200}
_DECODER = {**_TEXT, "num_key_value_heads": 2, "pad_token_id": 0}
_PAIR = {"vocab_size": 200, "d_model": 64, "encoder_layers": 2, "decoder_layers": 2}

ARCHITECTURES: dict[str, Architecture] = {}


def _image(side: int) -> Input:
    return Input("pixel_values", ("batch", 3, side, side))


def _add(name: str, make: Callable[[], nn.Module], *inputs: Input) -> None:
    ARCHITECTURES[name] = Architecture(Model(name, None, inputs, ["output"], _SHAPES), make)


def _vision(name: str, make: Callable[[], nn.Module], spec: Input = _ANY_IMAGE) -> None:
    shape = [_SHAPES[2].get(extent, extent) if isinstance(extent, str) else extent for extent in spec.shape]
    _add(name, lambda: calibrated(_unzeroed(make()), *shape), spec)


def _unzeroed(network: nn.Module) -> nn.Module:
    """Some layers start as zeros, and would hide all that comes before them."""
    for parameter in network.parameters():
        if not parameter.any():
            nn.init.normal_(parameter, std=0.05)
    return network


def _transformer(name: str, kind: str, *inputs: Input, **settings: Any) -> None:
    def make() -> nn.Module:
        config = transformers.AutoConfig.for_model(name, **settings)
        network = getattr(transformers, f"AutoModel{kind}").from_config(config)
        options = {"use_cache": False} if kind.endswith("LM") else {}
        return _FirstOutput(_unzeroed(network), [spec.name for spec in inputs], **options)

    _add(name, make, *inputs)


def _convnext() -> nn.Module:
    stages = [(24, 48, 1), (48, 96, 2), (96, None, 1)]
    return models.ConvNeXt([models.convnext.CNBlockConfig(*stage) for stage in stages], layer_scale=0.5)


def _lraspp() -> nn.Module:
    return _FirstOutput(models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None), ["input"])


_vision("squeezenet", models.squeezenet1_1)
_vision("densenet", lambda: models.DenseNet(growth_rate=16, block_config=(2, 3, 2, 2)))
_vision("shufflenet", models.shufflenet_v2_x0_5)
_vision("mobilenetv3", models.mobilenet_v3_small)
_vision("efficientnet", models.efficientnet_b0)
_vision("regnet", models.regnet_y_400mf)
_vision("googlenet", lambda: models.googlenet(aux_logits=False, init_weights=False))
_vision("convnext", _convnext)
_vision("lraspp", _lraspp)
_vision("vision_transformer", lambda: models.VisionTransformer(64, 8, 2, 4, 64, 96), _image(64))
_vision("swin", lambda: models.SwinTransformer([4, 4], 32, [2, 2], [2, 4], [7, 7]), _image(112))
_vision("r2plus1d", models.video.r2plus1d_18, Input("clips", ("batch", 3, 8, 32, 32)))

_transformer("albert", "", _TOKENS, _MASK, **_TEXT)
_transformer("deberta-v2", "", _TOKENS, _MASK, **_TEXT, relative_attention=True, pos_att_type=["p2c", "c2p"])
_transformer("mpnet", "", _TOKENS, _MASK, **_TEXT)
_transformer("modernbert", "", _TOKENS, _MASK, **_TEXT, pad_token_id=0, local_attention=16)
_transformer("roformer", "", _TOKENS, _MASK, **_TEXT)
_transformer("clip_text_model", "", _TOKENS, _MASK, **_TEXT)
_transformer("qwen3", "ForCausalLM", _TOKENS, _MASK, **_DECODER, head_dim=16)
_transformer("gemma2", "ForCausalLM", _TOKENS, _MASK, **_DECODER, head_dim=16, sliding_window=8)
_transformer("phi3", "ForCausalLM", _TOKENS, _MASK, **_DECODER)
_transformer("gpt_neox", "ForCausalLM", _TOKENS, _MASK, **_TEXT)
_transformer("bloom", "ForCausalLM", _TOKENS, _MASK, **_LAYERS, vocab_size=200)
_transformer("opt", "ForCausalLM", _TOKENS, _MASK, **_LAYERS, vocab_size=200, ffn_dim=96)
_transformer("mixtral", "ForCausalLM", _TOKENS, _MASK, **_DECODER, num_local_experts=4)
_transformer("bart", "ForSeq2SeqLM", _TOKENS, _MASK, _TARGET, **_PAIR, encoder_ffn_dim=96, decoder_ffn_dim=96)
_transformer("dinov2", "", _ANY_IMAGE, **_LAYERS, image_size=64, patch_size=16)
_transformer("siglip_vision_model", "", _image(64), **_ENCODER, image_size=64)
_transformer("segformer", "ForSemanticSegmentation", _ANY_IMAGE, depths=[1, 1, 1, 1])
_transformer("wavlm", "", _SOUND, **_ENCODER, conv_dim=[32] * 7)
