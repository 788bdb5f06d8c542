"""Short inputs that ask for unbounded time or memory, and names that try to be more than names."""

import json
import zipfile

import numpy as np
import pytest
from onnx import TensorProto, helper, parser
from support import build, parse, raises, run_python

import relaxc


def function(*lines, params=""):
    return f"@R.function\ndef main({params}):\n" + "".join(f"    {line}\n" for line in lines)


def doubling(first, step):
    """Sixty statements, the last of which names `a60`."""
    return [f"a0 = {first}", *[f"a{i + 1} = {step.replace('#', f'a{i}')}" for i in range(60)]]


@pytest.mark.parametrize(
    "lines",
    [
        doubling("[1]", "[#, #]"),
        doubling("'x'", "# + #"),
        doubling("'x'", "f'{#}{#}'"),
        ["a60 = [[0] * 1000000 for i in range(4000)]"],
        ["b = [0] * 100000", "a60 = [sum(b) for i in range(100000)]"],
        ["import numpy as np", "a60 = [np.zeros(1000000) for i in range(4000)]"],
        [*[f"a{i} = [0] * 1000000" for i in range(60)], "a60 = [a57, a58, a59]"],
    ],
    ids=["nesting", "adding", "formatting", "lists", "sums", "arrays", "statements"],
)
def test_parse_time_evaluation_is_bounded(lines):
    with raises("limit", "steps to evaluate"):
        parse("\n".join([*lines, function("return R.const(len(a60))")]))


def test_python_that_is_too_costly_does_no_harm_unless_it_is_used():
    script = "unused = [[0] * 1000000 for i in range(4000)]\nb = [i * i for i in range(50000)]\n"
    assert build(script + function("return R.const(sum([b[i] % 7 for i in range(50000)]))"))().numpy() == sum(
        i * i % 7 for i in range(50000)
    )


def test_the_formula_of_an_extent_cannot_keep_doubling():
    step = "R.nn.max_pool1d(R.concat((#, R.nn.max_pool1d(#, 2, 3)), axis=2), 2, 2)"
    with raises("limit", "formula for an extent"):
        parse(function(*doubling("x", step), "return a60", params='x: R.Tensor((1, 1, "n"), "float32")'))


def test_vectors_have_a_limit():
    with raises("limit", "32000 lanes"):
        build('@T.prim_func\ndef main(A: T.Buffer((32000,), "float32")):\n    A[0:32000] = T.exp(A[0:32000])')


def test_what_would_take_too_long_to_fold_is_left_to_run():
    branches = ["if is_quick:", "    y = R.const(1)", "else:", "    y = R.sum(R.ones((2**40,), 'int32'))", "return y"]
    assert build(function(*branches, params='is_quick: R.Prim("bool")'))(True).numpy() == 1


def test_folding_cannot_keep_doubling_a_constant():
    module = relaxc.IRModule(
        {"main": parse(function(*doubling("R.const([1.0])", "R.concat((#, #))")[:41], "return a40"))}
    )
    folded = relaxc.relax.transform.FoldConstant()(module).script()
    assert folded.count("R.concat") == 40 - 24  # 2**24 floats are 64 MB.


OPSETS = 'opset_import: ["": 20, "local": 1]'


def onnx_model(body, constants, functions=()):
    graph = f"<ir_version: 9, {OPSETS}> g (float[N] x) => (float[?] y) <{constants}> {{ {body} }}"
    text = graph + "".join(f'<domain: "local", {OPSETS}> {function}' for function in functions)
    return parser.parse_model(text).SerializeToString()


def test_onnx_functions_cannot_keep_doubling():
    twice = [f"f{i + 1} (a) => (c) {{ b = local.f{i}(a) c = local.f{i}(b) }}" for i in range(60)]
    with raises("limit", "expand to more than"):
        relaxc.compile(onnx_model("y = local.f60(x)", "float c = {1}", ["f0 (a) => (b) { b = Identity(a) }", *twice]))


def test_a_vast_computation_on_small_onnx_constants_is_left_to_run():
    body = "y = MaxPool<kernel_shape=[2000000000], pads=[1000000000, 1000000000]>(c)"
    assert "max_pool1d" in relaxc.relax.frontend.onnx.from_onnx(onnx_model(body, "float[1, 1, 1] c = {1}")).script()


NAMES = [
    '"); import os; ("',
    "../../escaped",
    "two\nlines\x1b[2J",
    "{} {0} %s %n \\",
    "class",
    "R",
    "null\0byte",
    "名前",
    "x" * 5000,
]


@pytest.fixture
def model(tmp_path):
    """Each name is that of a dimension and a node, and starts those of an input and an output."""

    def described(prefix):
        return [helper.make_tensor_value_info(name + prefix, TensorProto.FLOAT, [name]) for name in NAMES]

    nodes = [helper.make_node("Neg", [name], [name + "'"], name) for name in NAMES]
    graph = helper.make_graph(nodes, NAMES[0], described(""), described("'"))
    (tmp_path / "inner").mkdir()
    path = tmp_path / "inner" / "model.onnx"
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())
    return path


def command(model, line):
    return run_python("-m", "relaxc", *line.split(), cwd=model.parent)


def test_names_stay_data_in_scripts_and_calls(model):
    feed = {name: np.full(size, size, "float32") for size, name in enumerate(NAMES)}
    expected = [(-x).tolist() for x in feed.values()]
    printed = relaxc.compile(parse(command(model, "print model.onnx").stdout))
    assert [y.numpy().tolist() for y in printed(*feed.values())] == expected
    assert [y.numpy().tolist() for y in relaxc.compile(model)(**feed)] == expected


def test_names_stay_data_in_artifacts_json_and_files(model, tmp_path):
    assert command(model, "compile model.onnx -o model.rlx --dump-dir dump").returncode == 0
    (main,) = json.loads(command(model, "inspect model.rlx --format json").stdout)["functions"]
    assert [(each["name"], each["shape"]) for each in main["parameters"]] == [(name, [name]) for name in NAMES]

    results = [command(model, line) for line in ["inspect model.rlx", "run model.rlx -o out.npz"]]
    results.append(command(model, "bench model.rlx --profile --trace trace.json"))
    assert [result.returncode for result in results] == [0, 0, 0]
    results.append(command(model, "run model.rlx --dim absent=1"))
    for result in results:
        assert not any(text in result.stdout + result.stderr for text in ["\x1b", "\0", "\nlines"])
    assert json.loads((model.parent / "trace.json").read_text())["traceEvents"]
    with zipfile.ZipFile(model.parent / "out.npz") as saved:
        assert len(set(saved.namelist())) == len(NAMES)
        assert all(name.endswith(".npy") and ".." not in name.split("/") for name in saved.namelist())
    assert [path.name for path in tmp_path.iterdir()] == ["inner"]
    assert all(path.is_file() for path in (model.parent / "dump").iterdir())


def test_names_stay_data_in_symbols():
    name = "malloc\n.section evil"
    module = relaxc.IRModule(
        {
            name: parse('@T.prim_func(private=True)\ndef f(A: T.Buffer(1, "int32")):\n    A[0] = 7').with_attr(
                "global_symbol", name
            )
        }
    )
    x = np.zeros(1, "int32")
    relaxc.compile(module)[name](x)
    assert x[0] == 7
