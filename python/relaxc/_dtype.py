"""The parts of a dtype's name."""

import re
from enum import IntEnum
from typing import Any

from ._node import native


class DataTypeCode(IntEnum):
    """As DLPack numbers them."""

    INT = 0
    UINT = 1
    FLOAT = 2
    HANDLE = 3
    BFLOAT = 4
    BOOL = 6


class DataType(str):
    """The name of a dtype, such as `"float32x4"`. It can stand wherever the plain string can."""

    type_code: DataTypeCode
    bits: int
    lanes: int

    def __new__(cls, name: Any) -> "DataType":
        self = super().__new__(cls, native.DataTypeImm(str(name), None).value)
        kind, bits, lanes = re.findall(r"^([a-z]*?)(\d+|$).*?(?:x(\d+))?$", self)[0]
        self.type_code = DataTypeCode.__members__.get(kind.upper(), DataTypeCode.HANDLE)
        self.bits, self.lanes = int(bits or {"bool": 8, "handle": 64}.get(kind, 0)), int(lanes or 1)
        return self

    @property
    def itemsize(self) -> int:
        """In bytes."""
        return (self.bits * self.lanes + 7) // 8

    def with_lanes(self, lanes: int) -> "DataType":
        return DataType(self.removesuffix(f"x{self.lanes}") + f"x{lanes}" * (lanes > 1))
