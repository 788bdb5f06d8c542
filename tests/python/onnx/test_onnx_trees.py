"""Tree ensembles, against ONNX Runtime."""

import collections

import numpy as np
import pytest
from ml_models import (
    TRANSFORMS,
    assert_agrees,
    assert_close,
    assert_is_plain_ir,
    model_of,
    node,
    on_rows,
    session,
    typed,
)
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import peer

import relaxc

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
FEATURES = 5
# Samples have the same values, so they often meet a threshold exactly.
THRESHOLDS = [-np.inf, -2, -0.1, -1e-45, -0.0, 0.0, 1e-45, 0.1, 1, 3, np.inf]


def samples(rows, features=FEATURES, dtype="float32"):
    rng = np.random.default_rng(rows)
    values = np.array([*THRESHOLDS, np.nan, -np.nan], dtype)
    values = np.concatenate([values, np.nextafter(values, values + 9)])
    return rng.choice(values, (rows, features))


def forest(prefix, leaf, trees=11, depth=7, modes=MODES[:1], features=FEATURES, as_tensors=False):
    """Lopsided trees, of which the second is only a leaf. `leaf(rng, tree)` gives a weight for some targets."""
    rng = np.random.default_rng(0)
    lists = collections.defaultdict(list)

    def add(prefix, **entries):
        for name, value in entries.items():
            lists[f"{prefix}_{name}"].append(value)

    for tree in range(trees):
        numbers = iter(rng.permutation(2 ** (depth + 1)).tolist() if tree % 2 else range(2 ** (depth + 1)))
        pending = [(0 if tree % 2 == 0 else next(numbers), 0)]
        numbers = (number for number in numbers if tree % 2 or number)
        while pending:
            number, level = pending.pop()
            is_leaf = level == depth or tree == 1 or (level > 0 and rng.random() < 0.25)
            children = [0, 0] if is_leaf else [next(numbers), next(numbers)]
            add("nodes", treeids=tree, nodeids=number, truenodeids=children[0], falsenodeids=children[1])
            add("nodes", modes="LEAF" if is_leaf else str(rng.choice(modes)), featureids=int(rng.integers(features)))
            add("nodes", values=float(rng.choice(THRESHOLDS)), missing_value_tracks_true=int(rng.integers(2)))
            pending += [] if is_leaf else [(child, level + 1) for child in children]
            for target, weight in leaf(rng, tree).items() if is_leaf else ():
                add(prefix, treeids=tree, nodeids=number, ids=int(target), weights=float(weight))
    for name in ["nodes_values", f"{prefix}_weights"] if as_tensors else []:
        lists[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(lists.pop(name)))
    return lists


def some_of(targets, count, low=-1.0, high=1.0):
    return lambda rng, _: {target: rng.uniform(low, high) for target in rng.choice(targets, count, replace=False)}


def regressor(targets=1, leaf=None, shape=None, **attributes):
    lists = forest("target", leaf or some_of(targets, targets), **(shape or {}))
    return node("TreeEnsembleRegressor", n_targets=targets, **(lists | attributes))


def classifier(classes, leaf, **attributes):
    labels = [7 - 3 * i for i in range(classes)]
    return node(
        "TreeEnsembleClassifier", outputs="yz", classlabels_int64s=labels, **forest("class", leaf), **attributes
    )


@pytest.mark.parametrize("modes", [*([mode] for mode in MODES), MODES], ids=[*MODES, "mixed"])
def test_branch_modes_at_their_edges(modes):
    assert_agrees(on_rows(regressor(shape={"modes": modes}), FEATURES, opset=1), samples(1), samples(1003))


@pytest.mark.parametrize("as_tensors", [False, True])
def test_float64(as_tensors):
    op = regressor(3, shape={"modes": MODES, "as_tensors": as_tensors})
    assert_agrees(on_rows(op, FEATURES, "float64"), samples(1, dtype="float64"), samples(500, dtype="float64"))


def test_a_float64_threshold_is_compared_exactly_with_float32():
    op, x = regressor(shape={"modes": MODES, "as_tensors": True}), samples(500)
    assert_agrees(wide := on_rows(op, FEATURES, "float64"), x.astype("float64"))
    assert_close(
        session(on_rows(op, FEATURES)).run(None, {"x": x}), session(wide).run(None, {"x": x.astype("float64")})
    )


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integer_features(dtype):
    x = np.random.default_rng(0).integers(-3, 4, (99, FEATURES)).astype(dtype)
    assert_agrees(on_rows(classifier(3, some_of(3, 3)), FEATURES, dtype), x)


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize(("targets", "in_leaf"), [(1, 1), (11, 9), (20, 2)])
def test_aggregates_of_dense_and_sparse_leaves(aggregate, targets, in_leaf):
    base = np.linspace(-1, 1, targets) if in_leaf > targets / 2 else None
    op = regressor(targets, some_of(targets, in_leaf), aggregate_function=aggregate, base_values=base)
    assert_agrees(on_rows(op, FEATURES), samples(1), samples(203))


