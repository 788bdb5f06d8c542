"""Strings and maps, which compiled code holds as numbers and a session gives as ONNX Runtime does."""

import numpy as np
import pytest
from ml_models import assert_agrees, assert_close, model_of, node, session, typed
from onnx import TensorProto, helper
from onnx_models import peer

import relaxc

NAMES = ["zebra", "émeu", "", "cat"]
X = np.random.default_rng(0).normal(size=(40, 4)).astype("float32")
INDICES = np.array([[3, 0], [1, 2], [2, 2]])
CONSTANTS = {"names": np.array(NAMES, object), "other": np.array(["cat", "owl"], object), "flat": [-1]}


def standard(op_type, inputs, output="y", **attributes):
    return node(op_type, inputs, [output], domain="", **attributes)


def maps(name, key):
    values = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    return helper.make_value_info(name, helper.make_sequence_type_proto(helper.make_map_type_proto(key, values)))


def classifier(labels):
    """As skl2onnx writes one."""
    key, kind = (TensorProto.STRING, "strings") if isinstance(labels[0], str) else (TensorProto.INT64, "ints")
    weights = {"coefficients": np.eye(4).ravel(), "intercepts": [0.0] * 4, f"classlabels_{kind}": labels}
    nodes = [
        node("LinearClassifier", outputs=["best", "scores"], post_transform="SOFTMAX", **weights),
        standard("Cast", ["best"], "label", to=key),
        node("ZipMap", ["scores"], ["maps"], **{f"classlabels_{kind.replace('ints', 'int64s')}": labels}),
    ]
    outputs = [helper.make_tensor_value_info("label", key, [None]), maps("maps", key)]
    return model_of(nodes, [typed("x", "float32", [None, 4])], outputs)


def assert_same_results(ours, theirs, x):
    (labels, got), (expected, wanted) = ours.run(None, {"x": x}), theirs.run(None, {"x": x})
    assert_close([labels], [expected])
    assert [list(row) for row in got] == [list(row) for row in wanted]
    assert got == [pytest.approx(row, rel=1e-5) for row in wanted]


@pytest.mark.parametrize("labels", [NAMES, [9, -2, 2**40, 0]])
def test_labels_and_maps(labels):
    ours, theirs = session(classifier(labels)), peer(classifier(labels))
    for x in X, X[:1]:
        assert_same_results(ours, theirs, x)
    assert [(o.type, o.shape) for o in ours.get_outputs()] == [(o.type, o.shape) for o in theirs.get_outputs()]
    assert ours.run(["maps"], {"x": X[:0]}) == [[]]


def test_an_executable_from_the_cache_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setenv("RELAXC_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("RELAXC_CACHE_MB", "10")
    with relaxc.transform.PassContext():  # Without the checker, which would bypass the cache.
        session(classifier(NAMES), cache=True)
        monkeypatch.setattr(relaxc._core.OnnxFile, "translate", None)
        assert_same_results(session(classifier(NAMES), cache=True), peer(classifier(NAMES)), X)


def test_compiled_code_gives_positions_and_a_matrix():
    labels, scores = relaxc.compile(classifier(NAMES).SerializeToString())(X)
    expected = np.exp(X) / np.exp(X).sum(1, keepdims=True)
    assert_close([labels.numpy(), scores.numpy()], [X.argmax(1).astype("uint32"), expected])


def on_indices(nodes, dtype=object, opset=3):
    return model_of(nodes, [typed("x", "int64", ["n", 2])], [typed("y", dtype)], opset, CONSTANTS)


GATHER = standard("Gather", ["names", "x"], "s")


@pytest.mark.parametrize(
    ("nodes", "dtype"),
    [
        ([node("ArrayFeatureExtractor", ["names", "x"], ["s"]), standard("Reshape", ["s", "flat"])], object),
        ([GATHER, standard("Reshape", ["s", "flat"], "t"), standard("Concat", ["other", "t"], axis=0)], object),
        ([GATHER, standard("Equal", ["s", "other"])], bool),
        ([GATHER, standard("Equal", ["s", "other"], "e"), standard("Where", ["e", "other", "s"])], object),
        ([GATHER, standard("Shape", ["s"])], "int64"),
        ([standard("Constant", [], "c", value_strings=["d", "c", "b", "a"]), standard("Gather", ["c", "x"])], object),
        ([standard("Constant", [], value_string="alone")], object),
        ([node("LabelEncoder", keys_int64s=[2, 0], values_strings=["two", "cat"])], object),
        ([GATHER, node("LabelEncoder", ["s"], keys_strings=["cat", "", "owl"], values_floats=[1.0, 2.0, 3.0])], "f"),
        ([node("CategoryMapper", cats_int64s=[2, 0], cats_strings=["two", "cat"], default_string="?")], object),
        ([GATHER, node("CategoryMapper", ["s"], cats_int64s=[2, 0], cats_strings=["émeu", "cat"])], "int64"),
        ([GATHER, node("OneHotEncoder", ["s"], cats_strings=["cat", "owl", "zebra"])], "f"),
    ],
    ids=lambda value: "-".join(op.op_type for op in value) if isinstance(value, list) else "",
)
def test_strings_from_constants(nodes, dtype):
    assert_agrees(on_indices(nodes, dtype), INDICES)


def test_the_first_label_encoder():
    assert_agrees(on_indices([node("LabelEncoder", classes_strings=["a", "b", "c"])], opset=1), INDICES)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([GATHER, standard("Add", ["s", "s"])], r"\(Add\).*input 0 holds strings"),
        ([GATHER, standard("Cast", ["s"], to=TensorProto.FLOAT)], r"\(Cast\).*input 0 holds strings"),
        ([standard("Cast", ["x"], to=TensorProto.STRING)], "numbers cannot be cast to strings"),
        ([GATHER, standard("Equal", ["s", "x"])], "strings cannot be compared with numbers"),
        ([standard("Gather", ["x", "names"])], "input 1 holds strings"),
        ([standard("Pad", ["names", "flat"])], "strings can be padded only with a value that is given"),
        ([node("DictVectorizer", string_vocabulary=NAMES)], "unsupported operator: ai.onnx.ml.DictVectorizer"),
        ([standard("StringNormalizer", ["names"])], "unsupported operator: StringNormalizer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_is_refused(nodes, message):
    with pytest.raises(relaxc.Error, match=message):
        session(on_indices(nodes))


def test_an_input_of_strings_is_refused():
    model = model_of([node("OneHotEncoder", ["city"], cats_strings=NAMES)], [typed("city", object, ["n"])])
    with pytest.raises(relaxc.Error, match=r"input 'city'.*an input cannot hold strings"):
        session(model)


def test_maps_that_no_zipmap_gives_are_refused():
    model = model_of([standard("Identity", ["x"])], [typed("x", "float32", [1, 4])], [maps("y", TensorProto.INT64)])
    with pytest.raises(relaxc.Error, match="the output 'y' holds maps"):
        session(model)
