"""The graph passes that `compile` does not run. Each must do its work, and keep the results."""

import numpy as np
import pytest
from support import assert_close, parse, raises, random

import relaxc
from relaxc.relax import transform


def dataflow(params, body, attrs=None):
    """`params` has the shapes by name, and the last statement of `body` binds the result."""
    signature = ", ".join(f'{name}: R.Tensor({shape}, "float32")' for name, shape in params.items())
    result = body.split("; ")[-1].split(" = ")[0]
    return parse(f"""
        @I.ir_module
        class Module:
            @R.function
            def main({signature}):
                R.func_attr({attrs or {}})
                with R.dataflow():
                    {body}
                    R.output({result})
                return {result}
        """)


def inputs_of(module):
    shapes = [
        [3 if isinstance(n, relaxc.tir.Var) else int(n) for n in p.struct_info.shape] for p in module["main"].params
    ]
    return [random(*shape, seed=seed) for seed, shape in enumerate(shapes)]


def applied(change, module, tolerance=1e-5):
    changed, inputs = change(module), inputs_of(module)
    relaxc.ir.assert_structural_equal(relaxc.script.from_source(changed.script(show_meta=True)), changed)
    assert_close(relaxc.compile(changed)["main"](*inputs), relaxc.evaluate(module, "main")(*inputs).numpy(), tolerance)
    return changed


def calls(module):
    values = relaxc.relax.analysis.get_var2val(module["main"]).values()
    return [value.op.name.split(".")[-1] for value in values if isinstance(getattr(value, "op", None), relaxc.ir.Op)]


CONVOLUTIONS = dataflow(
    {"x": ("n", 8, 6, 6), "w": (8, 8, 3, 3), "b": (8, 1, 1)},
    "a = R.nn.relu(R.nn.conv2d(x, w) + b); c = R.concat((a, R.nn.conv2d(a, w, padding=1)), axis=1); "
    "y = R.mean(R.nn.max_pool2d(c, 2), [2, 3])",
)


@pytest.mark.parametrize("layouts", [["NHWC", "OHWI"], ["NHWC", "default"], ["NCHW4c", "OIHW4o"]])
def test_convert_layout(layouts):
    text = applied(transform.ConvertLayout({"relax.nn.conv2d": layouts}), CONVOLUTIONS, 1e-4).script()
    assert text.count(f'data_layout="{layouts[0]}"') == 2
    assert f' layout="{layouts[0]}"' in text


def test_to_mixed_precision():
    changed = applied(transform.ToMixedPrecision(), CONVOLUTIONS, 2e-2)
    operands = [v.args for v in relaxc.relax.analysis.get_var2val(changed["main"]).values() if "conv2d" in str(v)]
    assert [arg.struct_info.dtype for args in operands for arg in args] == ["float16"] * 4
    assert (
        transform.ToMixedPrecision(fp16_input_names=["x"])(CONVOLUTIONS)["main"].params[0].struct_info.dtype
        == "float16"
    )


HELPER = """
    @I.ir_module
    class Module:
        @R.function
        def main(x: R.Tensor(("n",), "float32"), y: R.Tensor((2,), "float32")):
            results = Module.helper((x, (y, x)), y)
            return results[0] + results[2]

        @R.function(private=True)
        def helper(
            t: R.Tuple(R.Tensor(("m",), "float32"), R.Tuple(R.Tensor((2,), "float32"), R.Tensor(("m",), "float32"))),
            unused: R.Tensor((2,), "float32"),
        ) -> R.Tuple(R.Tensor(("m",), "float32"), R.Tensor((2,), "float32"), R.Tensor(("m",), "float32")):
            return R.exp(t[0]), R.sin(t[1][0]), t[0] * t[1][1]
    """


def test_signatures_of_private_functions():
    module = parse(HELPER)
    assert len(applied(transform.RemoveUnusedParameters(), module)["helper"].params) == 1
    assert len(applied(transform.ExpandTupleArguments(), module)["helper"].params) == 4
    assert len(applied(transform.RemoveUnusedOutputs(), module)["helper"].ret_struct_info.fields) == 2
    public = parse(HELPER.replace("(private=True)", ""))
    for change in (transform.RemoveUnusedParameters, transform.ExpandTupleArguments, transform.RemoveUnusedOutputs):
        relaxc.ir.assert_structural_equal(change()(public), public)


def test_names_of_functions():
    module = parse(HELPER)
    assert "global_symbol" in applied(transform.AttachGlobalSymbol(), module)["helper"].attrs
    misnamed = module.clone()
    misnamed["main"] = module["main"].with_attr("global_symbol", "helper")
    with relaxc.transform.PassContext(instruments=[]):
        renamed = transform.NormalizeGlobalVar()(misnamed)
    assert sorted(each.name_hint for each in renamed.get_global_vars()) == ["helper", "helper1"]
    inputs = inputs_of(module)
    assert_close(relaxc.compile(renamed)["helper"](*inputs), np.exp(inputs[0]) + inputs[0] ** 2)


