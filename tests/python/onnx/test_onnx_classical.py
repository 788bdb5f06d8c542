"""The linear models, support vector machines and preprocessing of `ai.onnx.ml`, against ONNX Runtime."""

import numpy as np
import pytest
from ml_models import TRANSFORMS, assert_agrees, assert_is_plain_ir, model_of, node, on_rows, session, typed
from onnx import numpy_helper
from onnx_models import MICROSOFT

import relaxc

KERNELS = [("LINEAR", 0.0), ("RBF", 0.0), ("SIGMOID", 0.0), ("POLY", 2.0), ("POLY", 3.0), ("POLY", 4.0)]


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype("float32")


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("classes", "scores"), [(2, 1), (2, 2), (5, 5)])
def test_linear_classifier(transform, classes, scores):
    weights = {"coefficients": normal(scores * 4), "intercepts": normal(scores), "post_transform": transform}
    op = node("LinearClassifier", outputs="yz", classlabels_ints=np.arange(classes) * 3 + 1, multi_class=1, **weights)
    assert_agrees(on_rows(op, 4), normal(1, 4), normal(33, 4))


@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_linear_classifier_on_other_dtypes(dtype):
    op = node(
        "LinearClassifier", outputs="yz", classlabels_ints=[1, 2, 3], coefficients=normal(12), intercepts=normal(3)
    )
    assert_agrees(on_rows(op, "m", dtype), (normal(33, 4) * 3).astype(dtype))


@pytest.mark.parametrize(("targets", "intercepts"), [(1, [0.5]), (3, [1.0, 2.0, 3.0]), (3, None)])
def test_linear_regressor(targets, intercepts):
    op = node("LinearRegressor", targets=targets, coefficients=normal(targets * 4), intercepts=intercepts)
    assert_agrees(on_rows(op, 4), normal(1, 4), normal(33, 4))


def machine(op_type, vectors, kernel="RBF", degree=0.0, **attributes):
    kernel = {"kernel_type": kernel, "kernel_params": [0.2, 0.3, degree], "support_vectors": normal(vectors * 4)}
    return node(op_type, **(kernel | attributes))


def svc(counts, has_probabilities=False, **attributes):
    pairs = len(counts) * (len(counts) - 1) // 2
    lists = {"coefficients": normal((len(counts) - 1) * sum(counts)) / 4, "rho": normal(pairs) / 9}
    lists |= {"vectors_per_class": counts, "classlabels_ints": np.arange(len(counts)) + 5}
    lists |= {"prob_a": normal(pairs) - 3, "prob_b": normal(pairs + 1)[1:]} if has_probabilities else {}
    return machine("SVMClassifier", sum(counts), outputs="yz", **(lists | attributes))


@pytest.mark.parametrize(("kernel", "degree"), KERNELS)
def test_svm_kernels(kernel, degree):
    assert_agrees(on_rows(svc([3, 19, 8, 1], kernel=kernel, degree=degree), 4), normal(1, 4), normal(99, 4))


@pytest.mark.parametrize("counts", [[9, 4], [3, 19, 8], [2] * 12])
def test_svm_probabilities(counts):
    assert_agrees(on_rows(svc(counts, True), 4), normal(1, 4), normal(99, 4))


@pytest.mark.parametrize("transform", TRANSFORMS[:3])
def test_svm_of_two_classes(transform):
    assert_agrees(on_rows(svc([9, 4], post_transform=transform), 4), normal(99, 4))


def test_svm_scores_keep_their_precision_where_the_classes_cancel():
    assert_agrees(on_rows(svc([3000, 3000], coefficients=np.repeat([1.0, -1.0], 3000)), 4), normal(9, 4) * 2)


def test_svms_without_support_vectors():
    primal = {"coefficients": normal(12), "rho": [0.5], "kernel_params": [0.0] * 3}
    assert_agrees(on_rows(node("SVMClassifier", outputs="yz", classlabels_ints=[4, 5, 6], **primal), 4), normal(33, 4))
    assert_agrees(on_rows(node("SVMRegressor", **primal), 12), normal(33, 12))


@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(one_class):
    op = machine("SVMRegressor", 21, n_supports=21, coefficients=normal(21), rho=[0.1], one_class=one_class)
    assert_agrees(on_rows(op, 4), normal(1, 4), normal(99, 4))


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
def test_cdist(metric):
    inputs = [typed("a", "float64", ["n", 5]), typed("b", "float64", ["m", "k"])]
    model = model_of([node("CDist", "ab", domain=MICROSOFT, metric=metric)], inputs)
    assert_agrees(model, {"a": normal(7, 5).astype("float64"), "b": normal(21, 5).astype("float64")})


def test_distances_far_from_the_origin():
    b = np.array([[10_000, 20_000], [10_003, 20_004]], "float32")
    model = model_of([node("CDist", "xb", domain=MICROSOFT)], [typed("x", "float32", ["n", 2])], constants={"b": b})
    assert session(model).run(None, {"x": b})[0].tolist() == [[0, 25], [25, 0]]


ROWS = np.array([[-1, -2, -3], [0, 0, 0], [1, -3, 2], [4, 1.5, 0], [7, 7, -1]])


