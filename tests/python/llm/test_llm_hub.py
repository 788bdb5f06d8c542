import hashlib
import json
from pathlib import Path

import httpx2
import huggingface_hub
import pytest
from huggingface_hub.utils._http import default_client_factory

import relaxc
from relaxc.llm._hub import resolve
from relaxc.llm._tokenizer import tokenizer_files

COMMIT = "1" * 40
WANTED = ["config.json", "model-1-of-1.safetensors", "model.safetensors.index.json", "tokenizer.json"]
UNWANTED = ["README.md", "consolidated.safetensors", "model.onnx", "onnx/config.json", "old/model.safetensors"]
GENAI = ["genai_config.json", "model.onnx", "model.onnx.data"]
REPOSITORIES = {
    "owner/plain": WANTED + UNWANTED,
    "owner/genai": [*GENAI, "cuda/model.onnx"],
    "owner/quantised": ["README.md", "q8.gguf", "small/q[4].gguf"],
    "owner/gated": WANTED,
}


class Hub:
    """Answers the client within this process. Each file holds its own name."""

    reachable = True
    requests = 0

    def __call__(self, request):
        self.requests += 1
        if not self.reachable:
            raise httpx2.ConnectError("no route")
        owner, name, *rest = request.url.path.removeprefix("/api/models").split("/")[1:]
        repository = f"{owner}/{name}"
        if repository not in REPOSITORIES:
            return httpx2.Response(404, headers={"X-Error-Code": "RepoNotFound"})
        if rest[:1] == ["tree"]:
            entries = [{"type": "file", "path": f, "size": len(f), "oid": digest(f)} for f in REPOSITORIES[repository]]
            return httpx2.Response(200, json=entries)
        if rest[:1] != ["resolve"]:
            siblings = [{"rfilename": f} for f in REPOSITORIES[repository]]
            return httpx2.Response(200, json={"id": repository, "sha": COMMIT, "siblings": siblings})
        if name == "gated":
            return httpx2.Response(403, headers={"X-Error-Code": "GatedRepo"})
        file = "/".join(rest[2:])
        return httpx2.Response(200, headers={"X-Repo-Commit": COMMIT, "ETag": json.dumps(digest(file))}, text=file)


def digest(text):
    return hashlib.sha1(text.encode()).hexdigest()


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    hub = Hub()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(hub)))
    yield hub
    huggingface_hub.set_client_factory(default_client_factory)


def contents(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_an_existing_path_comes_first(hub):
    Path("owner/plain").mkdir(parents=True)
    assert resolve("owner/plain") == resolve(Path("owner/plain")) == Path("owner/plain")
    assert hub.requests == 0


def test_only_what_the_model_needs_is_downloaded_and_only_once(hub, capfd):
    assert tokenizer_files("owner/plain") == {"tokenizer.json": "tokenizer.json"}
    assert not list(Path("cache").rglob("*.safetensors"))
    folder = resolve("owner/plain")
    assert contents(folder) == WANTED
    assert contents(resolve("owner/genai")) == GENAI
    hub.requests = 0
    assert resolve("owner/plain") == folder
    assert hub.requests == 0
    assert capfd.readouterr().err == ""


def test_one_gguf_file(hub):
    file = resolve("owner/quantised/small/q[4].gguf")
    assert file.read_text() == "small/q[4].gguf"
    assert contents(file.parent.parent) == ["small", "small/q[4].gguf"]
    hub.reachable = False
    assert resolve("owner/quantised/small/q[4].gguf") == file


def test_progress_shows_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    resolve("owner/plain")
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("path", ["model.gguf", "./models/x.gguf", "models/x.gguf", "/no/such", "a/b/c", "../a", ""])
def test_a_missing_path_is_not_looked_up(hub, path):
    with pytest.raises(relaxc.Error, match=r"error\[io\]: .* does not exist"):
        resolve(path)
    assert hub.requests == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("owner/absent", "neither a path nor a repository"),
        ("owner/gated", "is gated"),
        ("owner/quantised", r"GGUF files:\n  owner/quantised/q8.gguf\n  owner/quantised/small/q\[4\].gguf"),
        ("owner/quantised/q2.gguf", r"no file `q2.gguf`.*\n  owner/quantised/q8.gguf"),
    ],
)
def test_a_repository_that_does_not_serve(name, message):
    with pytest.raises(relaxc.Error, match=rf"error\[io\]: .*{message}"):
        resolve(name)


def test_no_network(hub):
    hub.reachable = False
    with pytest.raises(relaxc.Error, match=r"error\[io\]: cannot download `owner/plain`.*no route"):
        resolve("owner/plain")
