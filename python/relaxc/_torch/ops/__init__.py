"""The translations, by family. An operator that is in none of them is decomposed by PyTorch, or refused."""

from . import (
    attention,
    control,
    creation,
    detection,
    elementwise,
    indexing,
    norms,
    ordering,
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
    "detection",
    "elementwise",
    "indexing",
    "norms",
    "ordering",
    "products",
    "recurrent",
    "reductions",
    "resampling",
    "shapes",
    "sizes",
    "windows",
]
