"""What a module says about devices."""

from typing import Any

from .._node import Attrs, Node, native, predefined


class GlobalInfo(Node, namespace="ir"):
    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and isinstance(other, Node) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(type(self))


class DummyGlobalInfo(GlobalInfo):
    def __init__(self) -> None:
        super().__init__(predefined.I.dummy_global_info())


class VDevice(GlobalInfo):
    """A virtual device. One without a target says nothing about where a tensor is."""

    target: Attrs | None
    vdevice_id: int
    memory_scope: str

    def __init__(self, target: Any = None, vdevice_id: int = 0, memory_scope: str = "global") -> None:
        super().__init__(
            native.AnyVDevice() if target is None else predefined.I.vdevice(target, vdevice_id, memory_scope)
        )


class DeviceMesh(GlobalInfo):
    shape: list[int]
    device_ids: list[int]

    def __init__(self, shape: Any, device_ids: Any) -> None:
        super().__init__(predefined.R.device_mesh(shape, device_ids))
