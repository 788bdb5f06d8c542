import numpy as np
from op_cases import NONEMPTY, Case, Failure, anything, each, given, real, runners, truth, whole


def mean(x, axis=None, keepdims=False):
    total = np.sum(x, axis, keepdims=keepdims)
    return total / np.sum(np.ones_like(x), axis, keepdims=keepdims)


def variance(x, axis=None, keepdims=False):
    return mean((x - mean(x, axis, True)) ** 2, axis, keepdims)


def softmax(x, axis=-1):
    weights = np.exp(x - np.max(x, axis, keepdims=True, initial=-np.inf))
    return weights / weights.sum(axis, keepdims=True)


def standardized(x, axes, epsilon=1e-5):
    return (x - mean(x, axes, True)) / np.sqrt(variance(x, axes, True) + epsilon)


def group_norm(x, gamma, beta):
    n, c, w = x.shape
    return standardized(x.reshape(n, 2, c // 2, w), (2, 3)).reshape(x.shape) * gamma[:, None] + beta[:, None]


def batch_norm(x, gamma, beta, mu, var):
    moved = (0.9 * mu + 0.1 * mean(x, (0, 1)), 0.9 * var + 0.1 * variance(x, (0, 1)))
    return standardized(x, (0, 1)) * gamma + beta, *moved


def frozen_batch_norm(x, gamma, beta, mu, var):
    return (x - mu[:, None]) / np.sqrt(var[:, None] + 1e-5) * gamma[:, None] + beta[:, None], mu, var


def nll_loss(x, targets, weights=None, reduction="mean", ignored=-100):
    weight = np.where(targets == ignored, 0, 1 if weights is None else weights[targets])
    losses = -np.take_along_axis(x, targets[:, None], 1)[:, 0] * weight
    return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / weight.sum()}[reduction]


def attention(q, k, v, bias=0, scale=None, shift=None, window=10**6):
    k, v = (np.repeat(a, q.shape[2] // a.shape[2], 2) for a in (k, v))
    logits = np.einsum("bihd,bjhd->bhij", q, k) * (scale or q.shape[3] ** -0.5) + bias
    ahead = np.arange(k.shape[1]) - np.arange(q.shape[1])[:, None] - (shift or 0)
    is_visible = (abs(ahead) < window) & ((ahead <= 0) | (shift is None))
    return np.einsum("bhij,bjhd->bihd", softmax(np.where(is_visible, logits, -np.inf)), v)


def packed_attention(q, k, v, starts, key_starts):
    pairs = zip(starts, starts[1:], key_starts, key_starts[1:], strict=False)
    return np.concatenate([attention(q[:, a:b], k[:, c:d], v[:, c:d], shift=0) for a, b, c, d in pairs], 1)


def exclusive(scan, x, first):
    return np.concatenate([np.full_like(x[:1], first), scan(x, 0)[:-1]])


REDUCTIONS = {
    "sum": np.sum,
    "prod": np.prod,
    "min": lambda x, **options: np.min(x, initial=np.inf, **options),
    "max": lambda x, **options: np.max(x, initial=-np.inf, **options),
    "mean": mean,
    "variance": variance,
    "std": lambda x, **options: np.sqrt(variance(x, **options)),
}
POSITIONS = {"argmin": np.argmin, "argmax": np.argmax}
ON_INTEGERS = {
    "sum": lambda x, **options: np.sum(x, dtype=x.dtype, **options),
    "prod": lambda x, **options: np.prod(x, dtype=x.dtype, **options),
    "min": np.min,
    "max": np.max,
}


def over(table, spec, axis, keepdims=False, **options):
    calls = ", ".join(f"R.{name}(x, {axis}, {keepdims})" for name in table)
    return Case(calls, lambda x: [f(x, axis=axis, keepdims=keepdims) for f in table.values()], spec, **options)


def matmul(left, right, **options):
    return Case("R.matmul(x, y)", np.matmul, real(*left), real(*right), **options)


def einsum(subscripts, *shapes):
    expression = f'R.einsum([{", ".join("xyz"[: len(shapes)])}], "{subscripts}")'
    return Case(expression, lambda *args: np.einsum(subscripts, *args), *(real(*shape) for shape in shapes))


SOME_KEYS = [*NONEMPTY, (0, 2)]
QKV = real(2, "n", 4, 8), real(2, "m", 4, 8), real(2, "m", 4, 5)
CHANNELS = real("m"), real("m"), real("m"), real("m", low=0.5)

CASES = [
    *(
        over(REDUCTIONS, real("n", 2, "m"), axis, keep)
        for axis, keep in [(-1, False), (0, True), ((2, 0), False), (None, True), ((), False)]
    ),
    over(REDUCTIONS, real("n", "m", special=True), 1),
    over(REDUCTIONS, real("n", "m", dtype="float16"), 0),
    over(REDUCTIONS, real("n", "m", dtype="float64"), None),
    over(REDUCTIONS, real(), None),
    over(REDUCTIONS, real(3, 0), 1),
    Case("R.variance(x)", np.var, given([1e4 + 1, 1e4 - 1, 1e4 + 2, 1e4 - 2])),
    *(
        over(ON_INTEGERS | POSITIONS, spec, -1, sizes=NONEMPTY)
        for spec in [anything("n", "m", dtype="int8"), anything("n", "m", dtype="uint64"), truth("n", "m")]
    ),
    Case("R.mean(x)", lambda x: np.int32(0), whole("n"), sizes=[(0, 0)]),
    Case("R.mean(x, 1)", lambda x: np.trunc(x.mean(1)).astype("int8"), anything("n", 200, dtype="int8")),
    *(over(POSITIONS, real("n", "m", special=True), axis, axis == 0, sizes=NONEMPTY) for axis in [0, -1, None]),
    over(POSITIONS, real(), None),
    Failure("R.argmax(x, 1)", "shape-mismatch", real("n", "m"), size=(2, 0)),
    Case("R.collapse_sum_to(x, (n, 1))", lambda x: x.sum((0, 2))[:, None], real(2, "n", "m")),
    Case(
        "R.collapse_sum_like(x, y)",
        lambda x, y: x if len(x) == len(y) else x.sum(keepdims=True),
        real("n"),
        real("m"),
        sizes=[(4, 4), (4, 1), (0, 1)],
    ),
    Case(
        "R.cumsum(x, -1), R.cumsum(x), R.cumprod(x, 0)",
        lambda x: (x.cumsum(-1), x.cumsum(), x.cumprod(0)),
        real("n", "m", dtype="float64", special=True),
    ),
    Case(
        "R.cumsum(x, 0, exclusive=True), R.cumprod(x, 0, exclusive=True)",
        lambda x: (exclusive(np.cumsum, x, 0), exclusive(np.cumprod, x, 1)),
        whole("n", "m", dtype="int64"),
    ),
    Case('R.cumsum(x, 0, "int32")', lambda x: x.cumsum(dtype="int32"), truth("n")),
    Case("R.cumsum(x)", np.cumsum, real()),
    Case(
        "R.multinomial_from_uniform(x, y, z)",
        lambda *_: np.int64([[0], [2], [1], [2]]),
        given([[0.25, 0, 0.75], [0, 0.5, 0.5]]),
        given([[0.1], [0.25], [0], [1]]),
        given([[0], [0], [1], [1]], "int64"),
    ),
    matmul(("n", "m"), ("m", 50)),
    matmul((2, 1, "n", 7), (3, 7, "m")),
    matmul(("m",), ("n", "m", 4)),
    matmul((2, "n", "m"), ("m",)),
    matmul(("m",), ("m",)),
    matmul(("n", 2, 3), ("m", 3, 4), sizes=[(3, 3), (1, 4), (4, 1)]),
    Failure("R.matmul(x, y)", "shape-mismatch", real(2, "n"), real("m", 2)),
    Case("R.matmul(x, y)", np.matmul, real("n", "m", special=True), real("m", 20)),
    *(
        Case("R.matmul(x, y)", np.matmul, real("n", "m", dtype=d), real("m", 9, dtype=d))
        for d in ["float16", "float64"]
    ),
    Case("R.matmul(x, y)", np.matmul, anything("n", "m", dtype="int32"), anything("m", 9, dtype="int32")),
    Case("R.matmul(x, y)", np.matmul, truth("n", "m"), truth("m", 9)),
    Case(
        'R.matmul(x, y, "int32")',
        lambda x, y: x.astype("int32") @ y,
        anything("n", "m", dtype="uint8"),
        anything("m", 9, dtype="int8"),
    ),
    Case(
        "R.linear(x, y, z), R.linear(x, y)",
        lambda x, y, z: (x @ y.T + z, x @ y.T),
        real("n", "m"),
        real(6, "m"),
        real(6),
    ),
    Case("R.outer(x, y)", np.outer, real("n"), real("m")),
    einsum("ij,kj", ("n", "m"), (4, "m")),
    einsum("ii->i", ("n", "n")),
    einsum("ii", ("n", "n")),
    einsum("ba", ("n", "m")),
    einsum("...ij, ...jk -> ...ik", (2, 1, "n", 3), ("m", 3, 2)),
    einsum("i,ij,j->", (3,), (3, "m"), ("m",)),
    einsum(",i->i", (), ("n",)),
    *(
        Case(
            f"R.nn.softmax(x, {a}), R.nn.log_softmax(x, {a})",
            lambda x, a=a: (softmax(x, a), np.log(softmax(x, a))),
            real("n", "m", dtype=d, low=90, high=110),
        )
        for a, d in [(-1, "float32"), (0, "float32"), (1, "float16"), (1, "float64")]
    ),
    Case("R.nn.log_softmax(x)", lambda x: np.log(softmax(x)), real("n", "m", special=True)),
    Case("R.nn.log_softmax(x)", lambda x: np.log(softmax(x)), given([1, 1, 0, 1])),
    Case("R.nn.softmax(x)", softmax, real("n", "m", special=True)),
    Case(
        "R.nn.layer_norm(x, y, z, -1)",
        lambda x, y, z: standardized(x, -1) * y + z,
        real("n", "m"),
        real("m"),
        real("m"),
    ),
    Case(
        "R.nn.layer_norm(x, y, y, [2, 0], 0.1, center=False)",
        lambda x, y: standardized(x, (0, 2), 0.1) * y.T[:, None],
        real(2, "n", "m", dtype="float16"),
        real("m", 2, dtype="float16"),
    ),
    Case("R.nn.rms_norm(x, y)", lambda x, y: x / np.sqrt(mean(x * x, -1, True) + 1e-5) * y, real("n", "m"), real("m")),
    Case(
        "R.nn.instance_norm(x, y, z, 1, [2])",
        lambda x, y, z: standardized(x, 2) * y[:, None] + z[:, None],
        real("n", "m", 7),
        real("m"),
        real("m"),
    ),
    Case("R.nn.group_norm(x, y, z, 2, 1, [2])", group_norm, real("n", 6, "m"), real(6), real(6)),
    Case("R.nn.batch_norm(x, y, z, u, v, -1)", batch_norm, real("n", 4, "m"), *CHANNELS),
    Case("R.nn.batch_norm(x, y, z, u, v, 1, training=False)", frozen_batch_norm, real("n", "m", 4), *CHANNELS),
    Case(
        "R.nn.cross_entropy_with_logits(x, y)",
        lambda x, y: -np.sum(x * y) / np.float64(len(x)),
        real("n", "m"),
        real("n", "m"),
    ),
    Case("R.nn.nll_loss(x, y)", nll_loss, real("n", 4), whole("n", dtype="int64", low=0, high=3)),
    Case("R.nn.nll_loss(x, y)", lambda x, y: -x[y], real(4), given(2, "int32")),
    Case(
        'R.nn.nll_loss(x, y, reduction="none")',
        lambda x, y: np.array([0, -x[1, 1]]),
        real(2, 4),
        given([-100, 1], "int64"),
    ),
    *(
        Case(
            f'R.nn.nll_loss(x, y, z, "{r}", 2)',
            lambda *args, r=r: nll_loss(*args, r, 2),
            real("n", 4, "m"),
            whole("n", "m", low=0, high=3),
            real(4, low=0.5),
        )
        for r in ["mean", "sum", "none"]
    ),
    Failure("R.nn.nll_loss(x, y)", "index-out-of-range", real(2, 4), given([4, 1], "int64")),
    Case("R.nn.attention(x, y, z)", attention, *QKV, sizes=SOME_KEYS),
    Case(
        "R.nn.attention_bias(x, y, z, u, scale=0.3)",
        lambda *args: attention(*args, 0.3),
        *QKV,
        real(2, 1, 1, "m"),
        sizes=SOME_KEYS,
    ),
    Case(
        'R.nn.attention(x, y, z, causal_mask="TopLeft")', lambda *args: attention(*args, shift=0), *QKV, sizes=SOME_KEYS
    ),
    Case(
        'R.nn.attention(x, y, z, causal_mask="BottomRight", window_size=3)',
        lambda q, k, v: attention(q, k, v, shift=k.shape[1] - q.shape[1], window=3),
        *QKV,
        sizes=[(1, 9), (4, 40), (20, 20)],
    ),
    Case("R.nn.attention(x, y, z, window_size=2)", lambda *args: attention(*args, window=2), *QKV, sizes=[(7, 7)]),
    Case(
        "R.nn.attention(x, y, y)",
        lambda q, k: attention(q, k, k),
        real(1, "n", 6, 4, dtype="float16"),
        real(1, "m", 2, 4, dtype="float16"),
        sizes=SOME_KEYS,
    ),
    Case(
        'R.nn.attention_var_len(x, y, z, u, 4, v, 5, causal_mask="TopLeft")',
        packed_attention,
        real(1, 7, 2, 4),
        real(1, 9, 2, 4),
        real(1, 9, 2, 3),
        given([0, 1, 5, 7], "int32"),
        given([0, 2, 7, 9], "int32"),
    ),
]


@each(CASES)
def test_reduction(case):
    case.check()


def test_log_softmax_keeps_a_tiny_result():
    for function in runners("R.nn.log_softmax(x)", [real(3)]).values():
        np.testing.assert_allclose(function(np.float32([0, -18, -18])).numpy()[0], -2 * np.exp(-18), rtol=1e-5)
