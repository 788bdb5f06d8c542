"""Ways to run a language model, and to judge its logits."""

import struct

import numpy as np
from reference_decoder import head_width, logits_after_each
from seeded_checkpoints import tokens_of

import relaxc


def assert_logits(actual, expected):
    """Logits are about 1, and float32 leaves about 1e-6 of error in them."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5, equal_nan=False)


def distances(actual, expected):
    """Of each row, relative to its length."""
    return np.linalg.norm(np.subtract(actual, expected), axis=-1) / np.linalg.norm(expected, axis=-1)


def assert_rounds_alike(actual, rounded, exact):
    """For a model that rounds activations, given a reference that does so too and one that does not.

    A number at the edge between two codes may go either way. So most rows must agree as floats do, and the others must
    differ by less than all the rounding together makes a difference.
    """
    errors = distances(actual, rounded)
    assert np.median(errors) < 2e-5, errors
    assert errors.max() < distances(exact, rounded).max(), errors


def assert_rounding_model(model, config, weights, *, rounds_inputs=True, cache="float64"):
    """A key that goes the other way shows in the rest of its sequence, so most rows are from short ones."""
    texts = [tokens_of(config, length, seed) for seed, length in enumerate([20, *[4] * 16])]
    rounded = np.vstack(
        [logits_after_each(config, weights, t, rounds_inputs=rounds_inputs, cache=cache) for t in texts]
    )
    exact = np.vstack([logits_after_each(config, weights, text) for text in texts])
    assert_rounds_alike(np.vstack([one_by_one(model, text) for text in texts]), rounded, exact)
    assert_rounds_alike([model.start().feed(t[: i + 1]) for t in texts for i in range(len(t))], rounded, exact)


def one_by_one(model, tokens):
    state = model.start()
    return np.array([state.feed([token]) for token in tokens])


def assert_in_any_pieces(model, tokens, expected):
    assert_logits(one_by_one(model, tokens), expected)
    for size in (3, 8, len(tokens)):
        state = model.start()
        for start in range(0, len(tokens), size):
            assert_logits(state.feed(tokens[start : start + size]), expected[min(start + size, len(tokens)) - 1])


def assert_together_as_alone(model, tokens, expected):
    """Sequences of unlike lengths take steps together, with an idle one among them."""
    lengths = [2, 13, 6, 0, 8]
    batch = model.start_batch(len(lengths))
    batch.feed([tokens[:length] for length in lengths])
    for step in range(5):
        counts = [1, int(step % 2 == 0), 1, int(step > 0), 1]
        results = batch.feed([tokens[at : at + count] for at, count in zip(lengths, counts, strict=True)])
        lengths = [at + count for at, count in zip(lengths, counts, strict=True)]
        assert batch.lengths == lengths
        assert [logits is not None for logits in results] == counts
        for logits, length in zip(results, lengths, strict=True):
            if logits is not None:
                assert_logits(logits, expected[length - 1])


def evaluated(model, config, tokens, cache="float32"):
    """The logits after `tokens`, from the evaluator. `model` is a path or a module."""
    shape = (1, config["num_key_value_heads"], len(tokens), head_width(config))
    caches = [np.zeros(shape, cache) for _ in range(2 * config["num_hidden_layers"])]
    return relaxc.evaluate(model)(np.array([tokens]), np.array([0]), *caches)[0].numpy()[0]


def size_of_weights(model, folder):
    """In its artifact, whose code does not grow with a model."""
    model.save(folder / "sized.rlx")
    artifact = (folder / "sized.rlx").read_bytes()
    return struct.unpack_from("<Q", artifact, artifact.index(b"WGHT") + 16)[0]
