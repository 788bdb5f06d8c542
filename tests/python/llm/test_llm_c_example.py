"""`examples/c/generate_tokens.c`, which has only the runtime and its C API."""

import subprocess

import pytest
from support import ROOT
from talking_model import CONFIG, CONTEXT, greedy, plain, write_talking_model

import relaxc.llm

BUILD = ROOT / "build" / "dev"

pytestmark = pytest.mark.skipif(not (BUILD / "librelaxc_runtime.so").exists(), reason="`make build` has not been run")


@pytest.fixture(scope="module")
def generate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    relaxc.llm.load(write_talking_model(folder / "model")).save(folder / "model.rlx")
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT / 'include'}"]
    flags += [f"-L{BUILD}", "-lrelaxc_runtime", f"-Wl,-rpath,{BUILD}", "-o", folder / "program"]
    subprocess.run(["cc", ROOT / "examples" / "c" / "generate_tokens.c", *flags], check=True)

    def run(count, tokens):
        command = [folder / "program", folder / "model.rlx", *map(str, [count, *tokens])]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize("text", ["why", "one more"])
def test_it_gives_the_likeliest_tokens_until_an_end_token(generate, text):
    result = generate(40, plain(text))
    assert result.returncode == 0, result.stderr
    assert bytes(map(int, result.stdout.split())).decode() == greedy(plain(text), 40) != ""


def test_a_token_out_of_range(generate):
    result = generate(1, [5, CONFIG["vocab_size"]])
    assert result.returncode == 1
    assert "index-out-of-range" in result.stderr


def test_a_full_context(generate):
    result = generate(1, [5] * (CONTEXT + 1))
    assert result.returncode == 1
    assert "context-full" in result.stderr
