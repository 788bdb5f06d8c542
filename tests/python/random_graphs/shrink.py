"""Makes a failing case smaller."""

from .judge import in_child, judge
from .models import info, reads


def shrink(case, target, outcome):
    """Drops outputs, and turns intermediates into inputs, for as long as the outcome stays of its kind."""

    def attempt(smaller):
        nonlocal case, outcome
        result = in_child(lambda enter: judge(smaller, target, enter))
        if result[0] == outcome[0]:
            case, outcome = smaller, result
        return case is smaller

    def as_input(name):
        sizes = zip(*(point[name].shape for point in case.values), strict=True)
        return info(
            name, case.values[0][name].dtype, [s[0] if len(set(s)) == 1 else "n" + "_".join(map(str, s)) for s in sizes]
        )

    for name in [outcome[3]] if outcome[3] else list(case.outputs):
        if len(case.outputs) > 1 and attempt(case.but(outputs=[name])):
            break
    while len(case.outputs) == 1:
        earlier = [
            name for name in reads(case.nodes[-1]) if name.startswith("t") and any(name in n.output for n in case.nodes)
        ]
        if not any(attempt(case.but(outputs=[name])) for name in earlier):
            break
    for node in reversed(list(case.nodes)):
        if node in case.nodes and not set(node.output) & set(case.outputs):
            others = [other for other in case.nodes if other is not node]
            attempt(case.but(nodes=others, inputs=case.inputs + [as_input(name) for name in node.output]))
    return case, outcome
