import importlib
import re
from pathlib import Path

HERE = Path(__file__).parent


def test_every_operator_that_runs_has_a_case():
    # The unit tests keep this page current.
    page = (HERE.parents[2] / "docs" / "operators.md").read_text()
    runnable = set(re.findall(r"^\| `R\.([\w.]+)\(", page.split("## Checked and printed only")[0], re.MULTILINE))
    texts = []
    for path in HERE.glob("test_*_ops.py"):
        table = importlib.import_module(path.stem)
        texts += [case.expression for case in table.CASES if hasattr(case, "reference")]
        texts += getattr(table, "OTHER_PROGRAMS", [])
    assert "add" in runnable
    assert runnable - set(re.findall(r"\bR\.([\w.]+)\(", " ".join(texts))) == set()
