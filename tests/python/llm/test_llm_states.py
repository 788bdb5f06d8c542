"""`State` and `Batch`."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from decoder_checks import assert_logits, one_by_one
from reference_decoder import logits_after_each
from seeded_checkpoints import config_of, tokens_of, weights_of, write_folder
from support import raises

import relaxc
import relaxc.llm

pytestmark = pytest.mark.xdist_group("llm-states")

CONTEXT = 300
# It has to start again beyond 10 tokens, and no window hides a wrong key.
CONFIG = config_of("phi3", max_position_embeddings=CONTEXT, sliding_window=None)
TOKENS = tokens_of(CONFIG, CONTEXT)


def after(tokens):
    return logits_after_each(CONFIG, weights_of(CONFIG), tokens)[-1]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return relaxc.llm.load(write_folder(tmp_path_factory.mktemp("model"), CONFIG, weights_of(CONFIG)))


def holding(model, tokens):
    state = model.start()
    state.feed(tokens)
    return state


def assert_holds(state, tokens):
    assert (len(state), state.tokens) == (len(tokens), tuple(tokens))
    assert_logits(state.feed([7]), after([*tokens, 7]))


def test_logits_are_the_callers_own(model):
    state = model.start()
    first = state.feed(np.array(TOKENS[:3], "int32"))
    assert (first.dtype, first.shape) == (np.float32, (50,))
    state.feed(iter(TOKENS[3:5]))
    assert_logits(first, after(TOKENS[:3]))
    assert_holds(state, TOKENS[:5])


@pytest.mark.parametrize("length", [0, 4, 9, 10, 11, 20])
def test_truncate(model, length):
    state = holding(model, TOKENS[:20])
    state.truncate(length)
    assert_holds(state, TOKENS[:length])


@pytest.mark.parametrize("length", [5, 15])
def test_a_copy_goes_its_own_way(model, length):
    state = holding(model, TOKENS[:length])
    first, second = state.copy(), copy.copy(state)
    state.truncate(2)
    state.feed([1, 2, 3])
    first.feed([4])
    assert_holds(second, TOKENS[:length])
    assert_holds(first, [*TOKENS[:length], 4])
    assert_holds(state, [*TOKENS[:2], 1, 2, 3])


@pytest.mark.parametrize(
    ("tokens", "code", "message"),
    [
        ([1, 50], "index-out-of-range", "the token 50 is not in the vocabulary, which is 0 to 49"),
        ([-1], "index-out-of-range", "the token -1"),
        ([2**70], "index-out-of-range", "not in the vocabulary"),
        ([1] * 298, "context-full", "context is 300 tokens, so 298 more do not fit after 3"),
        ([], "invalid-argument", "at least one token"),
        ([1.0], "invalid-argument", "integers"),
        ("text", "invalid-argument", "integers"),
        (5, "invalid-argument", "integers"),
    ],
)
def test_refused_tokens_change_nothing(model, tokens, code, message):
    state = holding(model, TOKENS[:3])
    with raises(code, message):
        state.feed(tokens)
    assert_holds(state, TOKENS[:3])


def test_the_compiled_function_checks_its_tokens_too(model):
    state = relaxc.State(model.executable)
    with raises("index-out-of-range", "50"):
        state.append(1, np.array([[50]]), np.array([0]))
    assert len(state) == 0


@pytest.mark.parametrize("length", [-1, 4, 1.5, None])
def test_a_length_that_cannot_be_cut_to(model, length):
    state = holding(model, TOKENS[:3])
    with raises("index-out-of-range", "3 tokens cannot be cut to"):
        state.truncate(length)
    assert_holds(state, TOKENS[:3])


@pytest.mark.parametrize(("held", "more"), [(3, 1), (3, 4), (8, 5), (15, 1)])
def test_a_cancelled_step_changes_nothing(model, held, more):
    state, cancellation = holding(model, TOKENS[:held]), relaxc.Cancellation()

    def cancels_when_read():
        yield from [9] * more
        cancellation.cancel()

    with raises("cancelled", ""):
        cancellation.run(state.feed, cancels_when_read())
    assert_holds(state, TOKENS[:held])


@pytest.mark.parametrize("calls", [1, 2, 3])
def test_a_feed_that_is_cancelled_between_its_calls_changes_nothing(model, calls, monkeypatch):
    batch, cancellation, made = model.start_batch(3), relaxc.Cancellation(), []
    batch.feed([TOKENS[:3], TOKENS[:8], TOKENS[:12]])
    call = batch._call

    def cancelling(*args):
        made.append(call(*args))
        if len(made) == calls:
            cancellation.cancel()
        return made[-1]

    monkeypatch.setattr(batch, "_call", cancelling)
    with raises("cancelled", ""):
        cancellation.run(batch.feed, [[1], [2] * 280, [3] * 5])
    assert (len(made), batch.lengths) == (calls, [3, 8, 12])
    assert_logits(batch.feed([[7]] * 3), [after([*TOKENS[:length], 7]) for length in (3, 8, 12)])


def test_a_full_sequence_does_not_hold_up_the_others(model):
    batch = model.start_batch(3)
    batch.feed([TOKENS[:12], TOKENS[:-1], TOKENS[:20]])
    assert_logits(batch.feed([[], TOKENS[-1:], []])[1], after(TOKENS))
    with raises("context-full", "1 more do not fit after 300"):
        batch.feed([[1], [1], [1]])
    first, _, third = batch.feed([[7], [], [7]])
    assert_logits([first, third], [after([*TOKENS[:length], 7]) for length in (12, 20)])
    assert batch.lengths == [13, CONTEXT, 21]


def test_a_batch_that_is_fed_cut_and_copied_at_random(model):
    rng, batch, held = np.random.default_rng(0), model.start_batch(4), [[], [], [], []]
    for step in range(40):
        fresh = [rng.integers(50, size=rng.choice([0, 1, 1, 1, 4])).tolist() for _ in held]
        for tokens, own, logits in zip(held, fresh, batch.feed(fresh), strict=True):
            tokens += own
            assert (logits is None) == (not own)
            if own:
                assert_logits(logits, after(tokens))
        if step % 3 == 0:
            index = rng.integers(4)
            del held[index][rng.integers(len(held[index]) + 1) :]
            batch.truncate(index, len(held[index]))
            batch = batch.copy()
        assert batch.lengths == list(map(len, held))


def test_mistakes_with_a_batch(model):
    for count in (0, 2**20, "2"):
        with raises("invalid-argument", "a batch has from 1 to"):
            model.start_batch(count)
    batch = model.start_batch(2)
    with raises("invalid-argument", "for each of its 2 sequences"):
        batch.feed([[1]])
    with raises("index-out-of-range", "the token 50"):
        batch.feed([[1], [50]])
    with raises("index-out-of-range", "no number 2"):
        batch.truncate(2, 0)
    assert batch.lengths == [0, 0]


def test_threads_share_a_model(model):
    texts = [tokens_of(CONFIG, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda tokens: one_by_one(model, tokens)[-1], texts))
    assert_logits(results, [after(tokens) for tokens in texts])
