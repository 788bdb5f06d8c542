"""What `relaxc.onnxruntime` does. A test that takes `ort` runs on the real package too, which is its reference."""

import copy
import gc
import json
import logging
import pickle
import queue
import threading
import types
import warnings
from collections import OrderedDict
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as native
from support import raises

import relaxc
import relaxc.onnxruntime as ours

SCALE = "(float[n, 3] x) => (float[n, 3] y, float[n, 3] z) <float[3] w = {1, 2, 3}> { y = Mul (x, w) z = Neg (x) }"
GATHER = "(float[n] x, int64[1] i) => (float[1] y) { y = Gather (x, i) }"
TEXT = "(string[n] a) => (string[n] y) { y = StringConcat (a, a) }"
ENDLESS = """(float[1] x, string[n] p) => (float[1] y, string[n] q) <bool yes = {1}> {
    q = StringConcat (p, p)
    y = Loop ("", yes, x) <body = b (int64 i, bool c, float[1] a) => (bool d, float[1] e) {
        d = Identity (c) e = Neg (a) }> }"""
X = np.arange(6, dtype="float32").reshape(2, 3)
Y = np.float32([[0, 2, 6], [3, 8, 15]])
WORDS = np.array(["ab", "c"], object)


def proto(text):
    return onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 20, "mine" : 1]> g ' + text)


def content(text):
    return proto(text).SerializeToString()


def assert_same(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.fixture(params=[ours, onnxruntime], ids=["relaxc", "real"])
def ort(request):
    return request.param


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RELAXC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("RELAXC_CACHE_MB")
    with relaxc.transform.PassContext():  # Without the instrument of the other tests, which would bypass the cache.
        yield tmp_path / "cache"


# Models and feeds


def test_a_session_knows_where_its_model_came_from(ort, tmp_path):
    model = proto(SCALE)
    model.graph.doc_string = "Scales é"
    onnx.save(model, tmp_path / "blob")
    (tmp_path / "model.onnx").symlink_to("blob")
    session = ort.InferenceSession(tmp_path / "model.onnx", disabled_optimizers=["ConstantFolding"], enable_fallback=0)
    assert (session._model_path, session._model_bytes) == (str(tmp_path / "model.onnx"), None)
    assert session.get_modelmeta().graph_description == "Scales é"
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert [each.name for each in session.get_output_memory_infos()] == ["Cpu", "Cpu"]
    session.get_inputs()[0].shape[0] = 1
    assert session.get_inputs()[0].shape == ["n", 3]
    assert ort.InferenceSession(content(SCALE))._model_path is None


def test_a_model_proto_is_a_model():
    assert_same(ours.InferenceSession(proto(SCALE)).run(None, {"x": X}), [Y, -X])
    for make in (relaxc.compile, relaxc.evaluate):
        assert_same([each.numpy() for each in make(proto(SCALE))(X)], [Y, -X])
    for make in (relaxc.compile, ours.InferenceSession):
        with raises("invalid-argument", "a model is a ModelProto, .* not GraphProto"):
            make(proto(SCALE).graph)


def test_any_mapping_and_any_sequence_of_names_will_do():
    run = ours.InferenceSession(content(SCALE)).run
    for feed in (OrderedDict(x=X), types.MappingProxyType({"x": X}), {"x": X.astype(">f4")}):
        for names in (("z", "y"), ["z", "y"], {"z": 0, "y": 1}.keys(), iter("zy")):
            assert_same(run(names, feed), [-X, Y])


def test_numpys_float64_is_a_python_number_too():
    run = ours.InferenceSession(content("(float x) => (float y) { y = Neg (x) }")).run
    for number in (1.5, np.float64(1.5), np.float32(1.5)):
        assert_same(run(None, {"x": number}), [np.float32(-1.5)])


def test_a_session_takes_the_options_and_values_of_the_real_package():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = ours.InferenceSession(content(SCALE), options)
    feed = {"x": onnxruntime.OrtValue.ortvalue_from_numpy(X)}
    assert_same(session.run(["y"], feed, onnxruntime.RunOptions()), [Y])
    assert (session._engine._as_declared.threads, session.get_session_options()) == (1, options)


# Errors


def terminated(ort):
    options = ort.RunOptions()
    options.terminate = True
    return options


def cancelling(ort):
    options = ort.SessionOptions()
    options.set_load_cancellation_flag(True)
    return options


def running(text, feed, names=None):
    return lambda ort: ort.InferenceSession(content(text)).run(names, feed)


ADD = "(float[n] a, float[m] b) => (float[?] y) { y = Add (a, b) }"
FAULTS = [
    ("NoSuchFile", "io", lambda ort: ort.InferenceSession("no such model.onnx")),
    ("InvalidProtobuf", "invalid-model", lambda ort: ort.InferenceSession(b"not a model")),
    ("ModelLoadCanceled", "cancelled", lambda ort: ort.InferenceSession(content(SCALE), cancelling(ort))),
    ("InvalidArgument", "dtype-mismatch", running(SCALE, {"x": X.astype("float64")})),
    ("InvalidArgument", "rank-mismatch", running(SCALE, {"x": X[0]})),
    ("InvalidArgument", "shape-mismatch", running(SCALE, {"x": X.T})),
    ("InvalidArgument", "invalid-argument", running(SCALE, {"x": X, "q": X})),
    ("InvalidArgument", "invalid-argument", running(SCALE, {"x": X}, ["q"])),
    ("InvalidArgument", "index-out-of-range", running(GATHER, {"x": X[0], "i": [7]})),
    ("Fail", "shape-mismatch", running(ADD, {"a": X[0], "b": X[0, :2]})),
    ("Fail", "cancelled", lambda ort: ort.InferenceSession(content(SCALE)).run(None, {"x": X}, terminated(ort))),
]


@pytest.mark.parametrize(("kind", "code", "fault"), FAULTS)
def test_an_error_has_the_class_that_onnx_runtime_raises(kind, code, fault):
    with pytest.raises(getattr(native, kind)):
        fault(onnxruntime)
    with pytest.raises(getattr(ours, kind)) as caught:
        fault(ours)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, relaxc.Error) and isinstance(error, getattr(native, kind))
        assert (error.code, str(error)) == (code, str(caught.value))


