"""Importers."""

from ... import runtime
from ...ir import IRModule
from . import nn, onnx, torch

__all__ = ["detach_params", "nn", "onnx", "torch"]


def detach_params(mod: IRModule) -> tuple[IRModule, dict[str, list[runtime.Tensor]]]:
    """The module without the attribute `params` of its functions, and those weights by the function's name."""
    weights = {var.name_hint: list(f.attrs.params) for var, f in mod.functions_items() if "params" in f.attrs}
    result = mod.clone()
    result.update({name: mod[name].without_attr("params") for name in weights})
    return result, weights
