"""How models are stored, and what can be wrong with them."""

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import Fed, Graph, check
from support import LFS_POINTER, raises, run_python

import relaxc
from relaxc.relax.frontend.onnx import from_onnx

WEIGHT = np.arange(600, dtype="float32").reshape(3, 200)
INPUT = np.ones((2, 3), "float32")


def product():
    graph = Graph(17)
    return graph.model(graph.MatMul(Fed("n", 3), WEIGHT))


def refusal(model):
    with pytest.raises(relaxc.Error) as raised:
        relaxc.compile(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model)
    assert not isinstance(raised.value, relaxc.error.InternalError)
    return str(raised.value)


@pytest.fixture
def external(tmp_path):
    onnx.save(product(), tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    return tmp_path / "model.onnx"


@pytest.fixture
def elsewhere(external, tmp_path):
    """The folder to which a link now leads the weights. Its name starts with that of the model's folder."""
    folder = tmp_path.with_name(tmp_path.name + "-blobs")
    folder.mkdir()
    external.with_name("weights").symlink_to(external.with_name("weights").rename(folder / "blob"))
    return folder


def test_a_link_may_lead_external_data_within_the_folder(external):
    (external.parent / "inner").mkdir()
    external.with_name("weights").rename(external.parent / "inner" / "blob")
    external.with_name("weights").symlink_to("inner/blob")
    np.testing.assert_array_equal(relaxc.compile(external)(INPUT).numpy(), INPUT @ WEIGHT)


def test_an_error_names_a_link_and_not_its_target(external):
    (external.parent / "blob").mkdir()
    external.with_name("weights").unlink()
    external.with_name("weights").symlink_to("blob")
    message = refusal(external)
    assert "weights: error[io]: this is not a regular file" in message and "blob" not in message


def test_a_link_may_not_lead_external_data_out_of_the_folder(external, elsewhere):
    for read in [relaxc.compile, relaxc.evaluate, relaxc.InferenceSession, from_onnx]:
        with raises("invalid-model", "a link leads from .*weights' to .*blob'.*allow_links_into"):
            read(external)


def test_nor_may_a_link_to_a_folder(external, elsewhere):
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "data/blob"
    external.write_bytes(model.SerializeToString())
    external.with_name("data").symlink_to(elsewhere)
    assert "a link leads from" in refusal(external)


def test_a_link_may_lead_into_a_folder_that_the_caller_names(external, elsewhere):
    session = relaxc.InferenceSession(external, relaxc.SessionOptions(allow_links_into=[elsewhere]))
    for result in [
        session.run(None, {"x0": INPUT})[0],
        relaxc.compile(external, allow_links_into=elsewhere)(INPUT),
        relaxc.evaluate(external, allow_links_into=str(elsewhere))(INPUT),
        relaxc.evaluate(from_onnx(external, allow_links_into=[external.parent, elsewhere]))(INPUT),
    ]:
        np.testing.assert_array_equal(result, INPUT @ WEIGHT)
    assert run_python("-m", "relaxc", "check", external).returncode == 1
    assert run_python("-m", "relaxc", "check", "--allow-links-into", elsewhere, external).returncode == 0
    with raises("invalid-argument", "a path is a string or a path object, not int"):
        relaxc.compile(external, allow_links_into=3)


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("fate", ["zeroed", "emptied", "removed"])
def test_what_was_read_does_not_depend_on_its_files(tmp_path, is_external, fate):
    model, path = product(), tmp_path / "model.onnx"
    model.graph.input.append(helper.make_tensor_value_info("unused", TensorProto.FLOAT, [1]))
    model.graph.initializer.append(helper.make_tensor("unused", TensorProto.FLOAT, [1], [0]))
    onnx.save(model, path, save_as_external_data=is_external, location="weights")
    session, module = relaxc.InferenceSession(path), from_onnx(path)
    for file in tmp_path.iterdir():
        file.write_bytes(bytes(file.stat().st_size if fate == "zeroed" else 0))
        if fate == "removed":
            file.unlink()
    [recompiled] = session.run(None, {"x0": INPUT, "unused": np.float32([1])})
    np.testing.assert_array_equal(recompiled, INPUT @ WEIGHT)
    np.testing.assert_array_equal(relaxc.evaluate(module)(INPUT), INPUT @ WEIGHT)


def test_a_model_may_be_a_file_in_memory():
    with open(os.memfd_create("model"), "wb", buffering=0) as file:
        file.write(product().SerializeToString())
        np.testing.assert_array_equal(relaxc.evaluate(f"/proc/self/fd/{file.fileno()}")(INPUT), INPUT @ WEIGHT)


@pytest.mark.parametrize("versions", [(11, 13), (13, 11)])
def test_a_domain_that_is_imported_twice_has_its_highest_version(versions):
    graph = Graph(versions[0])
    model = graph.model(graph.Softmax(Fed(2, 3, 4)))
    model.opset_import.append(helper.make_opsetid("ai.onnx", versions[1]))
    # Before version 13, the last two axes would be one.
    np.testing.assert_allclose(relaxc.evaluate(model.SerializeToString())(np.zeros((2, 3, 4), "float32")), 1 / 4)


def test_external_data_must_be_there_and_whole(external):
    assert "give the model by its path" in refusal(external.read_bytes())
    external.with_name("weights").write_bytes(b"short")
    assert "weights is truncated" in refusal(external)
    external.with_name("weights").unlink()
    assert "error[io]" in refusal(external)


def test_external_data_must_be_in_the_folder_of_the_model(external):
    model = onnx.load(external, load_external_data=False)
    inner = external.parent / "inner" / "model.onnx"
    inner.parent.mkdir()
    for location in ["../weights", str(external.with_name("weights"))]:
        model.graph.initializer[0].external_data[0].value = location
        inner.write_bytes(model.SerializeToString())
        assert "must be in the model's folder" in refusal(inner)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64", "uint32", "uint64", "bool"])
def test_elements_may_be_listed_one_by_one(dtype):
    values = np.array([0, 1, -3, 100]).astype(dtype)
    graph = Graph(17)
    listed = helper.make_tensor("listed", helper.np_dtype_to_tensor_dtype(values.dtype), [4], values)
    graph.check(graph.Constant(value=listed))


def test_an_input_with_an_initializer_is_a_constant():
    model = product()
    model.graph.input.append(helper.make_tensor_value_info("w0", TensorProto.FLOAT, WEIGHT.shape))
    np.testing.assert_array_equal(relaxc.compile(model.SerializeToString())(x0=INPUT).numpy(), INPUT @ WEIGHT)


def test_a_model_in_the_cache_of_hugging_face(external):
    snapshot, blobs = external.parent / "snapshots" / "1a2b" / "onnx", external.parent / "blobs"
    snapshot.mkdir(parents=True)
    blobs.mkdir()
    for name, blob in [("model.onnx", "3c4d"), ("weights", "5e6f")]:
        external.with_name(name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    [result] = relaxc.InferenceSession(snapshot / "model.onnx").run(None, {"x0": INPUT})
    np.testing.assert_array_equal(result, INPUT @ WEIGHT)


def test_a_tensor_of_over_2_gigabytes_that_lies_beyond_the_fourth(tmp_path):
    rows, width, offset = 2**19 + 2, 1024, 2**32 + 4096
    with open(tmp_path / "weights", "wb") as sparse:
        sparse.seek(offset + (rows - 1) * width * 4)
        sparse.write(np.arange(width, dtype="float32").tobytes())
    graph = Graph(17)
    model = graph.model(graph.Gather("table", Fed("n", dtype="int64")))
    table = model.graph.initializer.add(name="table", data_type=TensorProto.FLOAT, dims=[rows, width])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="weights")
    table.external_data.add(key="offset", value=str(offset))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    result = relaxc.compile(tmp_path / "model.onnx")(np.int64([0, rows - 1, -1]))
    np.testing.assert_array_equal(result.numpy(), np.outer([0, 1, 1], np.arange(width)))


def test_dimensions_with_no_name_are_unrelated():
    graph = Graph(17)
    model = graph.model(graph.Concat(*(Fed(each, 2) for each in [None, None, "?", "?", "", -1, -1]), axis=0))
    check(model, [{f"x{i}": np.full((i, 2), i, "float32") for i in range(7)}])


def test_stale_shapes_of_inner_values_and_outputs_are_not_believed():
    graph = Graph(17)
    inner = graph.MatMul(Fed("n", 3), WEIGHT)
    model = graph.model(graph.Neg(inner))
    model.graph.value_info.append(helper.make_tensor_value_info(inner, TensorProto.INT8, [1, 7, 9]))
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info(model.graph.output[0].name, TensorProto.FLOAT, [1, "n"])
    )
    check(model, [{"x0": INPUT}], reference=lambda _: [-INPUT @ WEIGHT])