def test_a_refusal_and_a_bad_graph_have_classes_too():
    with pytest.raises(ours.NotImplemented, match="Unheard"):
        ours.InferenceSession(content("(float[1] x) => (float[1] y) { y = mine.Unheard (x) }"))
    with pytest.raises(ours.InvalidGraph, match="'q'"):
        ours.InferenceSession(content("(float[1] x) => (float[1] y) { y = Neg (q) }"))
    with pytest.raises(ours.InvalidArgument, match="the input `x` is no tensor of float"):
        running(SCALE, {"x": [[1, 2, 3], [4]]})(ours)


def test_errors_name_the_file_as_the_user_did(tmp_path, cache, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for blob, model in [("blob1", content(GATHER)), ("blob2", content(TEXT)), ("blob3", b"junk")]:
        Path(blob).write_bytes(model)
    for name, blob in [("first", "blob1"), ("second", "blob1"), ("refused", "blob2"), ("junk", "blob3"), ("gone", "0")]:
        Path(f"{name}.onnx").symlink_to(blob)
    for make in (relaxc.compile, ours.InferenceSession):
        for name in ("refused", "junk", "gone"):
            with pytest.raises(relaxc.Error, match=rf"^{name}\.onnx:"):
                make(f"{name}.onnx")
    for name in ("first", "second"):
        with pytest.raises(relaxc.Error, match=rf"^{name}\.onnx: node"):
            ours.InferenceSession(f"{name}.onnx").run(None, {"x": X[0], "i": [7]})
    assert len(list(cache.iterdir())) == 1


# Options


def test_a_dimension_is_fixed_by_its_name(ort):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 2)
    session = ort.InferenceSession(content(SCALE), options)
    assert [each.shape for each in (*session.get_inputs(), *session.get_outputs())] == [[2, 3]] * 3
    assert_same(session.run(["y"], {"x": X}), [Y])
    with pytest.raises(native.InvalidArgument):
        session.run(None, {"x": X[:1]})


def test_or_by_its_denotation(ort):
    model = proto("(float[a, b] x, float[c] v) => (float[a, b] y, float[c] z) { y = Neg (x) z = Neg (v) }")
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    model.graph.input[1].type.tensor_type.shape.dim[0].denotation = "DATA_TIME"
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_denotation("Data_Channel", 3)
    session = ort.InferenceSession(model.SerializeToString(), options)
    assert [each.shape for each in session.get_inputs()] == [["a", 3], ["c"]]
    with pytest.raises(native.InvalidArgument):
        session.run(None, {"x": X.T.copy(), "v": X[0]})


