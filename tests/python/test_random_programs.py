"""Compiled code agrees with the evaluator on random programs, with each pass on and off. `make fuzz` tries more."""

import itertools
import os

import numpy as np
import pytest
from fences import SIDES, fenced, fences
from random_programs import RECORD, Program
from support import TARGETS, require_target, run_passes, with_random_plans

import relaxc
from relaxc import _core

COUNT = int(os.environ.get("RELAXC_RANDOM_PROGRAMS", "60"))
PIPELINE = _core.pipeline()
# Codegen has no local functions and no operators, so the passes that remove them stay on.
OPTIONAL = [i for i, name in enumerate(PIPELINE) if name not in {"LambdaLift", "LegalizeOps"}]
EXTRA = ["CombineParallelMatmul", "RemovePurityChecking", "ToNonDataflow", "Normalize", "EliminateCommonSubexpr"]
SIZES = [(3, 4, True), (1, 19, False), (0, 2, True), (9, 0, False)]


def observe(function, args):
    """The results of a call, and its effects in order."""
    effects = []
    relaxc.register_global_func(RECORD, lambda tag, x: effects.extend([np.array(tag), x.numpy()]), override=True)
    return [result.numpy() for result in function(*args)] + effects


@pytest.mark.parametrize(("seed", "target"), [(seed, TARGETS[seed % len(TARGETS)]) for seed in range(COUNT)])
def test_compiled_code_agrees_with_the_evaluator(seed, target):
    require_target(target)
    program = Program(seed)
    print(program.text)
    module = relaxc.script.from_source(program.text)

    off = OPTIONAL[seed % len(OPTIONAL)]
    varied = [EXTRA[seed % len(EXTRA)], *PIPELINE[:off], *PIPELINE[off + 1 :]]
    stage = run_passes(module, PIPELINE[: seed % len(PIPELINE) + 1])
    reread = relaxc.script.from_source(stage.script(show_meta=True))
    relaxc.ir.assert_structural_equal(stage, reread)
    lowered = run_passes(module, varied, target)
    with relaxc.transform.PassContext(disabled_pass=PIPELINE):
        as_it_stands = relaxc.compile(lowered, target=target, threads=2)
    candidates = {
        "the pipeline": relaxc.compile(module, target=target),
        f"{varied[0]}, then the pipeline without {PIPELINE[off]}": as_it_stands,
        "random plans": with_random_plans(seed, module, target),
        f"the evaluator after {PIPELINE[seed % len(PIPELINE)]}": relaxc.evaluate(reread),
    }
    for size in SIZES:
        args = program.arguments(*size)
        expected = observe(relaxc.evaluate(module), args)
        for (name, function), side in itertools.product(candidates.items(), SIDES):
            with fences(side):
                actual = observe(function, [fenced(x, side) if isinstance(x, np.ndarray) else x for x in args])
            for a, b in zip(actual, expected, strict=True):
                np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4, strict=True, err_msg=f"{name} at {size}")