def test_optional_inputs_and_outputs_may_be_empty_names():
    g, x = Graph(18), Fed(1, 2, "n", "m")
    _, _, deviation = g.LayerNormalization(x, Fed("m"), None, outputs=3)
    g.nodes[-1].output[1] = ""
    weight = np.ones((1, 2, 1, 1), "float32")
    g.check([deviation, g.Clip(x, None, None), g.Conv(x, weight, None), g.Slice(x, [0, 1], [9, 9], None, None)])


NAMES = [
    "input:0",
    "/a/b.c",
    "a b",
    "a_b",
    "1",
    "lambda",
    "R",
    "T",
    "self",
    "名前",
    "q\"'\\",
    "x\ny",
    "{}",
    "%s",
    "main",
    "n" * 999,
]


def test_names_may_have_any_characters():
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [name]) for name in NAMES]
    nodes = [helper.make_node("Neg", [name], [f"-{name}"], name) for name in NAMES]
    graph = helper.make_graph(nodes, "", inputs, [onnx.ValueInfoProto(name=f"-{name}") for name in NAMES])
    content = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    feed = {name: np.ones(i, "float32") for i, name in enumerate(NAMES)}
    results = relaxc.InferenceSession(content).run([f"-{name}" for name in NAMES], feed)
    assert [result.tolist() for result in results] == [[-1] * i for i in range(len(NAMES))]
    module = relaxc._core.import_onnx(content)
    relaxc.ir.assert_structural_equal(relaxc.script.from_source(module.script()), module)


