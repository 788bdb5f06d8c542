"""Programs that use other people's libraries as their documentation shows. They know nothing of relaxc.

Each sets itself up, and gives what does its work once. The files that they read are made by `prepare.py`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

Work = Callable[[], dict[str, Any]]

SPEECH = "The ferry left before dawn, and by the time the fog lifted the passengers could see the lighthouse."
SENTENCES = [
    SPEECH,
    "Most of them were going to the market, where farmers from the islands sell cheese, wool and smoked fish.",
    "A few were students on their way back to the university.",
    "The captain said that the weather would turn in the afternoon, so the last crossing might be cancelled.",
    "Nobody seemed worried.",
    "There is a small hotel by the harbour, and its owner has never turned anyone away.",
    "In 1987 a storm kept forty people there for three nights.",
    "Two of them later married.",
]
DOCUMENTS = [" ".join(SENTENCES[first:end]) for first in range(8) for end in range(first + 1, 9)]
PIPELINES = ["forest", "boosting", "logistic", "svm", "mlp"]


def _fastembed(file: str) -> Work:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = f"minilm-{Path(file).stem}"
    source = ModelSource(hf="Xenova/all-MiniLM-L6-v2")
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, source, dim=384, model_file=file)
    model = TextEmbedding(name, specific_model_path="minilm")
    return lambda: {"embeddings": list(model.embed(DOCUMENTS))}


def fastembed() -> Work:
    return _fastembed("onnx/model.onnx")


def fastembed_quantised() -> Work:
    return _fastembed("onnx/model_quantized.onnx")


def piper() -> Work:
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load("piper/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    # The noise is still drawn. It is scaled to nothing, so that two engines can be compared.
    settings = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda: {"audio": next(iter(voice.synthesize(SPEECH, settings))).audio_float_array}


def kokoro(file: str = "kokoro/onnx/model.onnx") -> Work:
    from kokoro_onnx import Kokoro

    model = Kokoro(file, "voices.npz")
    return lambda: {"audio": model.create(SPEECH, voice="seeded", trim=False)[0]}


def silero_vad() -> Work:
    import numpy
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model = load_silero_vad(onnx=True)
    audio = torch.from_numpy(numpy.tile(numpy.load("speech.npy"), 4))
    return lambda: {"spans": [[span["start"], span["end"]] for span in get_speech_timestamps(audio, model)]}


def rapidocr() -> Work:
    from rapidocr import RapidOCR

    engine = RapidOCR()

    def work() -> dict[str, Any]:
        result = engine("page.png")
        return {"text": result.txts, "boxes": result.boxes}

    return work


def whisper() -> Work:
    import numpy
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained("whisper")
    model = ORTModelForSpeechSeq2Seq.from_pretrained("whisper")
    features = processor(numpy.load("speech.npy"), sampling_rate=16000, return_tensors="pt").input_features
    return lambda: {"text": processor.batch_decode(model.generate(features, language="en"), skip_special_tokens=True)}


def sentence_transformers() -> Work:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentences", backend="onnx", model_kwargs={"file_name": "onnx/model.onnx"})
    return lambda: {"embeddings": model.encode(DOCUMENTS)}


def _scikit_learn(batch: int, calls: int) -> Work:
    import numpy
    import onnxruntime

    sessions = [onnxruntime.InferenceSession(f"{name}.onnx") for name in PIPELINES]
    rows = numpy.load("rows.npy")

    def work() -> dict[str, Any]:
        feeds = [{"X": rows[call * batch : (call + 1) * batch]} for call in range(calls)]
        last = [[session.run(None, feed) for feed in feeds][-1] for session in sessions]
        return {"labels": [labels[-100:] for labels, _ in last], "chances": [[*rows[-1].values()] for _, rows in last]}

    return work


def scikit_learn_rows() -> Work:
    return _scikit_learn(1, 1000)


def scikit_learn_batch() -> Work:
    return _scikit_learn(10_000, 1)


def serve(name: str, results: str, answers: int) -> None:
    """Does the work once, and then for each line of input. Each time, it writes the seconds to the pipe `answers`."""
    import sys
    import time

    work = globals()[name]()
    with open(answers, "w", buffering=1) as pipe:
        first = work()
        print(0, file=pipe)
        import numpy

        numpy.savez(results, **first)
        for _ in sys.stdin:
            start = time.perf_counter()
            work()
            print(time.perf_counter() - start, file=pipe)


if __name__ == "__main__":
    import sys

    serve(sys.argv[1], sys.argv[2], int(sys.argv[3]))
