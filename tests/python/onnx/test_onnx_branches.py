"""Control flow as exporters write it: branches that disagree or cannot run, and lists that grow."""

import numpy as np
import onnx
import pytest
from support import raises
from text_models import agrees, assert_equal, compiled, model, noise

import relaxc


def branch(condition, then, otherwise, kind="float[]"):
    """`then` and `otherwise` are nodes, of which the last defines `t` and `e`."""
    return f"""If({condition}) <then_branch = a () => ({kind} t) {{ {then} }},
                                else_branch = b () => ({kind} e) {{ {otherwise} }}>"""


def squeezed(x, axis, y):
    """PyTorch's `y = x.squeeze(axis)`."""
    return f"""{y}_at = Constant<value_ints=[{axis}]>() {y}_one = Constant<value_ints=[1]>() {y}_shape = Shape({x})
        {y}_extent = Gather({y}_shape, {y}_at) {y}_goes = Equal({y}_extent, {y}_one)
        {y} = If({y}_goes) <then_branch = a () => (float[] {y}_less) {{ {y}_less = Squeeze({x}, {y}_at) }},
                            else_branch = b () => (float[] {y}_same) {{ {y}_same = Identity({x}) }}>"""


def open_model(text, **weights):
    """A model that declares no shape for the outputs of its graphs."""
    proto = model(text, **weights)

    def clear(graph):
        for output in graph.output:
            if output.type.HasField("tensor_type"):
                output.type.tensor_type.ClearField("shape")
        for attribute in (attribute for node in graph.node for attribute in node.attribute):
            if attribute.HasField("g"):
                clear(attribute.g)

    clear(proto.graph)
    return proto


def test_only_the_rank_that_a_later_operator_takes_goes_on(tmp_path):
    text = f"(float[b,c,1,t] x) => (float[] y) {{ {squeezed('x', 1, 'z')} r = Relu(z) c = Conv(r, w) y = Mul(c, r) }}"
    proto = open_model(text, w=noise(2, 1, 1))
    executable = agrees(proto, {"x": noise(2, 1, 1, 9)}, {"x": noise(1, 1, 1, 3)})
    with pytest.raises(relaxc.Error, match=r"node #7 \(Conv\).*rank-mismatch"):
        executable(noise(1, 2, 1, 9))
    executable.save(tmp_path / "model.rx")
    assert relaxc.load(tmp_path / "model.rx")(noise(2, 1, 1, 9)).shape == (2, 2, 9)


def test_a_computed_shape_follows_each_rank():
    text = f"""(float[b,c,t] x) => (float[] y, int64[] s) {{ {squeezed("x", 1, "z")} s = Shape(z)
        longer = Concat<axis=0>(one, s) r = Reshape(z, longer) y = Softmax(r) }}"""
    agrees(open_model(text, one=[1]), {"x": noise(2, 1, 5)}, {"x": noise(2, 3, 5)})


def test_squeezes_in_a_row_leave_any_of_their_ranks():
    steps = " ".join(squeezed(f"x{i}", 0, f"x{i + 1}") for i in range(3))
    proto = open_model(f"(float[a,b,c,d] x0) => (float[] y) {{ {steps} y = Exp(x3) }}")
    agrees(proto, *({"x0": noise(*shape)} for shape in [(2, 1, 1, 3), (1, 2, 1, 3), (1, 1, 2, 3), (1, 1, 1, 3)]))


def test_an_input_may_choose_between_ranks():
    chosen = branch("flag", "t = ReduceMax<keepdims=0>(x, one)", "e = Neg(x)")
    proto = open_model(f"(float[2,3] x, bool flag) => (float[] y) {{ z = {chosen} y = Add(z, z) }}", one=[1])
    agrees(proto, {"x": noise(2, 3), "flag": True}, {"x": noise(2, 3), "flag": False})


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 1), (1, 1, 4), (2, 1, 5), (0, 1, 1)])
def test_squeeze_without_axes_finds_its_rank_when_it_runs(shape):
    x = noise(*shape)
    assert_equal(compiled(model("(float[a,1,b] x) => (float[] y) { s = Squeeze(x) y = Neg(s) }"))(x), -x.squeeze())


def test_squeeze_of_what_nonzero_found():
    text = "(float[n] x) => (float[] y) { f = NonZero(x) c = Transpose(f) at = Squeeze(c) y = Gather(x, at) }"
    agrees(open_model(text), *({"x": np.float32(x)} for x in [[0, 4, 0, 6], [0, 0, 5], [0, 0]]))


