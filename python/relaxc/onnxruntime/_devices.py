"""Providers, devices and allocators. There is one of each: the CPU's."""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

from ._errors import unsupported

CPU = "CPUExecutionProvider"


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtHardwareDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


def require_cpu(device_type: str) -> None:
    if str(device_type).lower() != "cpu":
        raise unsupported(f"relaxc runs on CPUs, not on `{device_type}`")


class OrtDevice:
    """The CPU, for which ONNX Runtime numbers everything 0."""

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        require_cpu(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    device_type = device_vendor_id = device_mem_type = device_id


class OrtMemoryInfo(NamedTuple):
    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_ARENA_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT


class OrtArenaCfg:
    """Tunes ONNX Runtime's arena. It can be made from a dict or from four numbers, and does nothing."""

    def __init__(self, *settings: Mapping[str, int] | int) -> None:
        pass


class OrtHardwareDevice:
    def __init__(self) -> None:
        self.type = OrtHardwareDeviceType.CPU
        self.vendor = ""
        self.vendor_id = self.device_id = 0
        self.metadata: dict[str, str] = {}


class OrtEpDevice:
    def __init__(self) -> None:
        self.ep_name = CPU
        self.ep_vendor = "relaxc"
        self.ep_metadata: dict[str, str] = {}
        self.ep_options: dict[str, str] = {}
        self.device = OrtHardwareDevice()


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def get_ep_devices() -> list[OrtEpDevice]:
    return [OrtEpDevice()]


def has_collective_ops() -> bool:
    return False


def create_and_register_allocator(memory_info: OrtMemoryInfo, arena_cfg: OrtArenaCfg | None) -> None:
    """Does nothing, since all sessions share one allocator already."""
    require_cpu(memory_info.name)


def create_and_register_allocator_v2(
    provider: str, memory_info: OrtMemoryInfo, options: Mapping[str, str], arena_cfg: OrtArenaCfg | None
) -> None:
    create_and_register_allocator(memory_info, arena_cfg)


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: Any = None) -> None:
    """Does nothing, since relaxc needs none of these libraries."""
