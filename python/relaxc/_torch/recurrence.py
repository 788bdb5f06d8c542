"""Keeping the length of a sequence symbolic while PyTorch traces a recurrent layer.

PyTorch finds the shapes of the results by unrolling the layer, which fixes the length. This gives it a direct rule.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import DispatchKey
from torch._subclasses import FakeTensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode


def _results(
    unrolled: Callable[..., Any], x: torch.Tensor, states: Any, weights: Sequence[torch.Tensor], *settings: Any
) -> Any:
    if not isinstance(x, FakeTensor) or get_proxy_mode() is not None:
        return unrolled(x, states, weights, *settings)
    # One step gives the dtypes, the widths, and whether gradients are needed.
    is_batch_first = settings[-1]
    step, *last = unrolled(x.narrow(int(is_batch_first), 0, 1), states, weights, *settings)
    outputs = step.transpose(0, int(is_batch_first)).repeat(x.shape[is_batch_first], 1, 1)
    return outputs.transpose(0, int(is_batch_first)), *last


@functools.cache
def keep_lengths_symbolic() -> None:
    for name in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        operator = getattr(torch.ops.aten, name).input
        unrolled = torch._decomp.decomposition_table[operator]
        rule = functools.update_wrapper(functools.partial(_results, unrolled), unrolled)
        torch._decomp.decomposition_table[operator] = rule
        operator.py_kernels.update({DispatchKey.CompositeImplicitAutograd: rule, DispatchKey.Autograd: rule})
        operator._dispatch_cache.clear()
