"""Loops, recurrent operators, sequences and a model's own functions, against ONNX Runtime."""

import numpy as np
import onnx.parser
import pytest
from onnx_models import Fed, Graph, Weights, check

import relaxc


def parse(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "own" : 1]>\n{text}')


def matrix(*shape):
    return np.random.default_rng(0).uniform(-1, 1, shape).astype("float32")


def refusal(text):
    with pytest.raises(relaxc.Error) as raised:
        relaxc.compile(parse(text).SerializeToString())
    return str(raised.value)


COUNTING = """
    main (int64 most, bool starts, int64 last, float[n] x) => (float[n] y, float[?, n] all) {
        y, all = Loop (most, starts, x) <body = body (int64 i, bool on, float[n] sum)
                => (bool more, float[n] next, float[n] seen) {
            more = Less (i, last)
            next = Add (sum, x)
            seen = Neg (next)
        }>
    }"""


def counting(most, starts, last):
    return {"most": np.array(most), "starts": np.array(starts), "last": np.array(last), "x": np.float32([1, -2, 4])}


def test_a_loop_ends_by_its_count_or_its_condition():
    ends = [(5, True, 99), (2**63 - 1, True, 6), (1, True, 0), (9, True, 0), (8, True, 7)]
    check(parse(COUNTING), [counting(*end) for end in ends])


@pytest.mark.parametrize("end", [(0, True, 9), (-3, True, 9), (9, False, 9)])
def test_a_loop_may_never_run(end):
    y, seen = relaxc.compile(parse(COUNTING).SerializeToString())(**counting(*end))
    assert (y.numpy().tolist(), seen.shape) == ([1, -2, 4], (0, 3))


def test_a_loop_may_be_longer_than_the_stack_is_deep():
    y, seen = relaxc.compile(parse(COUNTING).SerializeToString())(**counting(250_000, True, 2**40))
    np.testing.assert_array_equal(seen.numpy(), -np.outer(np.arange(2, 250_002), [1, -2, 4]))
    np.testing.assert_array_equal(y.numpy(), -seen.numpy()[-1])


