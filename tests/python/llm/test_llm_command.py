"""`relaxc generate`, and `relaxc compile` on a language model."""

import io
import os
import pty
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest
from decoder_checks import assert_logits
from reference_decoder import logits_after_each
from seeded_gguf import tensors_of, write_gguf
from support import run_python
from talking_model import CONFIG, WEIGHTS, chat, greedy, plain, write_talking_model

import relaxc.llm
from relaxc.llm._command import main

pytestmark = pytest.mark.xdist_group("llm-command")


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    folder = write_talking_model(tmp_path_factory.mktemp("model"))
    result = run_python("-m", "relaxc", "compile", folder, "-o", folder / "model.rlx")
    assert result.returncode == 0, result.stderr
    return str(folder / "model.rlx")


def test_a_prompt(artifact):
    result = run_python("-m", "relaxc", "generate", artifact, "Why?", "--max-tokens", 8)
    assert (result.returncode, result.stdout) == (0, greedy(chat(("user", "Why?")), 8) + "\n")
    assert re.fullmatch(r"\[prompt: 24 tokens at \d+ a second; text: \d+ tokens at [\d.]+ a second\]\n", result.stderr)


@pytest.mark.parametrize(
    ("options", "prompt"),
    [
        (["--raw"], plain("to be")),
        (["--system", "Be brief."], chat(("system", "Be brief."), ("user", "to be"))),
        (["--temperature", "2", "--top-k", "1", "--seed", "3", "--threads", "1"], chat(("user", "to be"))),
    ],
)
def test_options_with_a_prompt_from_a_pipe(artifact, options, prompt, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"to be")))
    assert main([artifact, "--max-tokens", "8", *options]) == 0
    assert capsys.readouterr().out == greedy(prompt, 8) + "\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["a" * 100], r"error\[context-full\]"),
        (["a", "--temperature", "-1"], r"error\[invalid-argument\].*temperature"),
        (["a", "--quantize", "q4"], "compiled already"),
    ],
)
def test_errors(artifact, options, message, capsys):
    assert main([artifact, *options]) == 1
    assert re.search(message, capsys.readouterr().err)


def test_a_model_that_is_not_there(tmp_path, capsys):
    assert main([str(tmp_path / "absent.gguf"), "a"]) == 1
    assert "absent.gguf` does not exist" in capsys.readouterr().err


def test_compiling_gguf(tmp_path):
    path = write_gguf(tmp_path / "model.gguf", CONFIG, tensors_of(CONFIG, WEIGHTS)[0])
    result = run_python("-m", "relaxc", "compile", path, "-o", tmp_path / "model.rlx")
    assert result.returncode == 0, result.stderr
    path.unlink()
    logits = relaxc.llm.load(tmp_path / "model.rlx").start().feed(plain("to be"))
    assert_logits(logits, logits_after_each(CONFIG, WEIGHTS, plain("to be"))[-1])


def test_a_chat_on_a_terminal(artifact):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "PYTHONPATH": str(Path(relaxc.__file__).parents[1]), "TERM": "dumb"}
    command = [sys.executable, "-m", "relaxc", "generate", artifact, "--max-tokens", "5"]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)

    def answer_to(keys):
        os.write(ours, keys.encode())
        shown = b""
        while not shown.endswith(b"\n> "):
            assert select.select([ours], [], [], 120)[0], shown
            shown += os.read(ours, 4096)
        return shown.decode().replace("\r", "")

    try:
        assert "Ctrl-D ends the chat" in answer_to("")
        first = greedy(chat(("user", "Why?")), 5)
        assert answer_to("Why?\n").startswith(f"Why?\n{first}\n[prompt: 24 tokens")
        # A question that fails is no part of the conversation.
        assert "error[context-full]" in answer_to("a" * 70 + "\n")
        prompt = chat(("user", "Why?"), ("assistant", first), ("user", "So?"))
        shown = re.match(r"So\?\n(\w*)\n\[prompt: (\d+) tokens", answer_to("So?\n"))
        assert shown[1] == greedy(prompt, 5)
        assert int(shown[2]) <= len(prompt) - 24
        os.write(ours, b"\x04")
        assert process.wait(120) == 0
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
