"""A few of the graphs that `make fuzz-graphs` tries by the thousand."""

import re

import pytest
from support import TARGETS, require_target, run_python

SEEDS = 8


@pytest.mark.parametrize("batch", range(2))
@pytest.mark.parametrize("target", TARGETS)
def test_random_graphs_agree_with_onnx_runtime(target, batch, request):
    require_target(target)
    first = (TARGETS.index(target) * 2 + batch) * SEEDS
    result = run_python("-m", "random_graphs", first, SEEDS, "--target", target, cwd=request.path.parent)
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) ok", result.stdout)[1]) > SEEDS // 2, result.stdout