def test_an_initializer_is_replaced_and_the_cache_knows(ort, cache):
    for weights in ([1, 1, 1], [2, 0, 1], [1, 1, 1]):
        options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.float32(weights))
        options.add_initializer("w", value)
        options.add_initializer("of another model", value)
        assert_same(ort.InferenceSession(content(SCALE), options).run(["y"], {"x": X}), [X * np.float32(weights)])
    assert_same(ort.InferenceSession(content(SCALE)).run(["y"], {"x": X}), [Y])
    with pytest.raises(RuntimeError):
        options.add_initializer("w", value)


def test_external_initializers_need_no_file(ort):
    model = proto(SCALE)
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.zeros(3, "float32"), "w"))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "absent")
    model.graph.initializer[0].ClearField("raw_data")
    options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.float32([1, 2, 3]))
    options.add_external_initializers(["w"], [value])
    assert_same(ort.InferenceSession(model.SerializeToString(), options).run(["y"], {"x": X}), [Y])


def test_entries_are_kept(ort):
    session, run = ort.SessionOptions(), ort.RunOptions()
    session.add_session_config_entry("a", "1")
    run.add_run_config_entry("b", "2")
    assert (session.get_session_config_entry("a"), run.get_run_config_entry("b")) == ("1", "2")
    for get in (session.get_session_config_entry, run.get_run_config_entry):
        with pytest.raises(RuntimeError, match="absent"):
            get("absent")


def test_options_can_be_copied_after_use():
    options = ours.SessionOptions(intra_op_num_threads=-1)
    options.add_free_dimension_override_by_name("n", 2)
    ours.InferenceSession(content(SCALE), options)
    assert copy.deepcopy(options) == pickle.loads(pickle.dumps(options)) == options
    with raises("invalid-argument", "not negative"):
        options.add_free_dimension_override_by_name("n", -1)


def test_sessions_may_share_a_number_of_threads():
    options = ours.SessionOptions(intra_op_num_threads=2, use_per_session_threads=False)
    ours.set_global_thread_pool_sizes(3, 1)
    try:
        assert ours.InferenceSession(content(SCALE), options)._engine._as_declared.threads == 3
    finally:
        ours.set_global_thread_pool_sizes()


def test_a_seed_repeats_random_numbers():
    def draw(seed):
        ours.set_seed(seed)
        return running("(float[n, 3] x) => (float[n, 3] y) { y = RandomUniformLike (x) }", {"x": X})(ours)[0].tolist()

    try:
        assert draw(-5) == draw(-5) != draw(6)
    finally:
        relaxc.set_seed(None)


def test_the_log_has_a_severity_and_a_callback(caplog):
    logger, heard = logging.getLogger("relaxc"), []
    level = logger.level
    try:
        ours.set_default_logger_severity(3)
        logger.warning("too mild")
        ours.set_default_logger_callback(lambda *args: heard.append((args[0], args[4])), 1)
        logger.info("diverted %d", 1)
        ours.set_default_logger_callback(None)
        logger.info("logged")
    finally:
        logger.setLevel(level)
    assert (heard, caplog.messages) == ([(1, "diverted 1")], ["logged"])
    with raises("invalid-argument", "from 0"):
        ours.set_default_logger_severity(5)


