"""`generate` and `generate_many`, from a folder, the compile cache and an artifact."""

import numpy as np
import pytest
from reference_decoder import logits_after_each
from seeded_checkpoints import write_folder
from small_tokenizers import user
from support import ONE_KERNEL, build, raises
from talking_model import CONFIG, CONTEXT, END, STOP, WEIGHTS, chat, greedy, plain, write_talking_model

import relaxc
import relaxc.llm
from relaxc.llm import _model

pytestmark = pytest.mark.xdist_group("llm-generation")

PROMPTS = ["a", "Once upon a time", "to be", "0123456789", "", "Why?"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return relaxc.llm.load(write_talking_model(tmp_path_factory.mktemp("model")))


def test_greedy_text_goes_to_an_end_token_or_the_limit(model):
    assert model.end_tokens == {STOP, END}
    endings = set()
    for prompt in PROMPTS:
        generation, expected = model.generate(prompt, 12), greedy(plain(prompt), 12)
        assert list(generation) == list(expected)
        assert (generation.tokens, generation.prompt_length) == (list(expected.encode()), len(prompt) + 1)
        assert generation.has_ended == (len(expected) < 12)
        endings.add(generation.has_ended)
    assert endings == {False, True}
    assert list(model.generate("a", 0)) == []


def test_messages_go_through_the_template(model):
    assert "".join(model.generate([user("Why?")], 8)) == greedy(chat(("user", "Why?")), 8)


def test_many_are_as_each_alone(model):
    expected = [greedy(plain(prompt), 12) for prompt in PROMPTS] + [greedy(chat(("user", "Why?")), 12)]
    assert model.generate_many([*PROMPTS, [user("Why?")]], 12) == expected
    assert model.generate_many(PROMPTS[:2], 0) == ["", ""]
    assert model.generate_many([]) == []


def test_sampling(model):
    def drawn(seed, **options):
        return "".join(model.generate("to be", 10, temperature=0.3, seed=seed, **options))

    assert drawn(1) == drawn(1)
    assert drawn(1, top_k=1) == greedy(plain("to be"), 10)
    assert model.generate_many(["to be"], 10, temperature=0.3, seed=1) == [drawn(1)]
    likeliest = np.argsort(logits_after_each(CONFIG, WEIGHTS, plain("to be"))[-1])[-2:]
    firsts = model.generate_many(["to be"] * 40, 1, temperature=5, top_k=2, seed=0)
    assert set(firsts) == {"" if token == STOP else chr(token) for token in likeliest}


def test_a_state_saves_what_prompts_have_in_common(model):
    state = model.start()
    for prompt, computed in [("Once upon", 10), ("Once more", 4), ("Once more", 1), ("Once", 1), ("No", 2)]:
        generation = model.generate(prompt, 1, state=state)
        assert ("".join(generation), generation.prompt_length) == (greedy(plain(prompt), 1), computed)


def test_a_context_that_fills_up(model):
    prompt = "a" * (CONTEXT - 2)
    generation = model.generate(prompt)
    with raises("context-full", f"context is {CONTEXT} tokens"):
        list(generation)
    assert bytes(generation.tokens).decode() == greedy(plain(prompt), 2)
    with raises("context-full", "97 more do not fit after 0"):
        model.generate_many(["a", "a" * CONTEXT])


def test_a_full_context_ends_only_its_own_text(model):
    prompt = "a" * (CONTEXT - 2)
    with pytest.warns(UserWarning, match="prompt 1 stops"):
        assert model.generate_many(["a", prompt], 6) == [greedy(plain("a"), 6), greedy(plain(prompt), 2)]


def test_a_state_that_changes_under_a_text(model):
    state = model.start()
    generation = model.generate("why", state=state)
    next(generation)
    list(model.generate("not", 1, state=state))
    with raises("invalid-argument", "was changed"):
        next(generation)


def test_another_tokenizer_is_saved(tmp_path):
    other = write_talking_model(tmp_path / "other")
    relaxc.llm.load(write_folder(tmp_path, CONFIG, WEIGHTS), tokenizer=other).save(tmp_path / "model.rlx")
    assert relaxc.llm.load(tmp_path / "model.rlx").encode("why") == plain("why")
    with raises("invalid-argument", "another tokenizer"):
        relaxc.llm.load(tmp_path / "model.rlx", tokenizer=other).save(tmp_path / "again.rlx")
    with raises("invalid-model", "give its folder"):
        relaxc.llm.load(tmp_path / "model.safetensors")


def test_mistakes(model):
    with raises("index-out-of-range", "the token -1"):
        model.decode([-1])
    with raises("invalid-argument", "`max_tokens`"):
        model.generate("a", -1)
    with raises("invalid-argument", "`state` must come from this model"):
        model.generate("a", state=model.start_batch(1))
    with raises("invalid-argument", "a list of prompts"):
        model.generate_many("abc")


def test_an_artifact_has_the_tokenizer_and_takes_no_options(model, tmp_path):
    model.save(tmp_path / "model.rlx")
    loaded = relaxc.llm.load(tmp_path / "model.rlx", threads=1)
    assert (loaded.context_length, loaded.end_tokens, loaded.executable.threads) == (CONTEXT, {STOP, END}, 1)
    assert "".join(loaded.generate([user("Why?")], 8)) == greedy(chat(("user", "Why?")), 8)
    with raises("invalid-argument", "compiled already"):
        relaxc.llm.load(tmp_path / "model.rlx", "q8")


def test_an_artifact_of_something_else(tmp_path):
    build(ONE_KERNEL).save(tmp_path / "abs.rlx")
    with raises("invalid-model", "not compiled from a language model"):
        relaxc.llm.load(tmp_path / "abs.rlx")


def test_the_compile_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RELAXC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("RELAXC_CACHE_MB")
    compiled = []

    def compile_only_once(module, **options):
        compiled.append(compiled[0] if compiled else relaxc.compile(module, **options))
        return compiled[0]

    monkeypatch.setattr(_model, "compile", compile_only_once)
    folder = write_folder(tmp_path / "model", CONFIG, WEIGHTS)
    with relaxc.transform.PassContext():  # Without the instrument of the other tests, which would bypass the cache.
        with raises("invalid-model", "no tokenizer"):
            relaxc.llm.load(folder).generate("a")
        found = relaxc.llm.load(folder, threads=1)
        assert len(compiled) == 1
        assert chr(found.start().feed(plain("to be")).argmax()) == greedy(plain("to be"), 1, stops=False)
        other = write_talking_model(tmp_path / "other")
        for count, options in enumerate([{"cache": "float16"}, {"quantize": "q8"}, {"tokenizer": other}], 2):
            relaxc.llm.load(folder, **options)
            assert len(compiled) == count
        write_folder(folder, CONFIG, WEIGHTS | {"model.norm.weight": np.zeros(32, "float32")})
        relaxc.llm.load(folder)
        assert len(compiled) == 5


def test_end_tokens_need_no_tokenizer(tmp_path):
    folder = write_folder(tmp_path / "model", CONFIG | {"eos_token_id": [3, 5]}, WEIGHTS)
    assert relaxc.llm.load(folder).end_tokens == {3, 5}