def test_a_missing_file_is_named(tmp_path):
    assert "absent.onnx" in refusal(tmp_path / "absent.onnx")


@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n\x1a\n" * 9, b"<!DOCTYPE html>", b"PK\x03\x04" + bytes(40)])
def test_a_foreign_file_is_not_a_model(content):
    assert "error[invalid-model]: this is not an ONNX model" in refusal(content)


def test_a_pointer_to_large_file_storage_is_recognised():
    assert "git lfs pull" in refusal(LFS_POINTER.encode())


def test_a_model_that_is_cut_anywhere_is_truncated():
    content = product().SerializeToString()
    for size in [*range(2, 150), *range(len(content) - 100, len(content))]:
        assert "truncated" in refusal(content[:size])


def test_a_damaged_model_is_imported_or_refused():
    graph, x = Graph(17), Fed("n", 4)
    rows = graph.Slice(graph.Shape(x), [0], [1])
    result = graph.Softmax(graph.Reshape(graph.Add(x, np.float32(1)), graph.Concat(rows, [2, -1], axis=0)), axis=1)
    content = graph.model(result).SerializeToString()
    outcomes = set()
    for position in range(len(content)):
        for mask in [0x01, 0x08, 0x80, 0xFF]:
            damaged = bytearray(content)
            damaged[position] ^= mask
            try:
                outcomes.add(type(relaxc._core.import_onnx(bytes(damaged))))
            except relaxc.Error as error:
                assert not isinstance(error, relaxc.error.InternalError)
                outcomes.add(relaxc.Error)
    assert outcomes == {relaxc.IRModule, relaxc.Error}