@pytest.mark.parametrize(
    ("fault", "code"),
    [("e = MatMul(x, x)", "shape-mismatch"), ("e = Softmax<axis=5>(x)", "invalid-axis")],
)
def test_an_error_in_a_branch_counts_only_if_it_runs(fault, code):
    chosen = branch("flag", "t = Neg(x)", fault)
    executable = compiled(model(f"(float[2,3] x, bool flag) => (float[] y) {{ z = {chosen} y = Abs(z) }}"))
    with pytest.raises(relaxc.Error, match=rf"node #0 \({fault.split()[2][:6]}.*error\[{code}\]"):
        executable(noise(2, 3), np.array(False))
    assert_equal(executable(noise(2, 3), np.array(True)), np.abs(noise(2, 3)))


def test_an_error_in_both_branches_is_found_when_compiling():
    chosen = branch("flag", "t = MatMul(x, x)", "e = Softmax<axis=5>(x)")
    with raises("shape-mismatch", "matmul"):
        compiled(model(f"(float[2,3] x, bool flag) => (float[] y) {{ y = {chosen} }}"))


def test_a_loop_carries_what_was_squeezed_back_to_its_rank():
    text = f"""(float[1,n] x, int64 count, float[m,1,n] w) => (float[] y) {{
        y = Loop(count, "", x) <body = b (int64 i, bool go, float[?,?] old) => (bool on, float[] new) {{
            on = Identity(go) scaled = Mul(w, old) {squeezed("scaled", 0, "new")} }}> }}"""
    agrees(open_model(text), {"x": noise(1, 3), "count": 3, "w": noise(1, 1, 3)})


LIST = "seq(float[])"


@pytest.mark.parametrize("start", ["SequenceEmpty()", "SequenceConstruct(x, x)"])
def test_a_list_grows_in_a_branch(start):
    chosen = branch("flag", "d = Add(x, x) t = SequenceInsert(old, d)", "e = Identity(old)", LIST)
    text = f"(float[n,2] x, bool flag) => ({LIST} y, int64 k) {{ old = {start} y = {chosen} k = SequenceLength(y) }}"
    agrees(open_model(text), {"x": noise(3, 2), "flag": True}, {"x": noise(1, 2), "flag": False})


def test_a_list_grows_on_some_steps_of_a_loop():
    chosen = branch(
        "odd", "to = Unsqueeze(i, zero) p = Slice(x, zero, to) t = SequenceInsert(old, p)", "e = Identity(old)", LIST
    )
    text = f"""(float[n,2] x, int64 count) => ({LIST} all) {{ none = SequenceEmpty()
        all = Loop(count, "", none) <body = b (int64 i, bool go, {LIST} old) => (bool on, {LIST} new) {{
            on = Identity(go) rest = Mod(i, two) odd = Cast<to=9>(rest) new = {chosen} }}> }}"""
    proto = open_model(text, zero=[0], two=2)
    agrees(proto, *({"x": noise(4, 2), "count": count} for count in [0, 1, 6]))
    [items] = relaxc.InferenceSession(proto.SerializeToString()).run(None, {"x": noise(4, 2), "count": 4})
    assert [item.tolist() for item in items] == [noise(4, 2)[:rows].tolist() for rows in (1, 3)]


@pytest.mark.parametrize("rows", ["n", "3"])
def test_unbind_drops_its_axis(rows):
    text = f"(float[{rows},2] x) => ({LIST} y) {{ y = SplitToSequence<keepdims=0>(x, one) }}"
    agrees(model(text, one=1), {"x": noise(3, 2)})


def test_repeat_interleave():
    text = f"""(float[n] x, int64[n] counts) => (float[m] y) {{
        steps = Shape(x) ones = ConstantOfShape<value=int64[1] {{1}}>(steps) none = SequenceEmpty()
        items = SplitToSequence(x, ones) times = SplitToSequence(counts, ones)
        all = Loop(steps, "", none) <body = b (int64[1] i, bool go, {LIST} old) => (bool on, {LIST} new) {{
            on = Identity(go) item = SequenceAt(items, i) count = SequenceAt(times, i)
            copies = Expand(item, count) new = SequenceInsert(old, copies) }}>
        y = ConcatFromSequence<axis=0>(all) }}"""
    x, counts = noise(4), np.array([2, 0, 1, 3])
    assert_equal(compiled(model(text))(x, counts), np.repeat(x, counts))