def test_the_optimised_model_is_one_that_relaxc_runs(tmp_path):
    model = proto("(float[1, 16, 4, 4] x) => (float[1, 16, 4, 4] y) { c = Conv (x, w) y = Relu (c) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(16, dtype="float32")[..., None, None], "w"))
    path, x = str(tmp_path / "optimised.onnx"), np.linspace(-1, 1, 256, dtype="float32").reshape(1, 16, 4, 4)
    session = ours.InferenceSession(model, ours.SessionOptions(optimized_model_filepath=path))
    assert [node.op_type for node in onnx.load(path).graph.node] == ["FusedConv"]
    for each in (session, ours.InferenceSession(path)):
        assert_same(each.run(None, {"x": x}), [np.maximum(x, 0)])


# Values and bindings


@pytest.mark.parametrize(("dtype", "name", "number"), [("f4", "float", 1), ("i8", "int64", 7), ("?", "bool", 9)])
def test_a_value_shares_its_array(ort, dtype, name, number):
    array = np.zeros((2, 3), dtype)
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 3], f"tensor({name})", number)
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (array.ctypes.data, array.nbytes)
    assert (value.device_name(), value.is_tensor(), value.is_tensor_sequence()) == ("cpu", True, False)
    value.update_inplace(X.astype(dtype))
    assert_same([array, value.numpy(), np.asarray(value)], [X.astype(dtype)] * 3)
    for element_type in (number, np.dtype(dtype).type):
        made = ort.OrtValue.ortvalue_from_shape_and_type([3, 1], element_type)
        assert (made.shape(), made.data_type()) == ([3, 1], f"tensor({name})")
    with pytest.raises(RuntimeError):
        value.update_inplace(array[:1])
    with pytest.raises(RuntimeError):
        ort.OrtValue.ortvalue_from_numpy(array, "cuda", 0)


def test_a_value_goes_by_dlpack(ort):
    for source in (X, X.__dlpack__()):
        value = ort.OrtValue.from_dlpack(source)
        assert value.data_ptr() == np.from_dlpack(value).ctypes.data == X.ctypes.data


def test_bits_are_taken_as_another_type(ort):
    bits = X.astype(ml_dtypes.bfloat16).view("uint16")
    value = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    assert value.data_type() == "tensor(bfloat16)"
    assert_same(running("(bfloat16[n, 3] x) => (float[n, 3] y) { y = Cast <to = 1> (x) }", {"x": value})(ort), [X])


def test_values_go_in_and_out(ort):
    model = "(float[2, 3] x) => (seq(float[1, 3]) s, float[2, 3] y) { s = SplitToSequence (x) y = Neg (x) }"
    rows, y = ort.InferenceSession(content(model)).run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    assert (rows.is_tensor(), rows.is_tensor_sequence(), rows.data_type()) == (False, True, "seq(tensor(float))")
    assert rows.element_type() == 1
    assert_same([y.numpy()], [-X])


def test_a_binding_reads_and_writes_the_memory_that_it_is_given(ort):
    session, x, y = ort.InferenceSession(content(SCALE)), np.zeros_like(X), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    x[:] = X
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    copies = binding.copy_outputs_to_cpu()
    assert_same([y, *copies, *(each.numpy() for each in binding.get_outputs())], [Y, -X, Y, -X, Y])
    assert binding.get_outputs()[1].data_ptr() == y.ctypes.data != copies[1].ctypes.data

    binding.clear_binding_outputs()
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    with pytest.raises(RuntimeError, match="absent"):
        binding.bind_cpu_input("absent", X)
    with pytest.raises(ValueError, match="session"):
        ort.InferenceSession(content(SCALE)).run_with_iobinding(binding)


def test_an_output_may_be_bound_to_an_input_and_may_change_its_shape():
    session, state = ours.InferenceSession(content(SCALE)), ours.OrtValue.ortvalue_from_numpy(X.copy())
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    binding.bind_output("z")
    assert [each.has_value() for each in binding.get_outputs()] == [True, False]
    session.run_with_iobinding(binding)
    session.run_with_iobinding(binding)
    assert_same(binding.copy_outputs_to_cpu(), [X * np.float32([1, 4, 9]), -Y])
    binding.bind_output("y")
    binding.bind_input("x", "cpu", 0, np.float32, [0, 3], 0)
    session.run_with_iobinding(binding)
    assert [each.shape() for each in binding.get_outputs()] == [[0, 3]] * 2
    with raises("invalid-argument", "must be the address"):
        binding.bind_input("x", "cpu", 0, np.float32, [1, 3], 0)


def test_an_asynchronous_run_calls_back_from_another_thread(ort):
    options, answers = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(content(SCALE), options)

    def callback(outputs, data, error):
        answers.put(([each.copy() for each in outputs], data, error, threading.get_ident()))

    session.run_async(["y"], {"x": X}, callback, "mine")
    outputs, data, error, thread = answers.get(timeout=60)
    assert_same(outputs, [Y])
    assert (data, error) == ("mine", "") and thread != threading.get_ident()
    session.run_async(None, {"x": X[0]}, callback, 7)
    outputs, data, error, _ = answers.get(timeout=60)
    assert (outputs, data) == ([], 7) and "rank" in error
    with pytest.raises(ValueError, match="missing"):
        session.run_async(None, {}, callback, None)


