"""Products of bytes are exact, and narrow weights stay narrow, on every target and for any plan."""

import os

import pytest
from fences import SIDES, fenced, fences
from narrow_cases import CASES, case_named
from support import compile_for, require_target, with_random_plans

SEEDS = int(os.environ.get("RELAXC_RANDOM_PLANS", "1"))
TARGETS = ["x86-64-v4+avx512vnni", "x86-64-v4", "x86-64-v3+avxvnni", "x86-64-v3", "x86-64"]


def check_between_fences(case, executable):
    for side in SIDES:
        with fences(side):
            case.check(lambda x, side=side: executable(fenced(x, side)).numpy().copy())


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_against_numpy(name, target):
    case = case_named(name)
    check_between_fences(case, compile_for(target, case.module))


@pytest.mark.parametrize("target", ["host", "x86-64-v3"])
@pytest.mark.parametrize("name", CASES)
def test_random_plans(name, target):
    require_target(target)
    case = case_named(name)
    for seed in range(SEEDS):
        check_between_fences(case, with_random_plans(seed + 100 * list(CASES).index(name), case.module, target))
