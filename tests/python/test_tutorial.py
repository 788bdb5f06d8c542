"""The listings of docs/tutorial.md, and those of docs/schedules.md, run as they are written."""

import re

from support import ROOT, run_python


def listings(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


def test_the_tutorial_prints_what_it_says(tmp_path):
    (tmp_path / "tutorial.py").write_text(listings("tutorial.md", "python"))
    result = run_python("tutorial.py", cwd=tmp_path)
    assert (result.stderr, result.stdout) == ("", listings("tutorial.md", "text"))
    result = run_python("-m", *listings("tutorial.md", "sh").split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr


def test_the_schedule_computes_a_product():
    check = """
a, b, c = (np.ones(shape, "float32") for shape in [(5, 64), (64, 32), (5, 32)])
run(a, b, c)
print(np.unique(c))
"""
    result = run_python(
        "-c", "import numpy as np\nfrom relaxc import te, tir\n" + listings("schedules.md", "python") + check
    )
    assert result.stdout == "[64.]\n", result.stderr
