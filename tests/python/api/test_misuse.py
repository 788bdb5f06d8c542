"""Nothing that Python can do crashes the interpreter."""

import contextlib
import gc
import inspect
import random

import numpy as np
import pytest
from support import parse, raises

import relaxc
from relaxc import ir, tir
from relaxc import relax as rx
from relaxc.script import relax as R

TEXT = '@I.ir_module\nclass M:\n @R.function\n def main(x: R.Tensor(("n",), "float32")):\n  return R.exp(x)'


def odd_values():
    module, n, buffer = parse(TEXT), tir.Var("n", "int64"), tir.decl_buffer((4,))
    x, untyped = module["main"].params[0], rx.Var("untyped")
    binding, statement = rx.VarBinding(untyped, R.add(untyped, x)), tir.BufferStore(buffer, 1.0, [n])
    block = rx.DataflowBlock([binding])
    broken = rx.Function([untyped], rx.SeqExpr([block], rx.If(untyped, ir.Op.get("relax.add"), rx.GlobalVar("g"))))
    endless = []
    endless.append(endless)
    single = [None, True, -1, 0, 2, 2**70, 1.5, "", "float32", object(), {}, {1: 2}, endless, np.zeros(2), len]
    single += [module, relaxc.IRModule({"main": broken}), module["main"], broken, broken.body, x, untyped, n, n + 1]
    single += [buffer, binding, binding.value, block, statement, tir.PrimFunc([], statement), ir.Range(4), ir.VDevice()]
    single += [x.struct_info, module["main"].struct_info, rx.ObjectStructInfo(), rx.Tuple([]), ir.Op.get("relax.add")]
    return single + [[value] for value in single] + [[]] * 8


def public_callables():
    modules = [rx, rx.analysis, rx.transform, tir, ir, relaxc.runtime, relaxc.arith.Analyzer(), rx.BlockBuilder()]
    found = {f"{m}.{name}": getattr(m, name) for m in modules for name in dir(m) if not name.startswith("_")}
    found |= {f"R.{name}": getattr(R, name) for name in dir(R) if not name.startswith("_")}
    unwanted = ("register", "remove_global", "sys", "expose")
    return [f for name, f in found.items() if callable(f) and not any(word in name for word in unwanted)]


def use(result):
    """Does with a result whatever a user might do next."""
    steps = [
        repr,
        hash,
        ir.structural_hash,
        rx.analysis.well_formed,
        rx.analysis.free_vars,
        rx.BlockBuilder().normalize,
    ]
    steps += [rx.transform.Normalize(), rx.transform.FuseOps(), lambda r: r._fields(), lambda r: r(parse(TEXT))]
    for step in steps:
        with contextlib.suppress(Exception):
            step(result)


@pytest.mark.parametrize("seed", range(2))
def test_any_argument_anywhere(seed):
    rng, values, outcomes = random.Random(seed), odd_values(), set()
    for function in public_callables():
        try:
            most = len(inspect.signature(function).parameters)
        except (TypeError, ValueError):
            most = 3
        for _ in range(25):
            try:
                use(function(*rng.choices(values, k=rng.randint(min(most, 1), min(max(most, 3), 5)))))
                outcomes.add("accepted")
            except Exception as error:
                outcomes.add("refused" if isinstance(error, relaxc.Error) else "other")
    assert {"accepted", "refused"} <= outcomes


@pytest.mark.parametrize(
    ("start", "wrap"),
    [
        (rx.Var("x"), R.exp),
        (rx.Var("x"), lambda x: R.add(x, x)),
        (rx.ObjectStructInfo(), lambda t: rx.TupleStructInfo([t])),
        (tir.Var("n", "int64"), lambda n: n + 1),
        (tir.Var("n", "int64"), lambda n: n * n),
        (tir.Evaluate(1), lambda s: tir.IfThenElse(True, s)),
    ],
)
def test_very_deep_or_large_expressions_are_refused(start, wrap):
    with raises("limit", "more than"):
        for _ in range(100_000):
            start = wrap(start)


def test_objects_outlive_their_module():
    module = parse(TEXT)
    binding, exe = module["main"].body.blocks[0].bindings[0], relaxc.compile(module)["main"]
    del module
    gc.collect()
    assert binding.value.args[0].struct_info.shape[0].name == "n"
    assert exe(np.zeros(1, "float32")).numpy() == [1]


def test_a_lambda_does_not_outlive_its_script():
    kept = []
    text = "@R.function\ndef f(x: R.Tensor):\n    return keep(lambda y: R.exp(y), x)"
    relaxc.script.from_source(text, {"keep": lambda function, x: kept.append(function) or function(x)})
    with raises("misplaced", "after its script was read"):
        kept[0](1)


def test_an_object_that_was_never_initialised():
    with pytest.raises((TypeError, RuntimeError)), pytest.warns(RuntimeWarning):
        rx.Tuple([rx.Var.__new__(rx.Var)])