@pytest.mark.parametrize("shape", ["", "[1]"])
def test_a_counter_and_a_condition_have_the_ranks_that_the_body_declares(shape):
    text = f"""(int64 count) => (int64[] all, bool[] flags) {{
        all, flags = Loop(count, yes) <
            body = b (int64{shape} i, bool{shape} go) => (bool[] on, int64[] seen, bool[] f) {{
            on = Identity(go) seen = Identity(i) f = Not(go) }}> }}"""
    counted, flags = compiled(model(text, yes=True))(np.array(3))
    assert counted.numpy().tolist() == ([[0], [1], [2]] if shape else [0, 1, 2])
    assert flags.shape == counted.shape


def test_a_subgraph_may_list_its_initializers_as_inputs():
    proto = model(f"(float[2] x, bool flag) => (float[2] y) {{ y = {branch('flag', 't = Add(x, w)', 'e = Neg(x)')} }}")
    [body] = [attribute.g for attribute in proto.graph.node[0].attribute if attribute.name == "then_branch"]
    body.initializer.append(onnx.numpy_helper.from_array(np.float32([10, 20]), "w"))
    body.input.append(onnx.helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [2]))
    assert_equal(compiled(proto)(np.float32([1, 2]), np.array(True)), np.float32([11, 22]))


def test_nodes_may_come_in_any_order():
    chosen = branch("flag", "t = Neg(u) u = Add(a, x)", "e = Identity(x)")
    executable = compiled(model(f"(float[2] x, bool flag) => (float[2] y) {{ y = Abs(z) z = {chosen} a = Relu(x) }}"))
    assert_equal(executable(np.float32([-1, 2]), np.array(True)), np.float32([1, 4]))


def test_nodes_in_a_cycle_are_refused():
    with raises("invalid-model", "'y' is computed from itself"):
        compiled(model("(float[2] x) => (float[2] y) { y = Add(a, x) a = Relu(y) }"))


def test_what_comes_of_one_squeeze_is_built_once_for_each_rank():
    text = """(float[a,b,c,d] x) => (float[] y) {
        s = Squeeze(x) g = Sigmoid(s) m = Mul(g, s) less = Less(m, g) y = Where(less, m, s) }"""
    proto = open_model(text)
    agrees(proto, *({"x": noise(*shape)} for shape in [(1, 1, 1, 1), (2, 1, 3, 1), (2, 3, 4, 5)]))
    assert relaxc.relax.frontend.onnx.from_onnx(proto).script().count("R.where(") == 5


@pytest.mark.parametrize("last", [0, 1, 9])
def test_a_sum_may_start_from_a_scalar(last):
    text = """(float[n,3] x, int64 count, int64 last) => (float[] y, float[] seen) {
        y, seen = Loop(count, yes, zero) <
            body = b (int64 i, bool go, float[] old) => (bool on, float[] new, float[] s) {
            on = Less(i, last) s = Gather(x, i) new = Add(old, s) }> }"""
    executable, x = compiled(open_model(text, yes=True, zero=np.float32(0))), noise(4, 3)
    for count in [1, 2, 4]:
        rows = x[: min(count, last + 1)]
        assert_equal(executable(x, np.array(count), np.array(last)), [rows.sum(0), rows])
    total, seen = executable(x, np.array(0), np.array(last))
    assert (total.shape, total.numpy().item(), seen.shape[0]) == ((), 0, 0)


def test_a_body_that_does_not_fit_counts_only_if_it_runs():
    text = """(float[2,3] x, int64 count) => (float[] y) {
        y = Loop(count, "", x) <body = b (int64 i, bool go, float[] old) => (bool on, float[] new) {
            on = Identity(go) new = MatMul(old, old) }> }"""
    executable = compiled(open_model(text))
    assert_equal(executable(noise(2, 3), np.array(0)), noise(2, 3))
    with raises("shape-mismatch", "matmul"):
        executable(noise(2, 3), np.array(1))


def test_a_scan_output_of_open_rank_is_compiled_for_each_shape():
    text = """(float[n,3] x, int64 count) => (float[] y) {
        y = Loop(count, "") <body = b (int64 i, bool go) => (bool on, float[] s) {
            on = Identity(go) s = Squeeze(x) }> }"""
    with raises("unknown-shape", "must have one rank"):
        compiled(open_model(text))
    session = relaxc.InferenceSession(open_model(text).SerializeToString())
    for x in [noise(1, 3), noise(2, 3)]:
        np.testing.assert_array_equal(session.run(None, {"x": x, "count": 2})[0], np.stack([x.squeeze()] * 2))
