"""Helpers for tests of operators and passes."""

from . import transform as transform
