"""Relax: its nodes, operators, analyses and passes. Operators are also here directly, as `relax.add`."""

import importlib
from typing import Any

from ..ir import GlobalVar as GlobalVar
from ..ir import Span as Span
from . import analysis as analysis
from . import expr as expr
from . import expr_functor as expr_functor
from . import frontend as frontend
from . import ir as ir
from . import op as op
from . import transform as transform
from . import utils as utils
from .base_py_module import BasePyModule as BasePyModule
from .block_builder import BlockBuilder as BlockBuilder
from .expr import *  # noqa: F403
from .expr_functor import PyExprMutator as PyExprMutator
from .expr_functor import PyExprVisitor as PyExprVisitor
from .pipeline import get_default_pipeline as get_default_pipeline
from .pipeline import get_pipeline as get_pipeline
from .pipeline import register_pipeline as register_pipeline
from .struct_info import *  # noqa: F403
from .ty import *  # noqa: F403
from .vm import VirtualMachine as VirtualMachine
from .vm import build as build


def __getattr__(name: str) -> Any:
    return (
        importlib.import_module(f".{name}", __name__) if name in ("dpl", "testing", "training") else getattr(op, name)
    )
