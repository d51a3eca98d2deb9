"""Which sets of variables, held fixed, leave only the causal paths from one node to another."""

import itertools
from collections.abc import Set
from dataclasses import dataclass
from typing import Self

import networkx as nx

from ..errors import ArgumentError

MAX_MINIMAL_SETS = 2_000
MAX_CANDIDATES = 14


def separated(graph: nx.DiGraph, a: Set[str], b: Set[str], given: Set[str]) -> bool:
    # nx.is_d_separator queues a node once for each path to it, which takes exponential time.
    return nx.find_minimal_d_separator(graph, a, b, included=given, restricted=given) is not None


@dataclass(frozen=True)
class Adjustment:
    """The complete criterion: a set of `candidates` is valid if it separates the two in `graph`."""

    graph: nx.DiGraph
    exposure: str
    outcome: str
    candidates: set[str]

    @classmethod
    def of(cls, graph: nx.DiGraph, exposure: str, outcome: str, latent: Set[str]) -> Self:
        causal = nx.descendants(graph, exposure) & (nx.ancestors(graph, outcome) | {outcome})
        forbidden = causal.union(*(nx.descendants(graph, node) for node in causal))
        back_doors = graph.copy()
        back_doors.remove_edges_from((exposure, node) for node in causal)
        candidates = set(graph) - forbidden - latent - {exposure, outcome}
        return cls(back_doors, exposure, outcome, candidates)

    def allows(self, given: set[str]) -> bool:
        ends = {self.exposure}, {self.outcome}
        return given <= self.candidates and separated(self.graph, *ends, given)

    def all_sets(self) -> list[set[str]]:
        if not self.allows(self.candidates & self._ancestors()):  # if any set works, this does
            return []
        count = len(self.candidates)
        if count > MAX_CANDIDATES:
            raise ArgumentError(
                f"{count} nodes could be adjusted for, which makes 2^{count} sets to try; the "
                f"limit is {MAX_CANDIDATES} nodes. Use minimal=True, or is_valid_adjustment."
            )
        by_size = (itertools.combinations(self.candidates, size) for size in range(count + 1))
        return [given for given in map(set, itertools.chain(*by_size)) if self.allows(given)]

    def minimal_sets(self) -> list[set[str]]:
        """The minimal cuts of the moral graph, each found by moving another towards the outcome."""
        neighbours = self._moral_neighbours()
        if self.outcome in neighbours[self.exposure]:
            return []

        def cut_within(wall: Set[str]) -> frozenset[str]:
            """The part of `wall` that the outcome can reach."""
            reached, front = {self.outcome}, {self.outcome}
            while front:
                beside = set().union(*(neighbours[node] for node in front)) - reached
                reached |= beside
                front = beside - wall
            return frozenset(reached & wall)

        waiting = [cut_within(neighbours[self.exposure])]
        found = set(waiting)
        while waiting:
            cut = waiting.pop()
            moved = {cut_within(cut | neighbours[node]) for node in cut - neighbours[self.outcome]}
            waiting += moved - found
            found |= moved
            if len(found) > MAX_MINIMAL_SETS:
                raise ArgumentError(
                    f"There are more minimal adjustment sets than the limit of "
                    f"{MAX_MINIMAL_SETS:,}. Check the one you mean with is_valid_adjustment."
                )
        return [set(cut) for cut in found]

    def _ancestors(self) -> set[str]:
        ends = {self.exposure, self.outcome}
        return ends.union(*(nx.ancestors(self.graph, end) for end in ends))

    def _moral_neighbours(self) -> dict[str, set[str]]:
        """A node that cannot be held fixed is dropped, and its neighbours are joined instead."""
        moral = nx.moral_graph(self.graph.subgraph(self._ancestors()))
        neighbours = {node: set(moral[node]) for node in moral}
        for node in set(moral) - self.candidates - {self.exposure, self.outcome}:
            around = neighbours.pop(node)
            for other in around:
                neighbours[other] = (neighbours[other] | around) - {node, other}
        return neighbours