PROGRAMS = {
    "a state that grows, with no count": """
        main (float[n, m] x) => (float[?, ?] y) {
            yes = Constant <value = bool {1}> ()
            y = Loop ("", yes, x) <body = body (int64 i, bool on, float[?, ?] old) => (bool more, float[?, ?] new) {
                last = Constant <value = int64 {2}> ()
                more = Less (i, last)
                twice = Add (old, old)
                new = Concat <axis = 0> (twice, x)
            }>
        }""",
    "nested loops, the inner as long as the outer index": """
        main (float[n, m] x) => (float[n, m] y) {
            count = Size (x)
            y = Loop (count, "", x) <body = outer (int64 i, bool a, float[n, m] u) => (bool b, float[n, m] v) {
                b = Identity (a)
                v = Loop (i, "", u) <body = inner (int64 j, bool c, float[n, m] s) => (bool d, float[n, m] t) {
                    d = Identity (c)
                    sum = Add (s, x)
                    t = Tanh (sum)
                }>
            }>
        }""",
    "a scan in both directions, along other axes": """
        main (float[n, m] x) => (float[n] last, float[n, m] ys) {
            axes = Constant <value_ints = [1]> ()
            first = ReduceMax <keepdims = 0> (x, axes)
            last, ys = Scan (first, x, x) <
                num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [0, 1],
                scan_output_axes = [-1], scan_output_directions = [1],
                body = body (float[n] s, float[n] a, float[n] b) => (float[n] t, float[n] y) {
                    p = Mul (s, a)
                    t = Sub (p, b)
                    y = Abs (t)
                }>
        }""",
    "a list that a loop appends ever longer items to": """
        main (float[n, m] x) => (float[n, ?] y, int64 length, float[n, ?] last) {
            empty = SequenceEmpty ()
            count = Constant <value = int64 {3}> ()
            items = Loop (count, "", empty) <body = body (int64 i, bool a, seq(float[?, ?]) old)
                    => (bool b, seq(float[?, ?]) new) {
                b = Identity (a)
                one = Constant <value_ints = [1]> ()
                times = Add (i, one)
                repeats = Concat <axis = 0> (one, times)
                item = Tile (x, repeats)
                new = SequenceInsert (old, item)
            }>
            y = ConcatFromSequence <axis = -1> (items)
            length = SequenceLength (items)
            back = Constant <value = int64 {-1}> ()
            last = SequenceAt (items, back)
        }""",
    "a split into as many items as there are rows": """
        main (float[n, m] x) => (float[m, ?] y, float[n, m] z) {
            rows = SplitToSequence <keepdims = 0> (x)
            mapped = SequenceMap (rows) <body = body (float[m] row) => (float[m] out) { out = Exp (row) }>
            front = Constant <value = int64 {0}> ()
            first = SequenceAt (rows, front)
            longer = SequenceInsert (mapped, first, front)
            shorter = SequenceErase (longer)
            y = ConcatFromSequence <axis = 1, new_axis = 1> (shorter)
            two = Constant <value = int64 {2}> ()
            pairs = SplitToSequence <axis = 1> (x, two)
            z = ConcatFromSequence <axis = 1> (pairs)
        }""",
    "functions that call each other, with attributes, defaults and a missing input": """
        main (float[n, m] x) => (float[n, m] y, float[n, m] z) {
            y = own.Outer <slope = 0.5> (x)
            top = Constant <value = float {0.3}> ()
            z = own.Inner (x, top)
        }
        <domain: "own", opset_import: ["" : 18, "own" : 1]>
        Outer <slope> (x) => (y) {
            t = own.Inner <alpha: float = @slope> (x)
            y = own.Inner <alpha: float = @slope> (t)
        }
        <domain: "own", opset_import: ["" : 18]>
        Inner <alpha: float = 0.25> (x, most) => (y) {
            t = LeakyRelu <alpha: float = @alpha> (x)
            y = Clip (t, "", most)
        }""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    model = parse(PROGRAMS[name])
    check(model, [{"x": matrix(*shape)} for shape in [(3, 4), (1, 1), (2, 5)]])
    module = relaxc._core.import_onnx(model.SerializeToString())
    relaxc.ir.assert_structural_equal(relaxc.script.from_source(module.script(show_meta=True)), module)


def test_a_split_that_is_only_indexed_leaves_slices():
    g = Graph(18)
    parts = g.SplitToSequence(Fed("n", 7), 3, axis=-1)
    results = [g.SequenceAt(parts, 0), g.SequenceAt(parts, -1), g.SequenceAt(g.SplitToSequence(Fed(3, "m"), [1, 2]), 1)]
    g.check(results)
    text = relaxc._core.import_onnx(g.model(results).SerializeToString()).script()
    assert (text.count("R.strided_slice"), text.count("def ")) == (3, 1)


def test_an_optional_value_is_there_or_not():
    g = Graph(18)
    given = g.Optional(Fed("n"))
    missing = g.Optional(type=onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [2]))
    g.check([g.OptionalGetElement(given), g.OptionalHasElement(given), g.OptionalHasElement(missing)])


def test_a_position_that_is_out_of_range_at_run_time_is_an_error():
    g = Graph(18)
    item = g.SequenceAt(g.SequenceConstruct(np.float32([1]), np.float32([2, 3])), Fed(dtype="int64"))
    run = relaxc.compile(g.model(item).SerializeToString())
    assert [run(np.array(i)).numpy().tolist() for i in (-2, 1)] == [[1], [2, 3]]
    for position in (2, -3):
        with pytest.raises(relaxc.Error, match="SequenceAt"):
            run(np.array(position))


def test_faults_of_functions_are_named():
    def calling(call, body):
        return refusal(f"""main (float[2] x) => (float[2] y) {{ y = {call} (x) }}
            <domain: "own", opset_import: ["" : 18, "own" : 1]> F (x) => (y) {{ y = {body} (x) }}""")

    assert "the function 'F' calls itself" in calling("own.F", "own.F")
    assert "unsupported operator: Imagined in opset 18" in calling("own.F", "Imagined")
    assert "the function has no attribute `size`" in calling("own.F <size = 1>", "Relu")
    assert "function 'F': node #0 (Relu): error[unsupported-attribute]" in calling("own.F", "Relu <size = 1>")


def test_a_loop_cannot_go_on_changing_a_rank():
    assert "is float32 of rank 3, but becomes" in refusal("""
        main (int64 n, float[2] x) => (float y) <int64[1] zero = {0}> {
            y = Loop (n, "", x) <body = body (int64 i, bool a, float[2] s) => (bool a, float t) {
                t = Unsqueeze (s, zero)
            }>
        }""")


GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("RNN", {"direction": "bidirectional", "activations": ["Relu", "Softsign"]}),
        ("RNN", {"activations": ["ScaledTanh"], "activation_alpha": [0.7], "activation_beta": [1.5], "clip": 0.4}),
        ("GRU", {"direction": "reverse", "clip": 0.5}),
        ("GRU", {"direction": "bidirectional", "linear_before_reset": 1}),
        ("LSTM", {"direction": "bidirectional"}),
        ("LSTM", {"input_forget": 1, "clip": 0.6}),
        (
            "LSTM",
            {"activations": ["HardSigmoid", "LeakyRelu", "Elu"], "activation_alpha": [0.3, 0.1, 0.8]}
            | {"activation_beta": [0.4]},
        ),
    ],
)
def test_a_recurrent_operator_with_sequences_of_their_own_lengths(op_type, attributes):
    g, w = Graph(14), Weights()
    ways, width = 1 + (attributes.get("direction") == "bidirectional"), GATES[op_type] * 5
    lengths = Fed("m", dtype="int32")
    lengths.make = lambda _, sizes: np.int32((sizes["n"] - np.arange(sizes["m"])) % (sizes["n"] + 1))
    operands = [Fed("n", "m", 3), w(ways, width, 3), w(ways, width, 5), w(ways, 2 * width), lengths, Fed(ways, "m", 5)]
    if op_type == "LSTM":
        operands += [Fed(ways, "m", 5), w(ways, 15)]
    results = getattr(g, op_type)(*operands, hidden_size=5, outputs=2 + (op_type == "LSTM"), **attributes)
    g.check(results, [(5, 3), (1, 1), (3, 4)], folds=False)