# Profiles


def profiled(ort, folder):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "trace")
    return ort.InferenceSession(content(SCALE), options)


def test_a_profile_has_each_run_and_its_kernels(ort, tmp_path):
    session = profiled(ort, tmp_path)
    for _ in range(3):
        assert_same(session.run(None, {"x": X}), [Y, -X])
    path = session.end_profiling()
    assert [path] == [str(each) for each in tmp_path.glob("trace_*.json")]
    events = json.loads(Path(path).read_text())
    runs = [event for event in events if event["name"] == "model_run"]
    kernels = [event for event in events if event["cat"] == "Node"]
    assert len(runs) == 3 and len(kernels) in (3, 6) and {event["ph"] for event in events} == {"X"}
    for kernel in kernels:
        assert kernel["name"].endswith("_kernel_time") and kernel["args"]["op_name"]
        assert any(run["ts"] <= kernel["ts"] <= run["ts"] + run["dur"] for run in runs)
    assert session.get_profiling_start_time_ns() > 0
    assert session.end_profiling() == ort.InferenceSession(content(SCALE)).end_profiling() == ""


def test_a_profile_that_is_not_ended_is_still_written(ort, tmp_path):
    profiled(ort, tmp_path).run(None, {"x": X})
    gc.collect()
    [path] = tmp_path.iterdir()
    assert "model_run" in [event["name"] for event in json.loads(path.read_text())]


# Falling back


def test_a_refused_model_falls_back_only_on_request(tmp_path):
    with pytest.raises(ours.NotImplemented):
        ours.InferenceSession(content(TEXT))
    options = ours.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "trace"))
    options.add_free_dimension_override_by_name("n", 2)
    with pytest.warns(UserWarning, match=r"(?s)runs on ONNX Runtime: .*StringConcat") as caught:
        session = ours.InferenceSession(content(TEXT), options, fallback=True)
    assert [warning.filename for warning in caught] == [__file__]
    assert session.get_inputs() == [ours.NodeArg("a", "tensor(string)", [2])]
    assert session.get_modelmeta().graph_name == "g"
    assert session.run(None, {"a": WORDS}, ours.RunOptions())[0].tolist() == ["abab", "cc"]
    [value] = session.run_with_ort_values(["y"], {"a": ours.OrtValue.ortvalue_from_numpy(WORDS)})
    assert (value.data_type(), value.numpy().tolist()) == ("tensor(string)", ["abab", "cc"])
    with pytest.raises(ours.InvalidArgument, match="dimensions"):
        session.run(None, {"a": WORDS[:1]})
    assert "StringConcat" in Path(session.end_profiling()).read_text()


def test_neither_a_good_model_nor_a_bad_feed_falls_back():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        session = ours.InferenceSession(content(GATHER), fallback=True)
        with raises("index-out-of-range", "7"):
            session.run(None, {"x": X[0], "i": [7]})
        with raises("unsupported-operator", "Unheard.*falling back to ONNX Runtime failed too: .*not a registered"):
            ours.InferenceSession(content("(float[1] x) => (float[1] y) { y = mine.Unheard (x) }"), fallback=True)


def test_a_refusal_may_come_only_with_the_first_run(tmp_path):
    options = ours.SessionOptions(optimized_model_filepath=str(tmp_path / "optimised.onnx"))
    text = "(float[n, 3] x) => (float[n, 3] y) { s = Cast <to = 8> (x) t = StringConcat (s, s) y = Cast <to = 1> (t) }"
    session = ours.InferenceSession(content(text), options, fallback=True)
    with pytest.warns(UserWarning, match="runs on ONNX Runtime"):
        assert_same(session.run(None, {"x": X}), [X * 11])


def test_a_run_that_fell_back_can_be_terminated():
    with pytest.warns(UserWarning, match="runs on ONNX Runtime"):
        session = ours.InferenceSession(content(ENDLESS), fallback=True)
    options = ours.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with pytest.raises(ours.Fail, match="terminate"):
        session.run(None, {"x": X[0, :1], "p": WORDS}, options)
