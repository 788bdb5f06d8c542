"""Parameters that are updated in place, and the `State` that holds them."""

import copy
import re

import numpy as np
import pytest
from fences import SIDES, fenced, fences
from support import assert_close, parse, raises, random, run_passes, run_python, with_random_plans

import relaxc
from relaxc import _core

# Each token attends to those before it. The keys are transformed and narrowed on their way into the cache.
ATTENTION = """
@R.function
def main(x: R.Tensor(("b", "n", 4, 8), "float32"), starts: R.Tensor(("b",), "int64"),
         keys: R.Tensor(("b", 2, "c", 8), "float16"), values: R.Tensor(("b", 2, "c", 8), "float32")):
    rows = R.permute_dims(x, [0, 2, 1, 3])
    k = R.update_slice(keys, R.astype(R.strided_slice(rows, [1], [0], [2]) * R.const(2.0), "float16"), starts)
    v = R.update_slice(values, R.strided_slice(rows, [1], [2], [4]), starts)
    return R.nn.cached_attention(x, k, v, starts), k, v
"""
STATE = ["keys", "values"]


def attention_over(x):
    """For one whole sequence."""
    k = np.repeat((x[:, :2] * 2).astype("float16").astype(float), 2, 1)
    weights = np.tril(np.exp(np.einsum("ihd,jhd->hij", x, k) / 8**0.5))
    return np.einsum("hij,jhd->ihd", weights / weights.sum(-1, keepdims=True), np.repeat(x[:, 2:], 2, 1))


@pytest.fixture(scope="module")
def attention():
    return relaxc.compile(parse(ATTENTION), state=STATE)


def append(state, x):
    return state.append(x.shape[1], x, np.array(state.lengths)).numpy()


def test_steps_add_up_to_the_whole_while_the_cache_grows(attention):
    x, state = random(1, 700, 4, 8), relaxc.State(attention)
    parts = [append(state, part) for part in np.split(x, [1, 2, 255, 256, 257, 300, 699], 1)]
    assert len(state) == 700
    np.testing.assert_allclose(np.concatenate(parts, 1)[0], attention_over(x[0]), atol=1e-5)


def test_sequences_keep_their_own_lengths(attention):
    x, state = random(3, 300, 4, 8), relaxc.State(attention, sequences=3)
    state.append([250, 3, 0], x[:, :250], starts=np.zeros(3, "int64"))
    for _ in range(9):
        lengths = state.lengths
        y = append(state, x[range(3), lengths][:, None])
        for own, actual, length in zip(x, y, lengths, strict=True):
            np.testing.assert_allclose(actual[0], attention_over(own[: length + 1])[-1], atol=1e-5)
    assert state.lengths == [259, 12, 9]


def test_copies_and_cuts(attention):
    x, state = random(1, 9, 4, 8), relaxc.State(attention)
    append(state, x[:, :6])
    other = copy.copy(state)
    state.truncate(2)
    append(state, random(1, 5, 4, 8))
    np.testing.assert_allclose(append(other, x[:, 6:])[0], attention_over(x[0])[6:], atol=1e-5)
    state.truncate(2)
    np.testing.assert_allclose(append(state, x[:, 2:])[0], attention_over(x[0])[2:], atol=1e-5)


def test_a_call_that_fails_changes_nothing(attention):
    x, state = random(1, 8, 4, 8), relaxc.State(attention, limit=8)
    append(state, x[:, :5])
    cancellation = relaxc.Cancellation()
    cancellation.cancel()
    with raises("cancelled", ""):
        cancellation.run(append, state, random(1, 2, 4, 8))
    with raises("context-full", "holds 5 of at most 8 rows, and has no room for 4 more"):
        append(state, random(1, 4, 4, 8))
    with raises("index-out-of-range", "cannot write 2 rows from row 7 on in a cache of 8"):
        state.append(2, random(1, 2, 4, 8), np.array([7]))
    with raises("argument-count", "needs the argument `starts`"):
        state.append(2, random(1, 2, 4, 8))
    with raises("index-out-of-range", "length 5 cannot be cut to 6"):
        state.truncate(6)
    np.testing.assert_allclose(append(state, x[:, 5:])[0], attention_over(x[0])[5:], atol=1e-5)


