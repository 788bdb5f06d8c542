"""The listings in docs/tour.md are what the compiler writes."""

import re

import pytest
from support import ROOT, run_python

TOUR = (ROOT / "docs" / "tour.md").read_text()
LISTINGS = re.findall(r"<!-- from (\S+) -->\n```\w+\n(.*?)```", TOUR, re.DOTALL)


def normalised(text):
    """Without indentation, or the registers, offsets and labels that differ between releases of LLVM."""
    text = re.sub(r"-?\d*\(%[^)]*\)|%\w+|\.LBB\w+", "_", text)
    return "\n".join(" ".join(line.split()) for line in text.strip().splitlines())


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tour")
    (folder / "examples").symlink_to(ROOT / "examples")
    result = run_python("-m", *re.search(r"relaxc compile .*", TOUR)[0].split(), cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder / "dump"


def test_the_listings_are_current(dump):
    assert len(LISTINGS) == TOUR.count("<!-- from") > 0
    for pattern, listing in LISTINGS:
        (path,) = dump.glob(pattern)
        rest = normalised(path.read_text())
        for piece in normalised(listing).split("\n...\n"):
            _, found, rest = rest.partition(piece)
            assert found, f"{path.name} does not have:\n{piece}"
