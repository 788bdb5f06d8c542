"""Each entry of PyTorch's own database of operators matches eager on all its samples that export, or is refused."""

from pathlib import Path

import opinfo
import pytest

LINES = (Path(__file__).parent / "refused.txt").read_text().splitlines()
REFUSED = dict(line.split(maxsplit=1) for line in LINES if line and not line.startswith("#"))
MOST_REFUSED = 0.15


@pytest.fixture(autouse=True)
def unseeded():
    with opinfo.unseeded():
        yield


@pytest.mark.sampled
@pytest.mark.parametrize("name", opinfo.ENTRIES)
def test_operator(name):
    outcome = opinfo.outcome_of(opinfo.samples_of(opinfo.ENTRIES[name]))
    if name in REFUSED:
        assert outcome.refusals, "it is no longer refused, so take it out of refused.txt"
        for refusal in outcome.refusals:
            assert REFUSED[name] in refusal
    else:
        assert not outcome.refusals, outcome.refusals[0]
        if not outcome.matches:
            pytest.skip("PyTorch cannot export it")


def test_few_operators_are_refused():
    assert REFUSED.keys() <= opinfo.ENTRIES.keys()
    exported = 0
    for entry in opinfo.ENTRIES.values():
        exported += any(opinfo.programs_of(opinfo.samples_of(entry)[:1]))
        if len(REFUSED) <= MOST_REFUSED * exported:
            return
    pytest.fail(f"{len(REFUSED)} are refused, of {exported} that export")
