"""A causal graph, and what it says to adjust for."""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import networkx as nx

from .. import arguments
from ..errors import ArgumentError, FormulaError, choices, listing
from ..graph import Graph, Node
from . import notation
from .adjustment import Adjustment, separated

if TYPE_CHECKING:
    from ..plots import Axes, Figure


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Dag:
    """Assumed causes, as in `Dag("R -> G; R <- U -> G", latent=["U"])`.

    Statements are separated by `;` or new lines. `latent` names the nodes that are not measured,
    and `A <-> B` adds such a node as a cause of both.
    """

    nodes: tuple[str, ...]
    edges: tuple[tuple[str, str], ...]
    latent: tuple[str, ...]

    def __init__(self, text: str, latent: Collection[str] | None = ()) -> None:
        nodes, edges, common_causes = notation.read(text)
        object.__setattr__(self, "nodes", tuple(nodes))
        object.__setattr__(self, "edges", tuple(edges))
        hidden = self._several("latent", latent).union(common_causes)
        object.__setattr__(self, "latent", tuple(node for node in nodes if node in hidden))
        graph = self._graph()
        if not nx.is_directed_acyclic_graph(graph):
            cycle = [cause for cause, _ in nx.find_cycle(graph)]
            raise FormulaError(
                f"The graph has a cycle, {notation.chain([*cycle, cycle[0]])}. Remove an arrow, "
                "or give a variable one node for each time, as in 'A1 -> B -> A2'."
            )

    def __repr__(self) -> str:
        latent = f", latent={list(self.latent)}" if self.latent else ""
        return f"Dag({notation.write(self.nodes, self.edges)!r}{latent})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dag) and self._unordered() == other._unordered()

    def __hash__(self) -> int:
        return hash(self._unordered())

    def adjustment_sets(
        self, exposure: str, outcome: str, *, minimal: bool = True
    ) -> list[set[str]]:
        """The sets of measured nodes that give the total effect, smallest first.

        `[set()]` means that nothing needs adjusting for, and `[]` that no set works. A minimal
        set has no node to spare.
        """
        adjustment = self._adjustment(exposure, outcome)
        found = adjustment.minimal_sets() if minimal else adjustment.all_sets()
        return sorted(found, key=lambda given: (len(given), sorted(given)))

    def is_valid_adjustment(self, exposure: str, outcome: str, given: Collection[str]) -> bool:
        """Whether `given` is one of `adjustment_sets(exposure, outcome, minimal=False)`."""
        return self._adjustment(exposure, outcome).allows(self._several("given", given))

    def d_separated(
        self, a: Collection[str], b: Collection[str], given: Collection[str] = ()
    ) -> bool:
        """Whether the graph makes `a` independent of `b`. Each argument is a name or several."""
        first, second = self._several("a", a), self._several("b", b)
        held = self._several("given", given)
        if not (first and second):
            raise ArgumentError("a and b must each name at least one node.")
        if shared := first & second | (first | second) & held:
            raise ArgumentError(f"Put {listing(sorted(shared))} in only one of a, b and given.")
        return separated(self._graph(), first, second, held)

    def plot(
        self,
        ax: "Axes | None" = None,
        positions: Mapping[str, tuple[float, float]] | None = None,
        exposure: str | None = None,
        outcome: str | None = None,
    ) -> "Figure":
        """Causes to the left of their effects, unless `positions` gives each node's (x, y)."""
        from ..plots.graphs import plot_graph

        named = {"exposure": exposure, "outcome": outcome}
        roles = self._roles({role: name for role, name in named.items() if name is not None})
        nodes = (Node(n, n, "latent" if n in self.latent else "variable") for n in self.nodes)
        return plot_graph(Graph(tuple(nodes), self.edges), ax, positions, roles)

    def _graph(self) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(self.edges)
        return graph

    def _unordered(self) -> tuple[frozenset[object], ...]:
        return frozenset(self.nodes), frozenset(self.edges), frozenset(self.latent)

    def _adjustment(self, exposure: str, outcome: str) -> Adjustment:
        for name, role in self._roles({"exposure": exposure, "outcome": outcome}).items():
            if name in self.latent:
                raise ArgumentError(
                    f"The {role} {name!r} is latent, so no regression can include it. "
                    "Choose a measured node."
                )
        return Adjustment.of(self._graph(), exposure, outcome, set(self.latent))

    def _roles(self, named: dict[str, str]) -> dict[str, str]:
        """The role of each node that has one."""
        roles = {self._one(role, name): role for role, name in named.items()}
        if len(roles) < len(named):
            raise ArgumentError("exposure and outcome must be different nodes.")
        return roles

    def _one(self, argument: str, name: Any) -> str:
        if not isinstance(name, str):
            raise ArgumentError(f"{argument} must be one node's name, not a {type(name).__name__}.")
        if name not in self.nodes:
            cure = choices(name, self.nodes, "nodes")
            raise ArgumentError(f"{argument} names {name!r}, which is not in the graph. {cure}")
        return name

    def _several(self, argument: str, value: Any) -> set[str]:
        if value is None or isinstance(value, Set):
            value = sorted(value or (), key=str)
        return {self._one(argument, name) for name in arguments.names(argument, value)}
