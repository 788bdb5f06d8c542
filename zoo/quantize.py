"""The models of the zoo as ONNX Runtime's own tools quantise them."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16

from .catalogue import FOLDER, Feed, Model

# Importing the quantisers turns on every library's log.
logging.disable(logging.WARNING)


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feed: Feed) -> None:
        self._feeds = iter([feed])

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def _static(**options: Any) -> Callable[[Path, Path, Feed], None]:
    def quantize(source: Path, result: Path, feed: Feed) -> None:
        with tempfile.TemporaryDirectory() as folder:
            prepared = Path(folder, "model.onnx")
            quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
            quantization.quantize_static(prepared, result, _Samples(feed), **options)

    return quantize


def _in_blocks(**options: Any) -> Callable[[Path, Path, Feed], None]:
    def quantize(source: Path, result: Path, _: Feed) -> None:
        quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, **options)
        quantizer.process()
        onnx.save(quantizer.model.model, result)

    return quantize


def _halved(source: Path, result: Path, _: Feed) -> None:
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), result)


FORMS: dict[str, Callable[[Path, Path, Feed], None]] = {
    "dynamic": lambda source, result, _: quantization.quantize_dynamic(source, result),
    "QDQ": _static(per_channel=True, activation_type=quantization.QuantType.QUInt8),
    "signed QDQ": _static(),
    "QOperator": _static(quant_format=quantization.QuantFormat.QOperator, activation_type=quantization.QuantType.QUInt8),
    "float16": _halved,
    "MatMulNBits": _in_blocks(is_symmetric=False),
    "MatMulNBits with 8-bit activations": _in_blocks(is_symmetric=True, accuracy_level=4),
}


def quantized(model: Model, form: str, feed: Feed) -> Path:
    """The file of `model` in one of `FORMS`, made on first use and calibrated on `feed`."""
    path = FOLDER / model.name / form.replace(" ", "-") / "model.onnx"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        FORMS[form](model.path(), path.with_stem("unfinished"), feed)
        path.with_stem("unfinished").rename(path)
    return path