def test_an_artifact_remembers_its_state(tmp_path):
    (tmp_path / "model.py").write_text(ATTENTION)
    done = run_python("-m", "relaxc", "compile", "model.py", "--state", "*s", "-o", "a.rlx", cwd=tmp_path)
    assert "the state `starts` must be returned with a slice of one axis updated" in done.stderr
    done = run_python("-m", "relaxc", "compile", "model.py", "--state", "[kv]*", "-o", "a.rlx", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    x = random(1, 3, 4, 8)
    np.testing.assert_allclose(
        append(relaxc.State(relaxc.load(tmp_path / "a.rlx")), x)[0], attention_over(x[0]), atol=1e-5
    )


def arguments(count, starts, capacity):
    caches = (random(2, 2, capacity, 8, dtype=dtype) for dtype in ["float16", "float32"])
    return [random(2, count, 4, 8), np.array(starts), *caches]


def test_only_state_is_written(attention):
    args = arguments(3, [0, 4], 9)
    before = [each.copy() for each in args]
    pure = relaxc.compile(parse(ATTENTION))(*args)
    assert all(map(np.array_equal, args, before))
    results = attention(*args)
    for actual, expected in zip(results, pure, strict=True):
        assert_close(actual, expected.numpy())
    assert all(np.shares_memory(np.asarray(result), arg) for result, arg in zip(results[1:], args[2:], strict=True))
    with raises("invalid-argument", "not contiguous"):
        attention(*args[:3], np.asfortranarray(args[3]))
    args[3].flags.writeable = False
    with raises("invalid-argument", "read-only"):
        attention(*args)


def test_a_step_touches_only_the_rows_that_it_needs(attention):
    """Pages that have been neither read nor written are not in memory."""
    import mmap

    def resident_bytes():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * mmap.PAGESIZE

    capacity = 1 << 22
    caches = [np.frombuffer(mmap.mmap(-1, 64 * capacity), dtype) for dtype in ["float16", "float32"]]
    keys, values = (cache[: 16 * capacity].reshape(1, 2, capacity, 8) for cache in caches)
    before = resident_bytes()
    attention(random(1, 1, 4, 8), np.array([5]), keys, values)
    assert resident_bytes() - before < keys.nbytes / 4


def test_the_neighbours_of_an_update_are_fused_with_it():
    module = parse(ATTENTION.replace("    rows =", f'    R.func_attr({{"relaxc.state": {STATE}}})\n    rows ='))
    lowered = run_passes(module, _core.pipeline())
    main = lowered["main"].script()
    assert len(re.findall(r"call_tir_inplace\(\S*multiply_astype_update_slice", main)) == 1
    assert len(re.findall("call_tir_inplace", main)) == 2
    args = arguments(3, [0, 4], 9)
    expected = relaxc.evaluate(module)(*args)
    for actual, wanted in zip(relaxc.evaluate(parse(lowered.script(show_meta=True)))(*args), expected, strict=True):
        assert_close(actual, wanted.numpy())


@pytest.mark.parametrize("seed", range(4))
def test_random_plans(seed):
    module = _core.with_state(parse(ATTENTION), STATE)
    executable = with_random_plans(seed, module)
    for side, (count, starts, capacity) in zip(
        SIDES * 2, [(1, [0, 40], 41), (27, [5, 0], 33), (0, [1, 1], 1)], strict=False
    ):
        args = arguments(count, starts, capacity)
        expected = [each.numpy() for each in relaxc.evaluate(module)(*args)]
        with fences(side):
            actual = [each.numpy() for each in executable(*(fenced(arg, side) for arg in args))]
        for pair in zip(actual, expected, strict=True):
            np.testing.assert_allclose(*pair, atol=1e-5)


def program(body):
    lines = "".join(f"    {line}\n" for line in body.split("; "))
    params = 'x: R.Tensor(("n", 3), "float32"), at: R.Prim(value="p"), cache: R.Tensor(("c", 3), "float32")'
    return parse(f"@R.function\ndef main({params}):\n    n, p = T.int64(), T.int64()\n{lines}")


UPDATE = "new = R.update_slice(cache, x, p, 0)"


@pytest.mark.parametrize(
    "body",
    [
        "new = R.slice_scatter(cache, R.exp(x), p, p + n, 1, axis=0); return new, R.sum(new)",
        f"{UPDATE}; total = R.sum(new); old = R.sum(cache); return old - total, new",
        f"{UPDATE}; total = R.sum(new); return total, R.update_slice(new, x + total, 0, 0)",
        f"{UPDATE}; return new",
    ],
    ids=["slice_scatter", "the old contents are read later", "two updates", "no other result"],
)
def test_other_programs(body):
    x, cache = random(2, 3), random(7, 3)
    expected = relaxc.evaluate(program(body))(x, 4, cache)
    actual = relaxc.compile(program(body), state="cache")(x, 4, cache)
    for own, wanted in zip(*((r if isinstance(r, tuple) else (r,)) for r in (actual, expected)), strict=True):
        assert_close(own, wanted.numpy())
        assert own.shape != cache.shape or np.shares_memory(np.asarray(own), cache)


@pytest.mark.parametrize("accumulates", [False, True])
def test_a_scatter_is_done_in_place(accumulates):
    body = f"return R.sum(cache), R.index_put(cache, (R.arange(1, 2 * n, 2),), x, accumulate={accumulates})"
    x, cache = random(2, 3), random(7, 3)
    total, expected = cache.sum(), cache.copy()
    expected[[1, 3]] = x + expected[[1, 3]] * accumulates
    executable = relaxc.compile(program(body), state="cache")
    assert_close(executable(x, 0, cache)[0], total)
    np.testing.assert_array_equal(cache, expected)
    with raises("invalid-argument", "has no axis along which it fills"):
        relaxc.State(executable)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{UPDATE}; return R.sum(new)", "must be returned with a slice of one axis updated"),
        ("return cache + R.sum(x)", "must be returned with a slice of one axis updated"),
        (f"{UPDATE}; return new, new - cache", "needed as it was afterwards"),
        (f"{UPDATE}; return new, cache", "needed as it was afterwards"),
    ],
)
def test_what_cannot_be_in_place_is_refused(body, message):
    with raises("invalid-argument", f"the state `cache` .*{message}"):
        relaxc.compile(program(body), state="cache")


