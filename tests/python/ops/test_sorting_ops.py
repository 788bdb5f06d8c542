import numpy as np
from op_cases import NONEMPTY, Case, Failure, anything, each, given, real, truth, whole


def order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def sorted_with_positions(x, axis, descending):
    positions = order(x, axis, descending)
    return np.take_along_axis(x, positions, axis), positions.astype("int32")


def sort(spec, axis, descending):
    expression = f"R.sort(x, {axis}, {descending}), R.argsort(x, {axis}, {descending})"
    return Case(expression, lambda x: sorted_with_positions(x, axis, descending), spec)


def median(x):
    positions = order(x)[:, (x.shape[1] - 1) // 2]
    return x[np.arange(len(x)), positions], positions


def unique(x, axis=None):
    values, firsts, inverse, counts = np.unique(x, True, True, True, axis=axis)
    return values, firsts, inverse.ravel(), counts


def unique_in_order(x):
    values, firsts, inverse, counts = unique(x)
    by_appearance = np.argsort(firsts)
    return values[by_appearance], firsts[by_appearance], np.argsort(by_appearance)[inverse], counts[by_appearance]


CASES = [
    sort(real("n", "m", special=True), -1, False),
    sort(real("n", "m", dtype="float16", special=True), 0, True),
    sort(whole(2, "n", "m"), 1, True),
    sort(anything("n", dtype="uint64"), 0, False),
    sort(truth("n"), 0, False),
    sort(real(1000), 0, False),
    *(sort(real(300, dtype=dtype, special=True), 0, dtype == "float32") for dtype in ["float16", "float32", "float64"]),
    *(sort(anything(300, dtype=dtype), 0, dtype == "int8") for dtype in ["int8", "uint16", "int32", "int64", "uint64"]),
    sort(truth(300), 0, True),
    Case("R.topk(x, 90)", lambda x: [part[:, :90] for part in sorted_with_positions(x, -1, True)], whole("n", 400)),
    Case("R.topk(x, 3)", lambda x: [part[:, :3] for part in sorted_with_positions(x, -1, True)], whole("n", 9)),
    Case(
        'R.topk(x, 1, 0, "indices", False, "int64"), R.topk(x, 0, ret_type="values")',
        lambda x: (order(x, 0)[:1], -np.sort(-x)),
        real("n", "m"),
        sizes=NONEMPTY,
    ),
    Failure("R.topk(x, 6)", "shape-mismatch", real("n")),
    Case("R.median(x, 1)", median, real("n", "m"), sizes=NONEMPTY),
    Case(
        "R.median(x, keepdims=True)",
        lambda x: np.sort(x, None)[(x.size - 1) // 2].reshape(1, 1),
        whole("n", "m"),
        sizes=NONEMPTY,
    ),
    Case("R.median(x)", np.median, given([1, np.nan, 2])),
    Case(
        "R.bucketize(x, y), R.bucketize(x, y, True, True)",
        lambda x, y: (np.searchsorted(y, x), np.searchsorted(y, x, "right").astype("int32")),
        real("n", "m", special=True),
        given([-1, 0, 0, 0.5, 1]),
    ),
    Case("R.bucketize(x, y)", lambda x, y: np.searchsorted(y, x), real("n"), real(0)),
    Case("R.unique(x)", np.unique, real("n", "m", special=True)),
    Case("R.unique(x, True, True, True, True)", unique, whole("n", "m")),
    Case("R.unique(x, False, True, True, True)", unique_in_order, whole("n", "m")),
    Case("R.unique(x, True, True, True, True, -2)", lambda x: unique(x, 0), whole("n", 2, low=0, high=2)),
    Case(
        "R.sum(R.unique(x)), R.unique(y, return_counts=True)",
        lambda x, y: (np.unique(x).sum(), unique(y)[::3]),
        whole("n", dtype="int64"),
        real(),
    ),
    Case("R.nonzero(x)", lambda x: np.int64(np.nonzero(x)), whole("n", 2, "m", low=-1, high=1)),
    Case("R.permute_dims(R.nonzero(x))", np.argwhere, real("n", special=True)),
    Case("R.nonzero(x), R.nonzero(y)", lambda *_: (np.int64([[0]]), np.int64([[]])), given(True, "bool"), given(0)),
]


@each(CASES)
def test_sorting(case):
    case.check()