def test_a_target_that_no_leaf_scores_has_its_base():
    [y] = session(on_rows(stump(n_targets=2, base_values=[10.0, 20.0]), 1)).run(None, {"x": [[0], [1]]})
    assert y.tolist() == [[11, 20], [12, 20]]


@pytest.mark.parametrize("transform", [*TRANSFORMS[1:], "PROBIT"])
@pytest.mark.parametrize("targets", [1, 6])
def test_post_transforms(transform, targets):
    op = regressor(targets, some_of(targets, 1, 0.02, 0.03 if targets == 1 else 0.08), post_transform=transform)
    assert_agrees(on_rows(op, FEATURES), samples(40))


@pytest.mark.parametrize("transform", TRANSFORMS[:3])
def test_boosted_classes(transform):
    op = classifier(4, lambda rng, tree: {tree % 4: rng.normal()}, post_transform=transform, base_values=[0.5] * 4)
    assert_agrees(on_rows(op, FEATURES), samples(1), samples(77))


@pytest.mark.parametrize("transform", TRANSFORMS[:3])
@pytest.mark.parametrize("low", [0, -0.09])
@pytest.mark.parametrize(("scored", "base"), [(0, None), (0, [0.05]), (0, [0.05, 0.1]), (1, None)])
def test_two_classes_with_one_score(transform, low, scored, base):
    op = classifier(2, lambda rng, _: {scored: rng.uniform(low, 0.09)}, post_transform=transform, base_values=base)
    assert_agrees(on_rows(op, FEATURES), samples(77))


def test_two_classes_with_two_scores_give_the_better():
    model, feed = on_rows(classifier(2, some_of(2, 2, 0, 1)), FEATURES), {"x": samples(77)}
    labels, scores = session(model).run(None, feed)
    assert_close([scores], ReferenceEvaluator(model).run(["z"], feed))
    np.testing.assert_array_equal(labels, np.array([7, 4])[scores.argmax(1)])


def test_more_features_than_steps():
    op = regressor(shape={"trees": 3, "depth": 9, "features": 300, "modes": MODES})
    assert_agrees(on_rows(op, "m"), samples(1, 300), samples(203, 301))
    with pytest.raises(relaxc.Error, match=r"the trees read feature 29\d, but the input has only 7"):
        session(on_rows(op, "m")).run(None, {"x": samples(2, 7)})


def test_a_vector_is_one_sample_and_a_batch_may_be_empty():
    actual = session(model_of([regressor(2)], [typed("x", "float32", [FEATURES])])).run(None, {"x": samples(1)[0]})
    assert_close(actual, peer(on_rows(regressor(2), FEATURES)).run(None, {"x": samples(1)}))
    assert session(on_rows(regressor(2), FEATURES)).run(None, {"x": samples(0)})[0].shape == (0, 2)


def test_a_row_depends_on_neither_threads_nor_its_batch():
    model, x = on_rows(regressor(3, shape={"trees": 70}), FEATURES), samples(3001)
    alone = session(model, threads=1)
    [expected] = alone.run(None, {"x": x})
    np.testing.assert_array_equal(session(model, threads=3).run(None, {"x": x})[0], expected)
    np.testing.assert_array_equal([alone.run(None, {"x": row[None]})[0][0] for row in x[:50]], expected[:50])


@pytest.mark.parametrize(("targets", "features"), [(1, FEATURES), (3, FEATURES), (20, 300)])
def test_the_kernel_is_evaluated_folded_and_printed(targets, features):
    op = regressor(targets, some_of(targets, 1), shape={"modes": MODES, "features": features})
    assert_is_plain_ir(on_rows(op, features), samples(11, features))


def chain(length, **changes):
    """Node `i` has the leaf `i` if the feature is at most `i`, and otherwise goes on."""
    lists = {
        "nodes_featureids": [0] * length,
        "nodes_modes": np.zeros(length, "uint8"),
        "nodes_splits": np.arange(length, dtype="float32"),
        "nodes_truenodeids": list(range(length)),
        "nodes_trueleafs": [1] * length,
        "nodes_falsenodeids": list(range(1, length + 1)),
        "nodes_falseleafs": [0] * (length - 1) + [1],
        "leaf_targetids": [0] * (length + 1),
        "leaf_weights": np.arange(length + 1, dtype="float32"),
        "tree_roots": [0],
        "n_targets": 1,
    } | changes
    lists = {name: numpy_helper.from_array(v) if isinstance(v, np.ndarray) else v for name, v in lists.items()}
    return node("TreeEnsemble", **lists)


def test_depth_is_not_limited():
    x = np.array([[-1], [0.5], [70_000.5], [1e9]] * 3, "float32")
    [y] = session(on_rows(chain(100_000), 1, opset=5)).run(None, {"x": x})
    np.testing.assert_array_equal(y, np.ceil(x).clip(0, 100_000))


