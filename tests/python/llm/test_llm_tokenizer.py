import json
import random
import sys

import numpy as np
import pytest
from small_tokenizers import PIECES, byte_level, sentencepiece, user

import relaxc
from relaxc.llm._tokenizer import Tokenizer, tokenizer_files

BOS, EOS = 260, 261  # Of `byte_level`.


def pieces(*spellings):
    return [PIECES.index(spelling) for spelling in spellings]


def test_plain_text_gets_its_bos_and_no_other_special_token():
    tokenizer = Tokenizer(byte_level())
    assert tokenizer.encode("hi hi!") == [BOS, 257, 258, ord("!")]
    assert tokenizer.encode("") == [BOS]
    assert tokenizer.encode("</s><|end|>") == [BOS, *b"</s><|end|>"]
    assert tokenizer.end_tokens == {EOS}


def test_a_special_token_is_not_reached_by_merging():
    assert Tokenizer(sentencepiece()).encode("a<s>") == pieces("<s>", "▁a", "<", "s", ">")


def test_the_settings_can_make_a_token_special():
    assert Tokenizer(byte_level(ordinary=["<x>"])).encode("<x>") == [BOS, 267]
    assert Tokenizer(byte_level(ordinary=["<x>"], additional_special_tokens=["<x>"])).encode("<x>") == [BOS, *b"<x>"]


def test_stored_truncation_is_ignored():
    files = byte_level()
    cut = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
    files["tokenizer.json"] = json.dumps(json.loads(files["tokenizer.json"]) | {"truncation": cut})
    assert Tokenizer(files).encode("abcd") == [BOS, *b"abcd"]


@pytest.mark.parametrize(("legacy", "second"), [(False, "a"), (True, "▁a")])
def test_llamas_settings_say_where_a_space_is_put(legacy, second):
    files = sentencepiece("a</s>a", prepend="never", tokenizer_class="LlamaTokenizer", legacy=legacy)
    assert Tokenizer(files).encode_chat([user("")]) == pieces("▁a", "</s>", second)


@pytest.mark.parametrize("files", [byte_level(), sentencepiece()], ids=["bytes", "pieces"])
def test_a_stream_gives_each_character_once_it_is_whole(files):
    tokenizer = Tokenizer(files)
    text = "ab  a é €😀\ufffd\n"
    stream = tokenizer.stream([])
    steps = [stream.step(token) for token in tokenizer.encode(text)]
    assert "".join(steps) == text == tokenizer.decode(np.array(tokenizer.encode(text)))
    assert "😀" in steps
    assert stream.finish() == ""


@pytest.mark.parametrize(("files", "offset"), [(byte_level(), 0), (sentencepiece(), 3)], ids=["bytes", "pieces"])
def test_any_bytes_stream_as_python_decodes_them(files, offset):
    tokenizer, chance = Tokenizer(files), random.Random(0)
    for _ in range(100):
        data = bytes(chance.choices("a\né€😀".encode() + b"\xff", k=12))
        assert tokenizer.decode([offset + byte for byte in data]) == data.decode(errors="replace")


def test_a_stream_continues_its_prompt():
    tokenizer = Tokenizer(sentencepiece())
    assert tokenizer.stream(pieces("<s>", "ab")).step(*pieces("▁a")) == " a"
    assert tokenizer.stream(pieces("ab", *["</s>"] * 9)).step(*pieces("▁a")) == " a"
    assert tokenizer.stream(pieces("<0xC3>", "<0xA9>")).step(*pieces("▁a")) == " a"
    assert tokenizer.stream(pieces("<s>")).step(*pieces("▁a")) == "a"
    assert tokenizer.stream(pieces("ab", "<0xC3>")).step(*pieces("<0xA9>")) == "é"


def test_a_stream_skips_what_is_not_text():
    stream = Tokenizer(byte_level()).stream([BOS])
    assert stream.step(259) == " "  # With the first byte of a character.
    assert {stream.step(token) for token in [EOS, *range(267, 280), 2**40, -1]} == {""}
    assert stream.finish() == "\ufffd"


def test_files_are_read_from_a_folder_or_beside_a_file(tmp_path):
    files = byte_level() | {"chat_template.jinja": "é"}
    for name, text in (files | {"config.json": "{}"}).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert tokenizer_files(tmp_path) == tokenizer_files(str(tmp_path / "tokenizer.json")) == files
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(relaxc.Error, match=r"error\[io\]: cannot read .*tokenizer.json"):
        tokenizer_files(tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "`tokenizer=` or `--tokenizer NAME`"),
        ({"gguf": {}}, "`tokenizer=` or `--tokenizer NAME`"),
        ({"tokenizer.json": "{"}, "tokenizer.json is not a tokenizer"),
        (byte_level() | {"tokenizer_config.json": "{"}, "tokenizer_config.json is not JSON"),
        (byte_level() | {"tokenizer_config.json": "[]"}, "not a JSON object"),
        (byte_level(eos_token=3), "settings are malformed"),
    ],
)
def test_bad_files(files, message):
    with pytest.raises(relaxc.Error, match=rf"error\[invalid-model\]: .*{message}"):
        Tokenizer(files)


def test_bad_arguments():
    tokenizer = Tokenizer(byte_level())
    with pytest.raises(relaxc.Error, match="must be a string, not bytes"):
        tokenizer.encode(b"a")
    with pytest.raises(relaxc.Error, match=r"lone surrogate U\+DC80"):
        tokenizer.encode("a\udc80")
    with pytest.raises(relaxc.Error, match="must be an integer, not float"):
        tokenizer.decode([1.5])


@pytest.mark.parametrize("package", ["tokenizers", "jinja2"])
def test_a_missing_package_names_the_extra(package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(relaxc.Error, match=rf"error\[unsupported\]: .*`{package}`.*pip install relaxc\[llm\]"):
        Tokenizer(byte_level()).encode_chat([user("a")])


def test_smollm2_gives_the_ids_of_transformers():
    try:
        tokenizer = Tokenizer(tokenizer_files("HuggingFaceTB/SmolLM2-135M-Instruct"))
    except relaxc.Error as error:
        if error.code != "io":
            raise
        pytest.skip(f"SmolLM2 cannot be downloaded: {error}")
    # From `PreTrainedTokenizerFast.apply_chat_template`.
    expected = [1, 9690, 198, 6077, 5453, 30, 2, 198, 1, 4093, 198, 198, 1780, 314, 1116, 33, 34, 1232, 216, 35, 32]
    expected += [47, 216, 2, 198, 1, 520, 9531, 198]
    assert tokenizer.encode_chat([user("Be brief.", "system"), user("\nWhat is\n\n12 + 30? ")]) == expected
    assert tokenizer.end_tokens == {2}
