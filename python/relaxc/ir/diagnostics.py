"""Watching the mistakes that are found in scripts."""

from collections.abc import Callable
from typing import NamedTuple

from .base import Span


class Diagnostic(NamedTuple):
    message: str
    span: Span | None


class DiagnosticContext(NamedTuple):
    diagnostics: list[Diagnostic]


Renderer = Callable[[DiagnosticContext], object]

_renderers: list[Renderer] = []


def override_renderer(render_func: Renderer | None) -> None:
    """From now on, `render_func` is given the mistakes of a script before they are raised. None ends that."""
    _renderers[:] = [render_func] if render_func else []


def _render(faults: list[tuple[str, Span | None]]) -> None:
    for render in _renderers:
        render(DiagnosticContext([Diagnostic(*fault) for fault in faults]))