@pytest.mark.parametrize(
    ("op", "dtypes"),
    [
        (node("Scaler", offset=[1.0, 2.0, 3.5], scale=[0.1, 2.0, -1.0]), ["float32", "float64", "int64"]),
        (node("Scaler", offset=[1.5], scale=[0.1]), ["float32"]),
        *((node("Normalizer", norm=norm), ["float32", "int32"]) for norm in ["MAX", "L1", "L2"]),
        (node("Binarizer", threshold=1.0), ["float32"]),
        (node("Imputer", imputed_value_floats=[5.0, 6.0, 7.0]), ["float32"]),
        (node("Imputer", imputed_value_int64s=[2**60 + 1], replaced_value_int64=-1), ["int64"]),
        (node("OneHotEncoder", cats_int64s=[7, 1, -3, 1, 0]), ["float32", "float64", "int64"]),
        (node("LabelEncoder", keys_int64s=[7, -3, 1], values_floats=[0.5, 1.5, 2.5], default_float=9.0), ["int64"]),
        (node("LabelEncoder", keys_floats=[1.5, -0.0, -2.0], values_int64s=[2**60 + 1, 2, 3]), ["float32"]),
        (node("FeatureVectorizer", "xxx", inputdimensions=[3, 2, 5]), ["float32", "int64"]),
    ],
    ids=lambda value: getattr(value, "op_type", ""),
)
def test_preprocessing(op, dtypes):
    for dtype in dtypes:
        assert_agrees(on_rows(op, "m", dtype), ROWS.astype(dtype))


@pytest.mark.parametrize(
    "op",
    [
        node("Imputer", imputed_value_floats=[5.0, 6.0], replaced_value_float=np.nan),
        node("OneHotEncoder", cats_int64s=[0, 1]),
        node("LabelEncoder", keys_floats=[1.0, np.nan], values_int64s=[4, 5]),
        node(
            "LabelEncoder",
            keys_tensor=numpy_helper.from_array(np.arange(-50, 50, dtype="float32")[::-1]),
            values_tensor=numpy_helper.from_array(normal(100)),
            default_tensor=numpy_helper.from_array(np.array([8], "float32")),
        ),
    ],
    ids=lambda op: op.op_type,
)
def test_missing_values(op):
    assert_agrees(on_rows(op, 2, opset=4), np.array([[np.nan, 1], [0, np.nan], [-50, 49], [50, 7.5]], "float32"))


@pytest.mark.parametrize("shape", [[6], [3, 6], [2, 3, 6]])
def test_array_feature_extractor(shape):
    model = model_of([node("ArrayFeatureExtractor", "xi")], [typed("x", "float32", shape), typed("i", "int64", [2, 2])])
    assert_agrees(model, {"x": normal(*shape), "i": np.array([[5, 0], [2, 2]])})
    with pytest.raises(relaxc.Error, match="`Y` has the value -1, but must be from 0 to 5"):
        session(model).run(None, {"x": normal(*shape), "i": np.array([[5, 0], [2, -1]])})


@pytest.mark.parametrize(
    "op", [svc([3, 19, 8], True), node("OneHotEncoder", cats_int64s=[1, -1, 7])], ids=lambda op: op.op_type
)
def test_the_kernels_are_evaluated_folded_and_printed(op):
    assert_is_plain_ir(on_rows(op, 4), normal(5, 4))


def test_an_unknown_category_can_be_an_error():
    model = on_rows(node("OneHotEncoder", cats_int64s=[3, 1], zeros=0), 1, "int64")
    assert_agrees(model, np.array([[1], [3]]))
    with pytest.raises(relaxc.Error, match="the category 2 is not listed"):
        session(model).run(None, {"x": np.array([[1], [2]])})


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (node("LinearRegressor", coefficients=normal(3)), "the model takes 3 features, but the input has 4"),
        (node("LinearRegressor", coefficients=normal(9), targets=2), "`coefficients` has a length of 9"),
        (node("LinearRegressor", coefficients=normal(4), intercepts=normal(2)), "`intercepts` has a length of 2"),
        (node("LinearClassifier", coefficients=normal(4)), "exactly one of `classlabels_strings` and"),
        (svc([2, 2], rho=[1.0, 2.0]), "`rho` has a length of 2, but must have 1: one for each pair of classes"),
        (svc([2, 2], vectors_per_class=[5, -1]), "`vectors_per_class` must be counts"),
        (svc([2, 2], vectors_per_class=[2, 1, 1]), "`vectors_per_class` has a length of 3"),
        (svc([2, 2], coefficients=[1.0]), "`coefficients` has a length of 1, but must have 4"),
        (svc([2, 2], prob_a=[1.0]), "`prob_b` has a length of 0"),
        (svc([2, 2], kernel_params=[1.0]), "`kernel_params` has a length of 1"),
        (node("Scaler", scale=[1.0, 2.0]), "`scale` has a length of 2, but must have 4"),
        (node("LabelEncoder", keys_floats=[1.0], values_int64s=[1, 2]), "there are 2 values for 1 key"),
        (node("LabelEncoder", keys_strings=["a"], values_int64s=[1]), "the keys are strings, but the input holds"),
        (node("ZipMap", classlabels_int64s=[1, 2]), "`classlabels_int64s` has a length of 2, but must have 4"),
        (node("FeatureVectorizer", inputdimensions=[1, 2]), "`inputdimensions` has a length of 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_attributes(op, message):
    with pytest.raises(relaxc.Error, match=rf"node #0 \({op.op_type}\): error.*{message}"):
        session(on_rows(op, 4))
