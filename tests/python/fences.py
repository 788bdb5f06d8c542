"""Pages that may not be touched, on both sides of all that a call uses, so that a stray access crashes."""

import contextlib
import ctypes
import mmap

import numpy as np

import relaxc
from relaxc._core import Fence, set_fence

# Memory can touch only one of its two pages, unless it fills whole ones.
SIDES = [Fence.AFTER, Fence.BEFORE]


def fenced(x, side):
    """A copy of the array `x` between two such pages."""
    size = -(-x.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), "uint8")
    for offset in (0, mmap.PAGESIZE + size):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (size - x.nbytes if side == Fence.AFTER else 0)
    copy = memory[start : start + x.nbytes].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


@contextlib.contextmanager
def fences(side):
    """Puts results, arenas and scratch memory between such pages."""
    set_fence(side)
    try:
        yield
    finally:
        set_fence(Fence.NONE)
        relaxc.release_memory()