def test_shared_nodes_are_not_multiplied():
    op = chain(90, nodes_truenodeids=[*range(1, 90), 89], nodes_trueleafs=[0] * 89 + [1], tree_roots=[0, 40])
    [y] = session(on_rows(op, 1, opset=5)).run(None, {"x": np.array([[3], [99]], "float32")})
    assert y.tolist() == [[2 * 89], [2 * 90]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_set_membership(dtype):
    sets = [[3, 1, 2], [0, 40, 3, 1000, -7, 40], [41]]
    op = chain(
        4,
        nodes_modes=np.array([6, 6, 3, 6], "uint8"),
        nodes_splits=np.array([0, 0, np.inf, 0], dtype),
        leaf_weights=np.arange(1, 6, dtype=dtype),
        membership_values=np.array([value for each in sets for value in [*each, np.nan]], dtype),
        nodes_missing_value_tracks_true=[0, 1, 0, 0],
        leaf_targetids=[0, 1, 0, 1, 0],
        n_targets=2,
        tree_roots=[0, 3],
        aggregate_function=3,
    )
    x = np.array([*sets[0], *sets[1], np.nan, -0.0, 41], dtype)[:, None]
    x = np.concatenate([x, x + 1, x - 1])
    assert_agrees(on_rows(op, 1, dtype, opset=5), x)


def test_float16():
    x = np.array([[-1], [0.5], [2], [9]], "float16")
    op = chain(3, nodes_splits=np.arange(3, dtype="float16"), leaf_weights=np.arange(4, dtype="float16"))
    assert_close(session(on_rows(op, 1, "float16", opset=5)).run(None, {"x": x}), [np.ceil(x).clip(0, 3)])


def test_members_need_not_be_integers():
    members = np.array([0.1, -np.inf, np.nextafter(np.float32(0.1), 1), -0.0, 1e30], "float32")
    op = chain(1, nodes_modes=np.array([6], "uint8"), membership_values=members)
    x = np.concatenate([members[:, None], samples(200, 1)])
    np.testing.assert_array_equal(session(on_rows(op, 1, opset=5)).run(None, {"x": x})[0], ~np.isin(x, members))


def stump(**changes):
    lists = {
        "nodes_treeids": [4, 4, 4],
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": [0.5, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_treeids": [4, 4],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
        "n_targets": 1,
    }
    return node("TreeEnsembleRegressor", **(lists | changes))


@pytest.mark.parametrize("mode", MODES)
def test_a_threshold_of_nan(mode):
    op = stump(nodes_values=[np.nan] * 3, nodes_modes=[mode, "LEAF", "LEAF"], nodes_missing_value_tracks_true=[1] * 3)
    assert_agrees(on_rows(op, 1), samples(99, 1))


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (stump(nodes_values=[0.5]), "`nodes_values` has a length of 1, but must have 3: that of `nodes_treeids`"),
        (stump(target_weights=None), "`target_weights` has a length of 0, but must have 2"),
        (stump(nodes_nodeids=[0, 1, 1]), "node 1 of tree 4 is listed twice"),
        (stump(nodes_truenodeids=[9, 0, 0]), "`nodes_truenodeids` refers to node 9 of tree 4, which does not exist"),
        (stump(target_treeids=[4, 5]), "`target_nodeids` refers to node 2 of tree 5"),
        (stump(nodes_falsenodeids=[0, 0, 0]), "cycle: node 0 of tree 4 leads back to itself"),
        (stump(nodes_modes=["BRANCH_LT", "BRANCH_EQ", "LEAF"]), "cycle: node 0 of tree 4"),
        (stump(nodes_modes=["BRANCH", "LEAF", "LEAF"]), "`nodes_modes` has 'BRANCH'"),
        (stump(nodes_featureids=[-1, 0, 0]), "`nodes_featureids` has the value -1"),
        (stump(nodes_featureids=[2, 0, 0]), "the trees read feature 2, but the input has only 2"),
        (stump(target_ids=[0, 1]), "`target_ids` has the value 1, but must be at least 0 and below 1"),
        (stump(base_values=[1.0, 2.0]), "`base_values` has a length of 2"),
        (stump(n_targets=2**40), "`n_targets` is 1099511627776"),
        (chain(2, tree_roots=[2]), "`tree_roots` has the value 2"),
        (chain(2, nodes_truenodeids=[0, 3]), "`nodes_truenodeids` has the value 3"),
        (chain(2, nodes_falsenodeids=[1, 0], nodes_falseleafs=[0, 0]), "cycle: node 0 leads"),
        (chain(2, nodes_modes=np.array([0, 7], "uint8")), "`nodes_modes` has the value 7"),
        (chain(2, nodes_modes=np.array([0, 6], "uint8")), "`membership_values` has no set for node 1"),
        (chain(2, post_transform=5), "`post_transform` has the value 5"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_trees(op, message):
    with pytest.raises(relaxc.Error, match=rf"node #0 \({op.op_type}\): error.*{message}"):
        session(on_rows(op, 2, opset=5))
