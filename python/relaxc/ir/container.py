"""TVM's containers, for `isinstance`. Here they are Python's own."""

from abc import ABC
from collections.abc import Iterable
from typing import Any


class Array(ABC):  # noqa: B024
    """Any list or tuple."""

    def __new__(cls, items: Iterable[Any]) -> Any:
        return list(items)


Array.register(list)
Array.register(tuple)
Map = dict