def written_back(body):
    module = program(f'R.func_attr({{"relaxc.written_back": ["cache"]}}); {body}')
    return module, program(body)


@pytest.mark.parametrize(
    ("body", "copies"),
    [
        (f"{UPDATE}; return R.sum(cache), R.sum(new), new", 0),
        (f"{UPDATE}; return new, new", 1),
        (f"{UPDATE}; return cache, new", 1),
        (f"{UPDATE}; return new - cache, new", 1),
        (f"{UPDATE}; return R.sum(new), R.flip(new, axis=0)", 1),
        ("return cache, cache + R.sum(x)", 2),
        ("return R.sum(x), cache", 2),
    ],
)
def test_any_value_can_be_written_back(body, copies):
    module, pure = written_back(body)
    x, cache = random(2, 3), random(7, 3)
    expected = [each.numpy().copy() for each in relaxc.evaluate(pure)(x, 4, cache)]
    *others, new = map(np.asarray, relaxc.compile(module)(x, 4, cache))
    for own, wanted in zip([*others, cache], expected, strict=True):
        np.testing.assert_allclose(own, wanted, atol=1e-5)
    assert [np.shares_memory(each, cache) for each in (*others, new)] == [*[False] * len(others), True]
    passes = ["ConvertToDataflow", "LegalizeOps", "RewriteDataflowReshape", "PlaceInPlace"]
    assert run_passes(relaxc.IRModule({"main": module}), passes)["main"].script().count("copy") == copies


def test_what_is_written_back_must_fit():
    with raises("type-mismatch", "one known shape and dtype"):
        relaxc.compile(written_back("return x")[0])


def test_mistakes(attention):
    with raises("undefined-name", "the state `key` is no parameter"):
        relaxc.compile(parse(ATTENTION), state="key")
    with raises("invalid-argument", "`main` has no state"):
        relaxc.State(relaxc.compile(program(f"{UPDATE}; return new")))
    with raises("invalid-argument", "a state of 2 sequences cannot hold `cache`"):
        relaxc.State(relaxc.compile(program(f"{UPDATE}; return new"), state="cache"), sequences=2)
    with raises("invalid-argument", "has 2 sequences, but is given rows for 1"):
        relaxc.State(attention, sequences=2).append([1], random(2, 1, 4, 8), np.zeros(2, "int64"))
