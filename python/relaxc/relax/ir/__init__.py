"""Instruments for Relax."""

from . import instrument

__all__ = ["instrument"]
