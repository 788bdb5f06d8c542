"""Passes, contexts and instruments from Python."""

import numpy as np
import onnx.parser
import pytest
from support import assert_close, parse, raises, random

import relaxc
from relaxc import relax as rx
from relaxc.ir.instrument import PassTimingInstrument, PrintAfterAll, pass_instrument
from relaxc.relax.frontend.onnx import from_onnx
from relaxc.relax.ir.instrument import WellFormedInstrument
from relaxc.transform import PassContext, Sequential, module_pass

MODULE = parse("""
    @I.ir_module
    class Module:
        @R.function
        def main(x: R.Tensor(("n", 4), "float32"), w: R.Tensor((4, 2), "float32"), flag: R.Tensor((), "bool")):
            with R.dataflow():
                y = R.nn.relu(R.matmul(x, w))
                R.output(y)
            if flag:
                z = R.nn.relu(-y)
            else:
                z = y
            return z
    """)
X, W = random(3, 4), random(4, 2)


@pass_instrument
class Log:
    def __init__(self, skipped=()):
        self.events, self.skipped = [], skipped

    def enter_pass_ctx(self):
        self.events.append("enter")

    def exit_pass_ctx(self):
        self.events.append("exit")

    def should_run(self, mod, info):
        return info.name not in self.skipped

    def run_after_pass(self, mod, info):
        self.events.append(info.name)


def idle(name, level):
    return module_pass(lambda mod, ctx: mod, opt_level=level, name=name)


def test_the_context_chooses_what_runs():
    log = Log(skipped=["skipped", "required"])
    names = {"low": 1, "high": 3, "required": 3, "disabled": 0, "skipped": 0}
    options = {"required_pass": ["required"], "disabled_pass": ["disabled"], "config": {"key": 1}}
    with PassContext(opt_level=2, instruments=[log], **options):
        assert PassContext.current().config["key"] == 1
        Sequential([idle(*each) for each in names.items()], name="all")(MODULE)
    assert log.events == ["enter", "low", "required", "all", "exit"]


def test_compiling_runs_under_the_context():
    log = Log()
    with PassContext(instruments=[log, PassTimingInstrument()], disabled_pass=["FuseOps"]):
        exe = relaxc.compile(MODULE, target="llvm")
        assert "\tLegalizeOps: " in PassTimingInstrument.render()
    assert "ScheduleKernels" in log.events and "FuseOps" not in log.events
    assert_close(exe(X, W, False), np.maximum(X @ W, 0))
    with PassContext():
        assert_close(relaxc.compile(MODULE)(X, W, False), np.maximum(X @ W, 0))


def test_printing(capsys):
    with PassContext(instruments=[PrintAfterAll()]):
        rx.get_pipeline("zero")(MODULE)
    assert "def fused_matmul_relu" in capsys.readouterr().out.split("After FuseTIR:")[1]


def test_the_instrument_names_the_pass_that_broke_the_module():
    @rx.transform.function_pass(opt_level=0)
    def forget_parameters(func, mod, ctx):
        return rx.Function([], func.body, func.ret_struct_info, attrs=func.attrs)

    with raises("undefined-[a-z]+", "ill-formed after the pass forget_parameters"):
        forget_parameters(MODULE)
    with PassContext():
        broken = forget_parameters(MODULE)
    with raises("undefined-[a-z]+", "ill-formed before the pass idle"):
        idle("idle", 0)(broken)
    with PassContext(instruments=[WellFormedInstrument(validate_before_transform=False)]):
        assert module_pass(lambda mod, ctx: MODULE, opt_level=0, name="repair")(broken).same_as(MODULE)


def test_a_mutator_whose_types_follow():
    @rx.expr_functor.mutator
    class Widen(rx.PyExprMutator):
        def visit_call_(self, call):
            call = self.visit_expr_post_order(call)
            return rx.op.astype(rx.op.abs(call.args[0]), "float64") if call.op.name == "relax.nn.relu" else call

    @module_pass(opt_level=0)
    class Replace:
        def __init__(self, name):
            self.name = name

        def transform_module(self, mod, ctx):
            mod[self.name] = Widen(mod).visit_expr(mod[self.name]).without_attr("nothing")
            return mod

    untyped = relaxc.IRModule({"main": rx.Function(MODULE["main"].params, MODULE["main"].body, rx.ObjectStructInfo())})
    result = Replace("main")(untyped)
    assert result["main"].ret_struct_info.dtype == "float64"
    assert "relu" in untyped.script()
    assert_close(relaxc.compile(result["main"])(X, W, True), np.abs(X @ W))


def test_a_mutator_that_changes_nothing():
    relaxc.ir.assert_structural_equal(rx.PyExprMutator().visit_expr(MODULE["main"]), MODULE["main"])


def test_a_visitor():
    @rx.expr_functor.visitor
    class Count(rx.PyExprVisitor):
        def __init__(self):
            self.seen = []

        def visit_call_(self, call):
            self.seen.append(call.op.name.removeprefix("relax."))

        def visit_dataflow_var_def_(self, var):
            self.seen.append("local")

    count = Count()
    count.visit_expr(MODULE["main"])
    assert count.seen == ["matmul", "local", "nn.relu", "negative", "nn.relu"]


def test_passes_with_arguments():
    bound = Sequential([rx.transform.BindParams("main", {"w": W}), rx.transform.BindSymbolicVars({"n": 3})])(MODULE)
    assert str(bound["main"].ret_struct_info) == 'R.Tensor((3, 2), "float32")'
    custom = rx.transform.LegalizeOps({"relax.nn.relu": lambda bb, call: rx.op.abs(call.args[0])})(bound)
    assert_close(relaxc.compile(custom)(X, False), np.abs(X @ W))
    assert len(MODULE["main"].bind_params({"w": W}).params) == 2


def test_resolve_globals():
    x = rx.Var("x", rx.TensorStructInfo([2], "int8"))
    callee = parse('@R.function(private=True)\ndef f(x: R.Tensor(("n",), "int8")):\n    return R.concat([x, x])')
    module = relaxc.IRModule({"f": callee, "main": rx.Function([x], rx.GlobalVar("f")(x))})
    assert rx.transform.ResolveGlobals()(module)["main"].ret_struct_info == rx.TensorStructInfo([4], "int8")


def test_from_onnx():
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[N, 2] x) => (float[N, 2] y) { y = Neg(x) }'
    )
    assert from_onnx(model)["main"].ret_struct_info.shape[0].name == "N"
    x = random(5, 2)
    assert_close(relaxc.compile(from_onnx(model, shape_dict={"x": [5, 2]}))(relaxc.runtime.tensor(x)), -x)
    with pytest.raises(relaxc.Error, match="cannot have the shape"):
        from_onnx(model, shape_dict={"x": [5, 3]})


class TestParameters:
    size = relaxc.testing.parameter(1, 2)

    def test_they_are_fixtures(self, size):
        assert size in (1, 2)
        with pytest.raises(AssertionError, match="shapes differ"):
            relaxc.testing.assert_allclose(np.zeros(size), np.zeros((1, size)))