def test_new_struct_info_for_a_parameter():
    wider = relaxc.relax.TensorStructInfo((16, 40), "float32")
    change = transform.UpdateParamStructInfo(lambda param: wider if param.name_hint == "a" else None)
    assert [*map(int, change(dataflow(MATRICES, "y = R.matmul(x, a)"))["main"].ret_struct_info.shape)] == [2, 40]


def test_inline_functions():
    module = parse(HELPER)
    inlined = relaxc.IRModule({"main": module["main"].inline_functions({"helper": module["helper"]})})
    assert "exp" in calls(applied(lambda _: inlined, module))


@pytest.mark.parametrize(
    ("order", "direction", "expected"),
    [
        ("depth-first", "from-inputs", "exp sin cos tanh add"),
        ("breadth-first", "from-inputs", "exp cos sin tanh add"),
        ("depth-first", "from-outputs", "cos tanh exp sin add"),
    ],
)
def test_topological_sort(order, direction, expected):
    module = dataflow({"x": (2,)}, "a = R.exp(x); b = R.cos(x); c = R.tanh(b); d = R.sin(a); y = c + d")
    assert calls(applied(transform.TopologicalSort(order, direction), module)) == expected.split()


MATRICES = {"x": (2, 16), "a": (16, 16), "b": (16, 16)}


@pytest.mark.parametrize(
    ("change", "body", "expected"),
    [
        (transform.AdjustMatmulOrder, "y = R.matmul(x, R.matmul(a, b))", "R.matmul(x, a"),
        (transform.ExpandMatmulOfSum, "y = R.matmul(x, a + b)", "R.matmul(x, b"),
        (transform.ReorderTakeAfterMatmul, "y = R.matmul(x, R.take(a, R.argmax(x, 1), axis=1))", "R.matmul(x, a"),
        (
            transform.ReorderPermuteDimsAfterConcat,
            "y = R.concat((R.permute_dims(a), R.permute_dims(b)), 1)",
            "R.concat((a, b",
        ),
    ],
)
def test_rearranged_products(change, body, expected):
    assert expected in applied(change(), dataflow(MATRICES, body)).script()


def test_combining_products_asks_first():
    module = dataflow(MATRICES, "y = R.matmul(x, a) * R.matmul(x, b)")
    for most, products in [(1, 2), (2, 1)]:
        change = transform.CombineParallelMatmul(lambda operand, weights, *_, most=most: len(weights) <= most)
        assert calls(applied(change, module)).count("matmul") == products


def test_only_calls_are_shared():
    module = dataflow({"x": (4,)}, "t = R.split(x, 2); y = R.sum(x) + t[0] + t[0] + R.sum(x)")
    for call_only, items in [(False, 1), (True, 2)]:
        changed = applied(transform.EliminateCommonSubexpr(call_only), module)
        assert (calls(changed).count("sum"), changed.script().count("t[0]")) == (1, items)


def test_realize_vdevice():
    module = parse("""
        @I.ir_module
        class Module:
            I.module_global_infos({"vdevice": [I.vdevice("llvm"), I.vdevice("cuda", 0)]})

            @R.function
            def main(x: R.Tensor((2,), "float32"), y: R.Tensor((2,), "float32")):
                a = R.hint_on_device(R.exp(x), R.device("cpu"))
                return R.to_vdevice(a, "cuda") + y
        """)
    changed = transform.RealizeVDevice()(module)
    assert [param.struct_info.vdevice.target["kind"] for param in changed["main"].params] == ["llvm", "cuda"]
    assert "hint_on_device" not in calls(changed)


WEIGHTED = dataflow(
    MATRICES, "y = R.matmul(x, R.exp(R.builtin.stop_lift_params(R.permute_dims(a)))) + R.sum(b)", {"num_input": 1}
)


def test_lifting_stops_where_it_is_told_and_can_go_on_later():
    x, *weights = inputs_of(WEIGHTED)
    once = transform.LiftTransformParams()(WEIGHTED)
    twice = transform.LiftTransformParams()(once)
    assert [calls(once), calls(twice)] == [["exp", "matmul", "add"], ["matmul", "add"]]
    for executable in map(relaxc.compile, (once, twice)):
        result = executable["main"](x, *executable["main_transform_params"](weights))
        assert_close(result, x @ np.exp(weights[0].T) + weights[1].sum())


def test_functions_can_share_a_transformation():
    other = dataflow(MATRICES, "y = R.matmul(x, R.permute_dims(a) * b)", {"num_input": 1})["main"]
    module = relaxc.IRModule({"main": WEIGHTED["main"], "other": other.with_attr("global_symbol", "other")})
    x, a, b = inputs_of(WEIGHTED)
    executable = relaxc.compile(transform.LiftTransformParams(shared_transform=True)(module))
    shared = executable["transform_params"]((a, b))
    assert_close(executable["main"](x, *shared), x @ np.exp(a.T) + b.sum())
    assert_close(executable["other"](x, *shared), x @ (a.T * b))
    with raises("invalid-argument", "cannot share"):
        transform.LiftTransformParams(True, pack=True)(module)
