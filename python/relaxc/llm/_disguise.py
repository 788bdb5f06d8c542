"""Keeps the caller's text apart from a chat template's own, through whatever the template does to it.

Before rendering, the characters that can open or close a special token are swapped, in the caller's text, for ones that
occur nowhere in the input. So every special token in the result was spelled by the template.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

from ._errors import fault

# Ideographs, which `repr`, `strip` and changes of case leave alone.
_STAND_INS = (range(0x20000, 0x2A6D7), range(0x4E00, 0x9FA6))


class Disguise:
    def __init__(self, edges: Iterable[str], others: Iterable[str], taken: set[str]) -> None:
        """`hide` swaps the `edges`. The `others` get stand-ins too, and none of those is in `taken`."""
        edges = set(edges)
        wanted = edges.union(others)
        free = (c for c in map(chr, chain(*_STAND_INS)) if c not in taken and c not in wanted)
        self._stand_ins = dict(zip(sorted(wanted), free, strict=False))
        if len(self._stand_ins) < len(wanted):
            raise fault("limit", "the messages use too many different characters")
        self._hiding = str.maketrans({c: self._stand_ins[c] for c in edges})
        self._revealing = str.maketrans({stand_in: c for c, stand_in in self._stand_ins.items()})

    def hide(self, value: Any) -> Any:
        return map_strings(lambda text: text.translate(self._hiding), value)

    def hide_first(self, text: str) -> str:
        """Also swaps the first visible character, which must be among the `others`."""
        first = text.strip()[0]
        return text.replace(first, self._stand_ins[first], 1).translate(self._hiding)

    def reveal(self, value: Any) -> Any:
        return map_strings(lambda text: text.translate(self._revealing), value)

    def like(self, subject: object, pattern: Any) -> Any:
        """`pattern` as it has to be spelled to be found in `subject`."""
        return self.hide(pattern) if isinstance(subject, str) and self.reveal(subject) != subject else pattern


def map_strings(change: Callable[[str], Any], value: Any) -> Any:
    """`value` with `change` applied to every string in it."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {map_strings(change, key): map_strings(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map_strings(change, item) for item in value)
    return value
