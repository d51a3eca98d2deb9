"""What a drawing of a directed acyclic graph shows, whether of causes or of a model."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Node:
    """Edges refer to `name`, and `text` is drawn. `plate` labels a frame that nodes share."""

    name: str
    text: str
    kind: Literal["variable", "latent", "parameter", "computed", "observed", "data"]
    plate: str | None = None


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    edges: tuple[tuple[str, str], ...]
