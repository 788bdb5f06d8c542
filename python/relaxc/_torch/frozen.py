"""Noticing that weights are no longer what they were when they were packed.

PyTorch counts the writes to a tensor, but not those through `.data`, nor any to an inference tensor. So its storage is
marked as copy-on-write. No copy exists, and the first access that may write just removes the mark. A storage that
PyTorch did not allocate cannot be marked, and there the count has to do. A few elements are compared too, since a
NumPy view goes round both.
"""

import contextlib
import itertools
import weakref
from collections.abc import Sequence

import torch

from .. import _core
from .tensors import shared

_address = torch.Tensor.const_data_ptr
_is_marked = torch._C._is_cow_tensor

_digests: "weakref.WeakKeyDictionary[torch.UntypedStorage, str]" = weakref.WeakKeyDictionary()
"""What each storage held when it was marked."""
_markings = 0
"""Several compilations may share a weight, and one must not miss a write because another has marked it again."""


class Frozen:
    """What some tensors hold now. Its methods take those that have come in their places."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        self._samples = _core.Samples([_memory_of(weight) for weight in weights])
        self._addresses = list(map(_address, weights))
        self._digests = list(map(_marked, weights))
        self._versions = {i: w._version for i, w in enumerate(weights) if not (self._digests[i] or w.is_inference())}
        self._markings = _markings

    def hold(self, weights: Sequence[torch.Tensor]) -> bool:
        """Whether it is plain that nothing has changed."""
        return (
            self._markings == _markings
            and list(map(_address, weights)) == self._addresses
            and all(map(_is_marked, itertools.compress(weights, self._digests)))
            and (not self._versions or all(weights[i]._version == version for i, version in self._versions.items()))
            and not self._samples.changed()
        )

    def touched(self, weights: Sequence[torch.Tensor]) -> set[int]:
        """The positions of those that something has had the chance to write."""
        return {i for i, weight in enumerate(weights) if self._digests[i] and not _is_marked(weight)}

    def changed(self, weights: Sequence[torch.Tensor]) -> set[int]:
        found = {
            *(i for i, weight in enumerate(weights) if _address(weight) != self._addresses[i]),
            *(i for i, version in self._versions.items() if weights[i]._version != version),
            *(i for i, weight in enumerate(weights) if self._digests[i] and _marked(weight) != self._digests[i]),
            *self._samples.changed(),
        }
        self._markings = _markings
        return found


def _marked(weight: torch.Tensor) -> str | None:
    """Marks its storage, and gives a digest of that. None if it cannot be marked."""
    global _markings
    storage = weight.untyped_storage()
    if not _is_marked(weight) or storage not in _digests:
        _digests.pop(storage, None)
        whole = torch.empty(0, dtype=torch.uint8).set_(storage)
        with contextlib.suppress(RuntimeError):
            torch._lazy_clone(whole)
            _digests[storage] = _core.digest(b"", [shared(whole)])
            torch._lazy_clone(whole)  # DLPack may write, so that took the mark off.
            _markings += 1
    return _digests.get(storage)


def _memory_of(weight: torch.Tensor) -> _core.Tensor:
    """The memory from its first element to its last, whatever its layout."""
    span = sum((size - 1) * stride for size, stride in zip(weight.shape, weight.stride(), strict=True)) + 1
    return shared(weight.detach().as_strided([span if weight.numel() else 0], [1]))
