"""What a session tells of its model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._errors import invalid_argument

# A name, a type, and a shape unless the rank is unknown.
Declared = tuple[str, str, list[int | str | None] | None]


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as the model declares it. An extent is a number, a name or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]
    graph_description: str = ""


class Description(NamedTuple):
    inputs: list[Declared]
    overridable_initializers: list[Declared]
    outputs: list[Declared]
    metadata: dict[str, Any]

    def require_inputs(self, feed: Mapping[str, Any]) -> None:
        if missing := [name for name, _, _ in self.inputs if name not in feed]:
            raise invalid_argument(f"the required inputs {missing} are missing from the feed {list(feed)}")


def node_args(declarations: list[Declared]) -> list[NodeArg]:
    """Each has a shape of its own, since programs fill in the extents."""
    return [NodeArg(name, kind, list(shape or ())) for name, kind, shape in declarations]
