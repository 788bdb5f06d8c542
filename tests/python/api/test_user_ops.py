"""Operators that are defined in Python."""

import numpy as np
import pytest

import relaxc
from relaxc import ir, relax, te
from relaxc.script import from_source
from relaxc.script import relax as R

X = np.linspace(-2, 2, 12, dtype="float32").reshape(3, 4)


@pytest.fixture
def define(request):
    def define(**rules):
        name = f"custom.{request.node.name}"
        for key, rule in {
            "FPurity": True,
            "FInferStructInfo": lambda call, _: call.args[0].struct_info,
            **rules,
        }.items():
            ir.register_op_attr(name, key, rule)
        return ir.Op.get(name)

    return define


def calling(op, attrs=None, checks=True):
    text = f"""
@I.ir_module(check_well_formed={checks})
class Module:
    @R.function
    def main(x: R.Tensor(("n", 4), "float32")):
        with R.dataflow():
            y = relax.Call(op, [x], attrs)
            z = relax.Call(op, [R.exp(y)], attrs)
            R.output(z)
        return z
"""
    return from_source(text, {"op": op, "attrs": attrs}, check_well_formed=checks)


def first_call(module):
    return module["main"].body.blocks[0].bindings[0].value


def scaled_square(builder, call):
    def square(a):
        return te.compute(a.shape, lambda i, j: a[i, j] * a[i, j])

    return R.multiply(builder.emit_te(square, call.args[0]), R.const(call.attrs["scale"], "float32"))


@pytest.mark.parametrize("run", [relaxc.compile, relaxc.evaluate])
def test_it_computes_what_it_is_legalized_to(define, run):
    function = run(calling(define(FLegalize=scaled_square), {"scale": 0.25}))
    for x in (X, X[:1]):
        np.testing.assert_allclose(function(x).numpy(), np.exp(x * x / 4) ** 2 / 4, rtol=1e-5)


def test_it_is_folded_on_constants(define):
    module = relax.transform.BindParams("main", {"x": X})(calling(define(FLegalize=scaled_square), {"scale": 0.25}))
    np.testing.assert_allclose(relaxc.compile(module)().numpy(), np.exp(X * X / 4) ** 2 / 4, rtol=1e-5)


@pytest.mark.parametrize("dialect", ["classic", "current"])
def test_it_prints_and_reads_back(define, dialect):
    module = calling(define(), {"scale": 0.5, "mode": 'a"b'})
    ir.assert_structural_equal(from_source(module.script(dialect=dialect)), module)


def with_a_second_input(_, call):
    return call if len(call.args) == 2 else relax.Call(call.op, [call.args[0]] * 2)


def test_its_calls_are_normalized_unless_the_script_is_unchecked(define):
    op = define(FNormalize=with_a_second_input)
    checked, unchecked = calling(op), calling(op, checks=False)
    assert [len(first_call(each).args) for each in (checked, unchecked)] == [2, 1]
    assert not relax.analysis.well_formed(unchecked)
    ir.assert_structural_equal(relax.PyExprMutator().visit_expr(unchecked["main"]), checked["main"])
    with relaxc.transform.PassContext():
        ir.assert_structural_equal(relax.testing.transform.ApplyEmptyCppMutator()(unchecked), checked)


@pytest.mark.parametrize(("tuple_name", "bindings"), [("inputs", 4), ("known", 3)])
def test_normalize_writes_out_the_inputs_of_a_kernel(tuple_name, bindings):
    text = f"""
@I.ir_module(check_well_formed=False)
class Module:
    @T.prim_func
    def copy(a: T.Buffer((1,), "float32"), b: T.Buffer((1,), "float32")):
        b[0] = a[0]

    @R.function
    def main(inputs: R.Tuple(R.Tensor((1,), "float32"))):
        known = (inputs[0],)
        return relax.Call(call_tir, [Module.copy, {tuple_name}], sinfo_args=[inputs[0].struct_info])
"""
    module = from_source(text, {"call_tir": ir.Op.get("relax.call_tir")}, check_well_formed=False)
    assert not relax.analysis.well_formed(module)
    with relaxc.transform.PassContext():
        module = relax.transform.Normalize()(module)
    assert len(module["main"].body.blocks[0].bindings) == bindings
    assert relaxc.compile(module)((np.float32([7]),)).numpy() == [7]


def test_it_is_impure_unless_it_says_otherwise(define):
    op = define()
    op.reset_attr("FPurity")
    with pytest.raises(relaxc.Error, match="impure-in-dataflow"):
        calling(op)


def test_a_higher_level_replaces_a_rule(define):
    op = define(FLegalize=lambda _, call: call.args[0])
    with pytest.raises(relaxc.Error, match="has FLegalize already"):
        op.set_attr("FLegalize", scaled_square)

    @ir.register_op_attr(op.name, "FLegalize", level=11)
    def negated(_, call):
        return R.negative(call.args[0])

    assert op.get_attr("FLegalize") is negated
    np.testing.assert_allclose(relaxc.compile(calling(op))(X).numpy(), -np.exp(-X), rtol=1e-5)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({}, "cannot be compiled"),
        ({"FInferStructInfo": lambda *_: 3}, "struct info from FInferStructInfo"),
        ({"FLegalize": lambda _, call: call}, "something else in place of the call"),
        ({"FLegalize": lambda builder, call: R.exp(builder.emit(call))}, "something else in place of the call"),
        ({"FNormalize": lambda _, call: relax.Call(call.op, [*call.args, call.args[0]])}, "still changes a call"),
        ({"FLegalize": "fast"}, "must be a function"),
    ],
)
def test_a_rule_that_is_missing_or_wrong_is_an_error(define, rules, message):
    with pytest.raises(relaxc.Error, match=message):
        relaxc.compile(calling(define(**rules)))


def test_an_exception_in_a_rule_reaches_the_caller(define):
    with pytest.raises(ZeroDivisionError):
        relaxc.compile(calling(define(FLegalize=lambda *_: 1 / 0)))


@pytest.mark.parametrize("name", ["relax.add", "add", "nn.mine", "call_tir_twice", ""])
def test_built_in_names_are_refused(name):
    with pytest.raises(relaxc.Error, match=r"built[ -]in"):
        ir.register_op_attr(name, "FPurity", True)
