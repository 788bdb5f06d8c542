"""When a compiled operator counts as giving what eager gives."""

import math

import torch
from torch.testing._comparison import default_tolerances

# How often each test of random numbers may fail by chance.
CHANCE = 1e-12


def assert_agrees(actual, expected, exactly):
    """Within the default tolerances of `torch.testing`.

    Eager's own rounding may exceed those, as in a sum that cancels. Then the judge is what `exactly` gives in float64,
    and `actual` may miss the tolerances around that by as much as eager strays from it.
    """
    try:
        torch.testing.assert_close(actual, expected, equal_nan=True)
    except AssertionError:
        if not expected.is_floating_point():
            raise
        exact, (rtol, atol) = exactly().double(), default_tolerances(expected)
        strays = (expected - exact).abs().nan_to_num(0, 0).max().item()
        # More than half of the digits is no rounding error, but a step that one of them took and the other did not.
        if strays > exact.abs().nan_to_num(0, 0).max() * torch.finfo(expected.dtype).eps ** 0.5:
            raise
        torch.testing.assert_close(actual.double(), exact, rtol=rtol, atol=atol + strays, equal_nan=True)


def assert_same_distribution(actual, expected):
    """Both hold independent draws along their first axis. They have the same range, and each element the same law."""
    if expected.numel() == 0:
        return
    count, (rtol, atol) = len(expected), default_tolerances(expected)
    # A law may have steps, as after dropout. Draws that agree in half of their digits are on the same one.
    step = torch.finfo(expected.dtype).eps ** 0.5 if expected.is_floating_point() else 0
    actual, expected = (each.double().reshape(count, -1).nan_to_num(1e100, 1e99, -1e99) for each in (actual, expected))
    rounding = atol + step * expected.abs().quantile(0.9, 0)
    for a, b in ((actual, expected), (expected, actual), (-actual, -expected), (-expected, -actual)):
        # The greatest draw of all is as likely to be in one as in the other, and so is the next.
        beyond = ((a - rounding).amax(1) > b.max()).sum()
        assert beyond < -math.log2(CHANCE), f"the ranges differ: {beyond} draws of one are beyond all of the other"
    # The test of Kolmogorov and Smirnov: a quantile of one is below a somewhat higher quantile of the other.
    lead = math.ceil(math.sqrt(count * math.log(2 / CHANCE)))
    ours, theirs = actual.sort(0).values, expected.sort(0).values
    for a, b in ((ours, theirs), (theirs, ours)):
        assert (a[:-lead] <= b[lead:] + rounding).all(), "the quantiles of an element differ"
    # Averaged over the elements of a draw, moments tell much smaller differences.
    for power in (1, 2):
        a, b = ((each**power).mean(1) for each in (actual, expected))
        spread = ((a.var() + b.var()) / count).sqrt() * math.sqrt(-2 * math.log(CHANCE))
        assert (a.mean() - b.mean()).abs() <= spread + atol + rtol * b.abs().mean(), f"moment {power} differs"
