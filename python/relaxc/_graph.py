"""The builder that importers share. `_graph.pyi` describes it."""

from ._core import graph as _native

Graph, Size, Term = _native.Graph, _native.Size, _native.Term
eq, ne, minimum, maximum, select = _native.eq, _native.ne, _native.minimum, _native.maximum, _native.select
Int = int | Size
