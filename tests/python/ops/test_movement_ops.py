import numpy as np
from op_cases import NONEMPTY, Case, Failure, anything, each, given, index, real, truth, whole

LARGEST = 2**63 - 1
COMBINERS = {"update": lambda _, new: new, "add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def scatter_elements(x, indices, updates, reduction):
    for i, j in np.ndindex(indices.shape):
        x[i, indices[i, j]] = COMBINERS[reduction](x[i, indices[i, j]], updates[i, j])
    return x


def scatter_nd(x, indices, updates, reduction):
    for row, update in zip(indices, updates, strict=True):
        x[tuple(row)] = COMBINERS[reduction](x[tuple(row)], update)
    return x


def assigned(x, where, values):
    x[where] = values
    return x


def accumulated(x, rows, columns, values):
    np.add.at(x, (rows, columns), values)
    return x


def reverse_sequence(x, lengths):
    for row, length in zip(x, lengths, strict=True):
        row[:length] = row[:length][::-1].copy()
    return x


def pixel_shuffle(x):
    n, c, h, w = x.shape
    return x.reshape(n, c // 4, 2, 2, h, w).transpose(0, 1, 4, 2, 5, 3).reshape(n, c // 4, h * 2, w * 2)


def blocked(x):
    padded = np.pad(x, ((0, 0), (0, -x.shape[1] % 4)), constant_values=7)
    return padded.reshape(len(x), padded.shape[1] // 4, 4).transpose(1, 0, 2)


def strided(begin, end, step):
    return Case(f"R.strided_slice(x, [-2], [{begin}], [{end}], [{step}])", lambda x: x[begin:end:step], real("n", 2))


def padded(mode, numpy_mode):
    expression = f'R.nn.pad(x, [0, 0, 2, 1, 7, 4], "{mode}")'
    return Case(
        expression, lambda x: np.pad(x, [(0, 0), (2, 1), (7, 4)], numpy_mode), real(2, "n", "m"), sizes=NONEMPTY
    )


MATRIX = real("n", "m")

CASES = [
    Case("R.reshape(x, (m, 2, n, -1))", lambda x: x.reshape(x.shape[2], 2, len(x), 3), real("n", 6, "m")),
    Case("R.exp(R.reshape(R.abs(x), (0, -1)))", lambda x: np.exp(abs(x)).reshape(len(x), 6), real("n", 2, 3)),
    Case("R.reshape(x, ()), R.reshape(y, (1, 1))", lambda x, y: (x[0], y[None, None]), real(1), real()),
    Case("R.reshape(x, (3, 0))", lambda x: x.T, real(0, 3)),
    Failure("R.reshape(x, (m, 2))", "shape-mismatch", real("n"), real("m")),
    Case(
        "R.flatten(x), R.nn.batch_flatten(x)",
        lambda x: (x.ravel(), x.reshape(len(x), 2 * x.shape[2])),
        whole("n", 2, "m"),
    ),
    Case("R.flatten(x), R.flatten(y)", lambda x, y: (x.ravel(), y.ravel()), real(), real(2, 0, 3)),
    Case("R.permute_dims(x), R.permute_dims(x, [1, -1, 0])", lambda x: (x.T, x.transpose(1, 2, 0)), real("n", 3, "m")),
    Case("R.permute_dims(x)", np.transpose, truth("n", "m")),
    Case("R.expand_dims(x, [-1, 0])", lambda x: x[None, ..., None], MATRIX),
    Case("R.squeeze(x, [0, -1]), R.squeeze(y)", lambda x, y: (x[0, ..., 0], y.squeeze()), real(1, "n", 1), real(1, 1)),
    Case("R.squeeze(x, 0)", lambda x: x[0], MATRIX, sizes=[(1, 4)]),
    Failure("R.squeeze(x, 0)", "shape-mismatch", MATRIX),
    Case("R.squeeze(x, [0, 1])", lambda x: x[0], real(1, 3)),
    Case("R.broadcast_to(x, (2, n, 4))", lambda x: np.broadcast_to(x, (2, len(x), 4)), real("n", 1)),
    Case(
        "R.broadcast_to(x, (m,))",
        lambda x, y: np.broadcast_to(x, y.shape),
        real("n"),
        real("m"),
        sizes=[(1, 20), (3, 3), (1, 0)],
    ),
    Failure("R.broadcast_to(x, (m,))", "shape-mismatch", real("n"), real("m")),
    Case(
        "R.concat((x, y, z, x))", lambda x, y, z: np.concatenate([x, y, z, x]), real("n", 2), real(0, 2), real("m", 2)
    ),
    Case("R.concat((x, y, x), -1)", lambda x, y: np.concatenate([x, y, x], -1), whole("n", "m"), whole("n", 3)),
    Case("R.concat((x, y), None)", lambda *args: np.concatenate(args, None), MATRIX, real()),
    Case("R.concat((x, R.const([1.0])))", lambda x: np.append(x, 1), real("n")),
    Failure("R.concat((x, y))", "shape-mismatch", real(2, "n"), real(2, "m")),
    Case("R.stack((x, y, x), -1), R.stack((x,))", lambda x, y: (np.stack([x, y, x], -1), x[None]), MATRIX, MATRIX),
    Case("R.flip(x, -1)", lambda x: x[:, ::-1], MATRIX),
    Case(
        "R.repeat(x, 3, 0), R.repeat(x, 2), R.repeat(x, 0, 1)",
        lambda x: (x.repeat(3, 0), x.repeat(2), x.repeat(0, 1)),
        MATRIX,
    ),
    Case(
        "R.tile(x, 2), R.tile(x, [2, 3, 1]), R.tile(x, 0)",
        lambda x: (np.tile(x, 2), np.tile(x, [2, 3, 1]), np.tile(x, 0)),
        MATRIX,
    ),
    *(
        Case(
            f'R.meshgrid((x, y, z), "{i}")',
            lambda *args, i=i: np.meshgrid(*args, indexing=i),
            real("n"),
            real("m"),
            real(2),
        )
        for i in ["ij", "xy"]
    ),
    Case("R.nn.pixel_shuffle(x, 2)", pixel_shuffle, real("n", 8, 3, "m")),
    Case("R.layout_transform(x, lambda i, j: (j // 4, i, j % 4), pad_value=7)", blocked, MATRIX),
    Case("R.layout_transform(x, lambda i, j: (j * 3 + i,))", lambda x: x.T.ravel(), real(3, "m")),
    *(
        strided(*bounds)
        for bounds in [
            (1, 4, 1),
            (-3, LARGEST, 1),
            (2, -1, 3),
            (4, 2, 1),
            (-1, -LARGEST, -1),
            (LARGEST, 1, -2),
            (-99, -100, -1),
            (0, 9, LARGEST),
        ]
    ),
    Case(
        "R.strided_slice(x, [1, 0], [0, n - m], [2, n])",
        lambda x, y: x[len(x) - len(y) :, :2],
        real("n", 3),
        real("m"),
        sizes=[(5, 3), (3, 5), (0, 0)],
    ),
    Case(
        "R.strided_slice(x, [0], [1], [m], assume_inbound=True)",
        lambda x, y: x[1 : len(y)],
        real("n"),
        real("m"),
        sizes=NONEMPTY,
    ),
    Failure(
        "R.strided_slice(x, [0], [1], [m], assume_inbound=True)",
        "index-out-of-range",
        real("n"),
        real("m"),
        size=(3, 5),
    ),
    Case(
        "R.dynamic_strided_slice(x, y, z, u)",
        lambda x, *bounds: x[tuple(map(slice, *bounds))],
        MATRIX,
        given([-2, LARGEST], "int64"),
        given([0, -LARGEST], "int64"),
        given([-1, -2], "int64"),
    ),
    Case(
        "R.exp(R.dynamic_strided_slice(x, y, z, u))",
        lambda x, *bounds: np.exp(x[tuple(map(slice, *bounds))]),
        MATRIX,
        whole(2, high=1),
        whole(2, low=2),
        whole(2, low=1, high=2),
    ),
    Failure("R.dynamic_strided_slice(x, y, y, y)", "invalid-argument", real(4), given([0], "int64")),
    Case("R.split(x, [1, 4, -1], -1)", lambda x: np.split(x, [1, 4, -1], -1), MATRIX),
    Case("R.split(x, 2)", lambda x: np.array_split(x, 2), MATRIX),
    Case("R.split(x, 1)", lambda x: x, MATRIX),
    Case(
        "R.slice_scatter(x, y, 1, -1, 2, axis=1)",
        lambda x, y: assigned(x, np.s_[:, 1:-1:2], y),
        real("n", 8),
        real("n", 3),
    ),
    Case(
        "R.nn.pad(x, [1, 2, 0, 3], pad_value=1.5)", lambda x: np.pad(x, [(1, 2), (0, 3)], constant_values=1.5), MATRIX
    ),
    Case("R.nn.pad(x, [-1, 2])", lambda x: np.pad(x, (0, 2))[1:], whole("n")),
    padded("reflect", "reflect"),
    padded("replicate", "edge"),
    padded("circular", "wrap"),
    Case("R.take(x, y, 0)", lambda x, y: x[y], real(7, 20), index(7, "n", "m")),
    Case("R.take(x, y, -1)", lambda x, y: x[:, y], real("n", 7), index(7, "m", dtype="int8")),
    Case("R.take(x, y), R.take(x, -1)", lambda x, y: (x[y], x[-1]), real("n"), index("n"), sizes=NONEMPTY),
    *(
        Case(f'R.take(x, y, mode="{mode}")', lambda x, y, mode=mode: x.take(y, mode=mode), real(4), whole("n"))
        for mode in ["clip", "wrap"]
    ),
    Case('R.take(x, y, mode="nan")', lambda x, y: np.where((y >= 0) & (y < 4), x[y % 4], np.nan), real(4), whole("n")),
    *(
        Failure("R.take(x, y)", "index-out-of-range", real(4), given([0, i], d))
        for i, d in [(4, "int64"), (-5, "int32"), (2**64 - 1, "uint64")]
    ),
    Failure('R.take(x, y, mode="clip")', "index-out-of-range", real("n"), whole(2), size=(0, 0)),
    Case("R.gather_elements(x, y, 1)", lambda x, y: np.take_along_axis(x, y, 1), real("n", 4), index(4, "n", "m")),
    Failure("R.gather_elements(x, y, 1)", "shape-mismatch", real("m", 4), index(4, "n", 2)),
    Case("R.gather_nd(x, y)", lambda x, y: x[y[..., 0], y[..., 1]], real(4, 4, "m"), index(4, "n", 2, 2)),
    Case("R.gather_nd(x, y, 1)", lambda x, y: x[np.arange(len(x)), y[:, 0]], real("n", 4, "m"), index(4, "n", 1)),
    Case("R.index_tensor(x, (y, z))", lambda x, y, z: x[y, z], real(4, 5, 2), index(4, "n", 1), index(5, "m")),
    *(
        Case(
            f'R.scatter_elements(x, y, z, -1, "{r}")',
            lambda *args, r=r: scatter_elements(*args, r),
            real("n", 4),
            index(4, "n", "m"),
            MATRIX,
        )
        for r in COMBINERS
    ),
    *(
        Case(
            f'R.scatter_nd(x, y, z, "{r}")',
            lambda *args, r=r: scatter_nd(*args, r),
            whole(4, 4, "m"),
            index(4, "n", 2),
            whole("n", "m"),
        )
        for r in ["update", "add"]
    ),
    Failure("R.scatter_elements(x, y, x)", "index-out-of-range", real(2), given([0, 2], "int64")),
    Case("R.index_put(x, (y,), z)", assigned, real(9, "m"), given([7, -8], "int64"), real("m")),
    Case(
        "R.index_put(x, (y, z), u, accumulate=True)", accumulated, real(4, 3), index(4, "n"), index(3, "n"), real("n")
    ),
    Case("R.reverse_sequence(x, y)", reverse_sequence, MATRIX, whole("n", low=0, high="m")),
    Case(
        'R.zeros((n, 2), "int8"), R.ones((), "bool"), R.full((2, n), y), R.full((n,), R.const(3), "float32")',
        lambda x, y: (np.zeros((len(x), 2), "int8"), np.True_, np.full((2, len(x)), y), np.full(len(x), 3.0)),
        real("n"),
        real(),
    ),
    Case(
        'R.zeros_like(x), R.ones_like(x, "int64"), R.full_like(x, R.const(2))',
        lambda x: (np.zeros_like(x), np.ones_like(x, "int64"), np.full_like(x, 2)),
        real("n", "m", special=True),
    ),
    Case(
        "R.arange(n), R.arange(3, n, 2), R.arange(n, -2, -3), R.arange(4, 1)",
        lambda x: (np.arange(len(x)), np.arange(3, len(x), 2), np.arange(len(x), -2, -3), np.arange(0)),
        real("n"),
    ),
    Case(
        'R.arange(0.5, 3, 0.75), R.arange(n, dtype="float32"), R.arange(0, n, 0.5)',
        lambda x: (np.arange(0.5, 3, 0.75), np.arange(len(x), dtype=float), np.arange(0, len(x), 0.5)),
        real("n"),
    ),
    Case(
        'R.eye(n), R.eye(n, m, -1, "int32"), R.eye_like(x, 1)',
        lambda x: (np.eye(len(x)), np.eye(*x.shape, -1, "int32"), np.eye(*x.shape, 1)),
        MATRIX,
    ),
    Case(
        "R.tril(x), R.triu(x, -1), R.triu(x, y)",
        lambda x, y: (np.tril(x), np.triu(x, -1), np.triu(x, y)),
        real(2, "n", "m", special=True),
        given(2, "int64"),
    ),
    Case(
        "R.one_hot(x, R.prim_value(T.float32(2)), R.prim_value(T.float32(-1)), 4, 1)",
        lambda x: np.where(x[:, None] == np.arange(4)[:, None], 2.0, -1),
        whole("n", "m", low=-1, high=4),
    ),
    Case(
        'R.hamming_window(n, False, 0.54, 0.46, "float32"), R.hamming_window(6, True, 0.5, 0.5, "float32")',
        lambda x: (np.hamming(len(x)), np.hanning(7)[:6]),
        real("n"),
    ),
    Case("R.shape_to_tensor(R.shape_of(x)), R.size(x)", lambda x: (np.int64(x.shape), np.int64(x.size)), MATRIX),
    Case('R.ones(R.tensor_to_shape(x), "int32")', lambda x: np.ones(x, "int32"), given([2, 3], "int64")),
    Failure("R.tensor_to_shape(x)", "shape-mismatch", given([2, -3], "int64")),
    Case(
        'R.memory.view(x, R.shape([n, 4]), "uint8")',
        lambda x: x.view("uint8").reshape(-1, 4),
        anything("n", dtype="int32"),
    ),
    Case("R.negative(R.memory.view(R.abs(x), R.shape([2]), relative_byte_offset=8))", lambda x: -abs(x[2:4]), real(6)),
    Failure("R.memory.view(x, R.shape([6]))", "index-out-of-range", real("n")),
    Case("R.builtin.stop_lift_params(R.memory.ensure_zero_offset(R.memory.view(R.exp(x))))", np.exp, MATRIX),
]


@each(CASES)
def test_movement(case):
    case.check()
