"""The models, where their files are kept, and inputs for them. Needs only NumPy."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]

EXPORTERS = ("torchscript", "dynamo", "dynamo-unoptimised")
FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "relaxc" / "zoo"
DETECTOR = FOLDER / "fasterrcnn.onnx"


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int | str, ...]
    """Numbers, names of dimensions, and sums of names such as "past + sequence"."""
    values: range | None = None
    """What an input of integers may hold. Any other is float32."""
    deviation: float = 1.0


@dataclass(frozen=True)
class Model:
    name: str
    repository: str | None
    """On Hugging Face, or None for one of `seeded.py`."""
    inputs: Sequence[Input]
    outputs: Sequence[str]
    shapes: Sequence[Mapping[str, int]]
    """Where it is checked. It is traced at the last, in which no dimension is 0 or 1."""
    exporters: Sequence[str] = EXPORTERS

    def path(self, exporter: str = "torchscript") -> Path:
        return FOLDER / self.name / exporter / "model.onnx"

    def reference_path(self, index: int) -> Path:
        """The inputs at `shapes[index]` and PyTorch's outputs for them, by name."""
        return FOLDER / self.name / f"reference-{index}.npz"

    def greedy_path(self) -> Path:
        """For a language model, a prompt and what PyTorch's greedy search adds to it."""
        return FOLDER / self.name / "greedy.json"

    def weights_path(self) -> Path:
        """A file that says "pretrained" or "seeded"."""
        return FOLDER / self.name / "weights.txt"

    def feed(self, **dims: int) -> Feed:
        """Seeded inputs with these dimensions. Masks hide nothing."""
        rng = np.random.default_rng(0)
        feed: Feed = {}
        for spec in self.inputs:
            shape = [d if isinstance(d, int) else sum(dims[name] for name in d.split(" + ")) for d in spec.shape]
            if spec.values is None:
                feed[spec.name] = rng.standard_normal(shape, np.float32) * spec.deviation
            else:
                feed[spec.name] = rng.integers(spec.values.start, spec.values.stop, shape)
        return feed


def _tokens(vocabulary: int) -> Input:
    return Input("input_ids", ("batch", "sequence"), range(vocabulary))


def _mask(length: str = "sequence", name: str = "attention_mask") -> Input:
    return Input(name, ("batch", length), range(1, 2))


def _cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def _encoder(name: str, repository: str, vocabulary: int, *others: Input) -> Model:
    shapes = [{"batch": batch, "sequence": length} for batch, length in [(1, 1), (1, 128), (3, 17)]]
    return Model(name, repository, [_tokens(vocabulary), _mask(), *others], ["last_hidden_state"], shapes)


def _decoder(name: str, repository: str, inputs: Sequence[Input], layers: int, heads: int, **dims: int) -> Model:
    """One graph for a prompt and for each step after it. The cache holds self-attention's keys and values."""
    cache = [Input(each, ("batch", heads, "past", 64)) for each in _cache_names("past_key_values", layers)]
    steps = [(1, 9, 0), (1, 1, 0), (1, 1, 40), (2, 5, 7)]
    shapes = [{"batch": batch, "sequence": length, "past": past, **dims} for batch, length, past in steps]
    return Model(name, repository, [*inputs, *cache], ["logits", *_cache_names("present", layers)], shapes)


def _language_model(name: str, repository: str, vocabulary: int, layers: int, heads: int) -> Model:
    return _decoder(name, repository, [_tokens(vocabulary), _mask("past + sequence")], layers, heads)


def _classifier(name: str, repository: str, *, any_size: bool = False) -> Model:
    size: tuple[int | str, ...] = ("height", "width") if any_size else (224, 224)
    shapes = [{"batch": batch} for batch in (1, 4, 2)]
    if any_size:
        for dims, (height, width) in zip(shapes, [(224, 224), (33, 65), (160, 97)], strict=True):
            dims.update(height=height, width=width)
    return Model(name, repository, [Input("pixel_values", ("batch", 3, *size))], ["logits"], shapes)


def _traced(name: str, spec: Input, *shapes: tuple[int, ...], repository: str | None = None) -> Model:
    """A model of one input and one output, which only TorchScript exports. `shapes` give its named dimensions."""
    names = [extent for extent in spec.shape if isinstance(extent, str)]
    dims = [dict(zip(names, shape, strict=True)) for shape in shapes]
    return Model(name, repository, [spec], ["output"], dims, EXPORTERS[:1])


_IMAGES = Input("images", ("batch", 3, "height", "width"))
_FEATURES = Input("features", ("batch", "sequence", 128))

MODELS = {
    model.name: model
    for model in [
        _classifier("resnet18", "microsoft/resnet-18", any_size=True),
        _classifier("resnet50", "microsoft/resnet-50", any_size=True),
        _classifier("mobilenetv2", "google/mobilenet_v2_1.0_224"),
        _language_model("distilgpt2", "distilbert/distilgpt2", 50257, layers=6, heads=12),
        _language_model("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", 49152, layers=30, heads=3),
        _encoder("distilbert", "distilbert/distilbert-base-uncased", 30522),
        _classifier("vit", "google/vit-base-patch16-224"),
        Model(
            "whisper-encoder",
            "openai/whisper-tiny",
            [Input("input_features", ("batch", 80, 3000))],
            ["last_hidden_state"],
            [{"batch": batch} for batch in (1, 3, 2)],
        ),
        _decoder(
            "whisper-decoder",
            "openai/whisper-tiny",
            [_tokens(51865), Input("encoder_hidden_states", ("batch", "source", 384))],
            layers=4,
            heads=6,
            source=1500,
        ),
        _encoder("t5-encoder", "google/flan-t5-small", 32100),
        _decoder(
            "t5-decoder",
            "google/flan-t5-small",
            [
                _tokens(32100),
                # As the encoder gives them. Larger ones saturate its unscaled attention, which amplifies any rounding.
                Input("encoder_hidden_states", ("batch", "source", 512), deviation=0.15),
                _mask("source", "encoder_attention_mask"),
            ],
            layers=8,
            heads=6,
            source=23,
        ),
        _encoder(
            "minilm",
            "sentence-transformers/all-MiniLM-L6-v2",
            30522,
            Input("token_type_ids", ("batch", "sequence"), range(2)),
        ),
        _traced("resnext50", Input("images", ("batch", 3, 224, 224)), (1,), (2,)),
        _traced("deeplabv3", _IMAGES, (1, 512, 512), (2, 129, 200)),
        _traced("unet", _IMAGES, (1, 256, 256), (2, 48, 80)),
        _traced("lstm", _FEATURES, (1, 1), (1, 200), (5, 17)),
        _traced("gru", _FEATURES, (1, 1), (1, 200), (5, 17)),
        _traced("detector", Input("images", (1, 3, 640, 640)), ()),
        _traced(
            "wav2vec2",
            Input("input_values", ("batch", "samples")),
            (1, 73600),
            (2, 9001),
            repository="facebook/wav2vec2-base-960h",
        ),
    ]
}
