"""Each entry of PyTorch's own database of operators matches eager on all its samples that export, or is refused."""

from pathlib import Path

import opinfo
import pytest
import torch

LINES = (Path(__file__).parent / "refused.txt").read_text().splitlines()
REFUSED = dict(line.split() for line in LINES if line and not line.startswith("#"))
# PyTorch exports none of their samples.
NOT_EXPORTED = {
    *("allclose", "corrcoef", "cov", "equal", "linalg.lstsq", "linalg.lstsq.grad_oriented"),
    *("nn.functional.ctc_loss", "nn.functional.gaussian_nll_loss"),
}
# In float32, rounding an input differently moves the exact result of some samples by more than the tolerance.
# They are compared in float64, and do not count as passing.
ILL_CONDITIONED = {"nn.functional.multi_head_attention_forward"}
# With symbolic sizes only: a padding that follows from the size of the kernel, and what PyTorch cannot break up.
NEED_CONSTANTS = {"nn.functional.conv3d", "resize_as_"}
LEAST_PASSING = 0.96


@pytest.fixture(autouse=True)
def unseeded():
    with opinfo.unseeded():
        yield


def samples_of(name):
    return opinfo.samples_of(opinfo.ENTRIES[name], torch.float64 if name in ILL_CONDITIONED else torch.float32)


def spread(samples):
    """The first, the middle and the last."""
    return [samples[i] for i in sorted({0, len(samples) // 2, len(samples) - 1})] if samples else []


def assert_refusals_are_listed(name, outcome):
    for refusal in outcome.refusals:
        assert name in REFUSED, refusal
        assert f"`{REFUSED[name]}" in refusal


@pytest.mark.sampled
@pytest.mark.parametrize("name", opinfo.ENTRIES)
def test_operator(name):
    outcome = opinfo.outcome_of(samples_of(name))
    assert_refusals_are_listed(name, outcome)
    if name in REFUSED:
        assert outcome.refusals, "it is no longer refused, so take it out of refused.txt"
    else:
        assert (outcome.matches == 0) == (name in NOT_EXPORTED)


@pytest.mark.sampled
@pytest.mark.parametrize("name", opinfo.ENTRIES)
def test_operator_with_symbolic_sizes(name):
    samples = [each for each in samples_of(name) if any(tensor.numel() > 1 for tensor in each.tensors)]
    outcome = opinfo.outcome_of(spread(samples), is_symbolic=True)
    if name not in NEED_CONSTANTS:
        assert_refusals_are_listed(name, outcome)


@pytest.mark.parametrize("name", ["nn.functional.avg_pool2d", "nn.functional.avg_pool3d"])
def test_operator_on_integers(name):
    samples = opinfo.samples_of(opinfo.ENTRIES[name], torch.int64)
    assert opinfo.outcome_of(samples).matches == len(samples)


def test_most_operators_pass():
    exported, others = opinfo.ENTRIES.keys() - NOT_EXPORTED, REFUSED.keys() | ILL_CONDITIONED
    assert others <= exported
    assert len(exported - others) >= LEAST_PASSING * len(exported)