def test_one_message_lists_every_unsupported_operator():
    graph = Graph(17)
    result = graph.Imagined(graph.Gelu(graph.Imagined(Fed(2))), domain="org.example")
    assert (
        "error[unsupported-operator]: this model uses 3 unsupported operators: Gelu in opset 17 (node 'gelu1'); "
        "Imagined in opset 17 (node 'imagined0'); org.example.Imagined in opset 0 (node 'imagined2')"
    ) in refusal(graph.model(result))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda g: g.Relu(Fed(2), slope=1.0),
            "node 'relu0' (Relu): error[unsupported-attribute]: the attribute `slope`",
        ),
        (lambda g: g.Squeeze(Fed(1), axes=[0]), "the attribute `axes` is not supported in opset 17"),
        (lambda g: g.Softmax(Fed(2), axis=0.5), "the attribute `axis` must be an integer"),
        (lambda g: g.Concat(Fed(2)), "the attribute `axis` is missing"),
        (lambda g: g.Add(Fed(2)), "input 1 is missing"),
        (lambda g: g.Relu("nowhere"), "'nowhere' is used, but nothing defines it"),
        (lambda g: g.Relu(Fed(2), outputs=2), "output 1 is not supported"),
        (lambda g: g.MatMul(Fed(2, 3), Fed(4, 5)), "node 'matmul0' (MatMul): error[shape-mismatch]"),
        (lambda g: g.Add(Fed(2), [1, 2]), "node 'add0' (Add): error[dtype-mismatch]"),
        (lambda g: g.Flatten(Fed(2), axis=3), "error[invalid-axis]"),
        (lambda g: g.Squeeze(Fed(2), [0]), "axis 0 has extent 2, not 1"),
        (lambda g: g.Reshape(Fed(6), [4, -1]), "error[shape-mismatch]"),
        (lambda g: g.ReduceSum(Fed(2), [0, -1]), "axis 0 is given twice"),
        (lambda g: g.Pad(Fed(2), [1, 1], mode="mirror"), "the attribute `mode` is 'mirror'"),
        (lambda g: g.Conv(Fed(1, 1, 4), Fed(1, 1, 2), strides=[1, 1]), "`strides` must be 1 integers"),
        (lambda g: g.RandomNormalLike(Fed(2), dtype=TensorProto.INT32), "it gives floats, not int32"),
        (lambda g: g.Cast(Fed(2), to=TensorProto.STRING), "numbers cannot be cast to strings"),
        (lambda g: g.Identity(Fed(2, dtype="complex64")), "input 'x0': error[unsupported]"),
    ],
)
def test_a_faulty_node_is_named(build, message):
    graph = Graph(17)
    assert message in refusal(graph.model(build(graph)))


def test_a_tensor_must_have_as_many_bytes_as_its_shape_takes():
    model = product()
    model.graph.initializer[0].dims[1] = 201
    assert "takes 2412 bytes, but it has 2400" in refusal(model)


def test_an_input_must_have_a_rank():
    model = product()
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert "input 'x0': error[unknown-shape]" in refusal(model)


def test_an_index_out_of_range_names_its_node_and_input():
    graph = Graph(17)
    run = relaxc.compile(graph.model(graph.Gather(WEIGHT, Fed("n", dtype="int64"))).SerializeToString())
    with pytest.raises(relaxc.Error, match=r"node 'gather0'.*index 3 in `x0`.*extent 3"):
        run(np.int64([0, 3]))
