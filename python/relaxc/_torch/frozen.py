"""Noticing that weights are no longer what they were when they were packed.

PyTorch counts the writes to a tensor, but not those through `.data`, nor any to an inference tensor. So its storage is
marked as copy-on-write. No copy exists, and the first access that may write just removes the mark. A few elements are
compared too, since a NumPy view goes round that.
"""

import weakref
from collections.abc import Sequence
from pathlib import Path

import torch

from .. import _core
from .tensors import shared

_address = torch.Tensor.const_data_ptr
_is_marked = torch._C._is_cow_tensor

_digests: "weakref.WeakKeyDictionary[torch.UntypedStorage, str]" = weakref.WeakKeyDictionary()
"""What each storage held when it was marked."""
_mappings: "weakref.WeakKeyDictionary[torch.UntypedStorage, torch.UntypedStorage]" = weakref.WeakKeyDictionary()
"""Where a storage was before it moved, since something may still point there."""
_markings = 0
"""Several compilations may share a weight, and one must not miss a write because another has marked it again."""


def can_be_frozen(weights: Sequence[torch.Tensor]) -> list[bool]:
    """Only memory that PyTorch allocated can be marked. A private mapping of a file, such as a checkpoint, moves there.

    Any other is shared with something that may write to it unseen, such as NumPy or another process.
    """
    foreign = [weight for weight in weights if not _mark(weight)]
    files = _private_mappings() if foreign else []
    for weight in foreign:
        storage = weight.untyped_storage()
        if any(_address(weight) in file for file in files):
            _mappings[storage] = copy = storage.clone()
            storage._swap_data_ptr_(copy)
    return list(map(_mark, weights))


def _private_mappings() -> list[range]:
    rows = [line.split() for line in Path("/proc/self/maps").read_text(errors="replace").splitlines()]
    spans = [span.split("-") for span, access, _, _, inode, *_ in rows if access.endswith("p") and inode != "0"]
    return [range(int(start, 16), int(end, 16)) for start, end in spans]


class Frozen:
    """What some tensors that `can_be_frozen` hold now. Its methods take those that have come in their places."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        self._samples = _core.Samples([_memory_of(weight) for weight in weights])
        self._addresses = list(map(_address, weights))
        self._digests = list(map(_digest_of, weights))
        self._markings = _markings

    def hold(self, weights: Sequence[torch.Tensor]) -> bool:
        """Whether it is plain that nothing has changed."""
        return (
            self._markings == _markings
            and list(map(_address, weights)) == self._addresses
            and all(map(_is_marked, weights))
            and not self._samples.changed()
        )

    def touched(self, weights: Sequence[torch.Tensor]) -> set[int]:
        """The positions of those that something has had the chance to write."""
        return {i for i, weight in enumerate(weights) if not _is_marked(weight)}

    def changed(self, weights: Sequence[torch.Tensor]) -> set[int]:
        moved = {i for i, weight in enumerate(weights) if _address(weight) != self._addresses[i]}
        found = moved or {
            *(i for i, weight in enumerate(weights) if _digest_of(weight) != self._digests[i]),
            *self._samples.changed(),
        }
        self._markings = _markings
        return found


def _whole(weight: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8).set_(weight.untyped_storage())


def _mark(weight: torch.Tensor) -> bool:
    """Whether it could be marked."""
    if not _is_marked(weight):
        _digests.pop(weight.untyped_storage(), None)
        try:
            torch._lazy_clone(_whole(weight))
        except RuntimeError:
            return False
    return True


def _digest_of(weight: torch.Tensor) -> str:
    """Of its storage, which is marked afterwards."""
    global _markings
    storage = weight.untyped_storage()
    if not _is_marked(weight) or storage not in _digests:
        digest = _core.digest(b"", [shared(_whole(weight))])
        _mark(weight)  # DLPack may write, so that took the mark off.
        _digests[storage] = digest
        _markings += 1
    return _digests[storage]


def _memory_of(weight: torch.Tensor) -> _core.Tensor:
    """The bytes from its first element to its last, whatever its layout."""
    span = sum((size - 1) * stride for size, stride in zip(weight.shape, weight.stride(), strict=True)) + 1
    first, count = (each * weight.element_size() for each in (weight.storage_offset(), span if weight.numel() else 0))
    return shared(_whole(weight)[first : first + count])
