"""Downloads or makes the files that the programs read, in the current folder. ONNX Runtime runs what has to run."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from programs import PIPELINES, SENTENCES, kokoro, piper


def download(folder: str, repository: str, *patterns: str) -> None:
    snapshot_download(repository, local_dir=folder, allow_patterns=list(patterns))


def models() -> None:
    download("minilm", "Xenova/all-MiniLM-L6-v2", "*.json", "onnx/model.onnx", "onnx/model_quantized.onnx")
    download("sentences", "sentence-transformers/all-MiniLM-L6-v2", "*.json", "vocab.txt")
    download("sentences", "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    download("piper", "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx*")
    download("kokoro", "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")


def whisper() -> None:
    from optimum.exporters.onnx import main_export

    main_export("openai/whisper-tiny", "whisper", task="automatic-speech-recognition-with-past")
    for unmerged in ["decoder_model.onnx", "decoder_with_past_model.onnx"]:
        Path("whisper", unmerged).unlink()


def voices() -> None:
    style = np.random.default_rng(0).normal(0, 0.1, 256).astype("float32")
    np.savez("voices.npz", seeded=np.tile(style, (510, 1, 1)))


def intended_audio() -> None:
    """What ONNX Runtime makes of Kokoro when the phases of its first and last bins are as in PyTorch."""
    import onnx

    model = onnx.load("kokoro/onnx/model.onnx")
    nodes = model.graph.node
    [position] = [i for i, node in enumerate(nodes) if node.op_type == "STFT"]
    mask = np.ones((11, 2), "float32")
    mask[[0, -1], 1] = 0
    model.graph.initializer.append(onnx.numpy_helper.from_array(mask, "mask"))
    bins = {nodes[position].output[0]}
    nodes.insert(position + 1, onnx.helper.make_node("Mul", ["rounded", "mask"], [*bins]))
    nodes[position].output[0] = "rounded"
    for node in nodes:
        if node.op_type in ("Transpose", "Gather") and node.input[0] in bins:
            bins.add(node.output[0])
        elif node.op_type == "Greater" and node.input[0] in bins:
            node.op_type = "GreaterOrEqual"
    onnx.save(model, "intended.onnx")
    np.save("intended.npy", kokoro("intended.onnx")()["audio"])
    Path("intended.onnx").unlink()


def speech() -> None:
    from scipy.signal import resample_poly

    np.save("speech.npy", np.pad(resample_poly(piper()()["audio"], 320, 441), 8000).astype("float32"))


def page() -> None:
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("RGB", (1100, 500), "white")
    for row, sentence in enumerate(SENTENCES):
        ImageDraw.Draw(image).text((30, 30 + 55 * row), sentence[:70], "black", ImageFont.load_default(28))
    image.save("page.png")


def pipelines() -> None:
    from skl2onnx import to_onnx
    from sklearn.datasets import make_classification
    from sklearn.decomposition import PCA
    from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, StandardScaler
    from sklearn.svm import SVC

    rows, classes = make_classification(13_000, 30, n_informative=12, n_classes=3, random_state=0)
    rows, labels = rows.astype("float32"), np.array(["cheese", "fish", "wool"])[classes]
    steps = {
        "forest": [SimpleImputer(), RandomForestClassifier(random_state=0)],
        "boosting": [GradientBoostingClassifier(random_state=0)],
        "logistic": [StandardScaler(), PCA(20), LogisticRegression()],
        "svm": [StandardScaler(), SVC(probability=True, random_state=0)],
        "mlp": [MinMaxScaler(), MLPClassifier(random_state=0)],
    }
    for name in PIPELINES:
        fitted = make_pipeline(*steps[name]).fit(rows[:3000], labels[:3000])
        Path(f"{name}.onnx").write_bytes(to_onnx(fitted, rows[:1]).SerializeToString())
    np.save("rows.npy", rows[3000:])


def once(step: Callable[[], None]) -> None:
    if not (mark := Path(f".{step.__name__}")).exists():
        step()
        mark.touch()


if __name__ == "__main__":
    for step in [models, whisper, voices, intended_audio, speech, page, pipelines]:
        once(step)
