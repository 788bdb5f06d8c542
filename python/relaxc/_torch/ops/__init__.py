"""The translations, by family. An operator that is in none of them is decomposed by PyTorch, or refused."""

from . import (
    attention,
    control,
    creation,
    elementwise,
    indexing,
    norms,
    products,
    recurrent,
    reductions,
    resampling,
    shapes,
    sizes,
    windows,
)

__all__ = [
    "attention",
    "control",
    "creation",
    "elementwise",
    "indexing",
    "norms",
    "products",
    "recurrent",
    "reductions",
    "resampling",
    "shapes",
    "sizes",
    "windows",
]
