"""`relax.dpl`, `R.rewriter` and `FuseOpsByPattern`."""

import numpy as np
from support import assert_close, parse, random

import relaxc
from relaxc import relax
from relaxc.relax import dpl
from relaxc.relax.analysis import get_var2val
from relaxc.relax.dpl import is_const, is_op, wildcard
from relaxc.relax.transform import FuseOpsByPattern
from relaxc.script import relax as R

MODULE = parse("""
    @I.ir_module
    class Module:
        @R.function
        def main(x: R.Tensor(("n", 4), "float32"), v: R.Tensor((4, 4), "float32"), w: R.Tensor((4, 4), "float32")):
            with R.dataflow():
                a = R.matmul(x, v)
                b = R.add(a, R.const([1, 2, 3, 4], "float32"))
                c = R.nn.relu(b)
                d = R.matmul(x, w)
                e = R.multiply(c, d)
                R.output(e)
            return e
    """)
MAIN = MODULE["main"]
VALUES = {var.name_hint: value for var, value in get_var2val(MAIN).items()}
X, V, W = INPUTS = random(3, 4), random(4, 4), random(4, 4, seed=1)
EXPECTED = np.maximum(X @ V + [1, 2, 3, 4], 0) * (X @ W)


def matched(pattern):
    return "".join(name for name, value in VALUES.items() if pattern.match(value, get_var2val(MAIN)))


def product():
    return is_op("relax.matmul")(wildcard(), wildcard())


def test_matching():
    assert matched(product()) == "ad"
    assert matched(~product()) == "bce"
    assert matched(is_op("relax.add")(is_const(), product())) == "b"
    assert matched(is_op("relax.nn.relu")(wildcard()) | is_op("relax.matmul")(wildcard(), dpl.is_var("w"))) == "cd"
    assert matched(product().has_dtype("float16")) == ""
    assert matched(dpl.make_fused_bias_activation_pattern("relax.matmul", True, "relax.nn.relu")) == "c"


def test_one_wildcard_is_one_value():
    same = wildcard()
    assert matched(is_op("relax.multiply")(same, same)) == ""


def test_rewrite_call_goes_on_until_nothing_matches():
    inner = wildcard()
    changed = dpl.rewrite_call(is_op("relax.nn.relu")(inner), lambda _, found: R.abs(found[inner]), MAIN)
    assert_close(relaxc.compile(changed)(*INPUTS), abs(X @ V + [1, 2, 3, 4]) * (X @ W))
    assert dpl.rewrite_call(product(), lambda call, _: call, MAIN).same_as(MAIN)


def test_rewrite_bindings_replaces_several_at_once():
    with dpl.PatternContext() as context:
        x, v, w = wildcard(), wildcard(), wildcard()
        first, second = is_op("relax.matmul")(x, v), is_op("relax.matmul")(x, w)

        def merged(found, _):
            parts = R.split(R.matmul(found[x], R.concat([found[v], found[w]], 1)), 2, 1)
            return {found[first]: parts[0], found[second]: parts[1]}

        changed = dpl.rewrite_bindings(context, merged, MAIN)
    assert changed.script().count("R.matmul") == 1
    assert_close(relaxc.compile(changed)(*INPUTS), EXPECTED)


def test_a_rewriter_in_a_script():
    @R.rewriter
    class Rewriter:
        @R.function
        def pattern(p: R.Tensor(("m", 4), "float32"), q: R.Tensor(("m", 4), "float32")):
            return R.multiply(R.nn.relu(p), q)

        @R.function
        def replacement(p: R.Tensor(("m", 4), "float32"), q: R.Tensor(("m", 4), "float32")):
            return R.where(p > R.const(0.0), p * q, R.zeros_like(q))

    changed = Rewriter(MODULE)
    assert "relu" not in changed.script()
    assert_close(relaxc.compile(changed)(*INPUTS), EXPECTED)


def test_fusing_by_patterns():
    dense = dpl.make_fused_bias_activation_pattern("relax.matmul", True, "relax.nn.relu")
    fused = FuseOpsByPattern([("mine.dense", dense), ("mine.product", product())])(MODULE)
    composites = [f.attrs["Composite"] for _, f in fused.functions_items() if "Composite" in f.attrs]
    assert sorted(composites) == ["mine.dense", "mine.product"]
    assert "R.matmul" not in fused["main"].script()
    assert_close(relaxc.compile(fused)(*INPUTS), EXPECTED)


def test_a_check_can_refuse_a_match():
    weight = wildcard()
    pattern = relax.transform.FusionPattern(
        "mine.product",
        is_op("relax.matmul")(wildcard(), weight),
        {"weight": weight},
        lambda context: context.annotated_expr["weight"].name_hint == "w",
    )
    fused = FuseOpsByPattern([pattern], annotate_codegen=True)(MODULE)
    assert fused["main"].script().count("R.matmul") == 1
    assert [f.attrs["Codegen"] for _, f in fused.functions_items() if "Codegen" in f.attrs] == ["mine"]
    assert_close(relaxc.compile(fused)(*INPUTS), EXPECTED)


def test_a_part_whose_value_is_needed_elsewhere_is_not_fused():
    module = parse(MODULE.script().replace("R.multiply(c, d)", "R.multiply(c, a)"))
    dense = dpl.make_fused_bias_activation_pattern("relax.matmul", True, "relax.nn.relu")
    assert_close(
        relaxc.compile(FuseOpsByPattern([("mine.dense", dense)])(module))(*INPUTS), EXPECTED / (X @ W) * (X @ V), 1e-4
    )
