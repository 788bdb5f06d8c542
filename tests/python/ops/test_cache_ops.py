import numpy as np
from op_cases import NONEMPTY, Case, Failure, each, given, real, whole


def updated(cache, rows, starts, axis):
    result = cache.copy()
    for own, fresh, start in zip(result, rows, np.broadcast_to(starts, len(cache)), strict=True):
        np.moveaxis(own, axis - 1, 0)[start : start + rows.shape[axis]] = np.moveaxis(fresh, axis - 1, 0)
    return result


def attended(q, k, v, starts, scale=None, window=np.inf, cap=None):
    k, v = (np.repeat(x.astype("float64"), q.shape[2] // k.shape[1], 1) for x in (k, v))
    scores = np.einsum("bihd,bhjd->bhij", q, k) * (scale or q.shape[3] ** -0.5)
    behind = starts[:, None, None, None] + np.arange(q.shape[1])[:, None] - np.arange(k.shape[2])
    weights = np.exp(cap * np.tanh(scores / cap) if cap else scores) * ((behind >= 0) & (behind < window))
    mixed = np.einsum("bhij,bhjd->bihd", weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300), v)
    return mixed.astype(q.dtype)


def heads(queries, keys, dtype="float32"):
    caches = (real(2, keys, "m", width, dtype=dtype) for width in (5, 9))
    return real(2, "n", queries, 5), *caches, whole(2, low=-1, high="m")


CASES = [
    Case(
        "R.update_slice(x, y, z)",
        lambda *a: updated(*a, 2),
        *(real(2, "m", "n + 4", 5), real(2, "m", "n", 5), whole(2, low=0, high=4)),
    ),
    Case(
        "R.update_slice(x, y, z, axis=-1)",
        lambda *a: updated(*a, 1),
        *(whole("m", "n + 9"), whole("m", "n"), whole(low=0, high=9, dtype="int64")),
    ),
    Case("R.update_slice(x, y, 3, 0)", lambda x, y: np.r_[x[:3], y, x[-1:]], real("n + 4"), real("n")),
    *(
        Failure("R.update_slice(x, y, z)", "index-out-of-range", real(1, 4, 3), real(1, 2, 3), given([at], "int64"))
        for at in (-1, 3, 2**63 - 1)
    ),
    Case("R.nn.cached_attention(x, y, z, u)", attended, *heads(6, 2)),
    Case("R.nn.cached_attention(x, y, z, u, 0.3)", lambda *a: attended(*a, 0.3), *heads(7, 1, "float16")),
    Case(
        "R.nn.cached_attention(x, y, z, u, window_size=3, soft_cap=1.5)",
        lambda *a: attended(*a, window=3, cap=1.5),
        *heads(2, 2),
        sizes=NONEMPTY,
    ),
]


@each(CASES)
def test_cache(case):
    case.check()
