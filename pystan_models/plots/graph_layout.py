"""Where a graph's nodes go: in columns, with every arrow pointing to the right."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from ..errors import ArgumentError

# Lengths are in inches.
PLATE_MARGIN = 0.14
PLATE_LABEL = 0.2
MAX_SLOTS = 1_000
_BETWEEN_COLUMNS = 0.6
_BETWEEN_BOXES = 0.14
_BETWEEN_CIRCLES = 0.45
_STEEPEST = 1.7
_STIFFNESS = 20

type Edges = Sequence[tuple[int, int]]


@dataclass
class _Slots:
    """Places in columns: first the nodes', then one wherever an arrow passes a column."""

    column: list[int]
    plate: list[str | None]
    spans: dict[str, range]
    arrows: list[list[int]]


def layered(
    halves: np.ndarray, edges: Edges, plates: list[str | None], *, airy: bool
) -> np.ndarray:
    """The centres of nodes with these half widths and half heights. `airy` suits circles."""
    slots = _slots(_columns(edges, plates), edges, plates)
    order = _order(slots)
    column = np.array(slots.column)
    n_nodes = len(halves)
    reach = np.zeros(len(order))
    np.maximum.at(reach, column[:n_nodes], halves[:, 0])
    gaps = np.full(len(order) - 1, _BETWEEN_COLUMNS)
    gap = _BETWEEN_CIRCLES if airy else _BETWEEN_BOXES
    # Boxes line up on the right, so that an arrow which leaves one clears its wider neighbours.
    exits = np.zeros(n_nodes) if airy else reach[column[:n_nodes]]
    drifts = np.zeros(len(column))  # how far an arrow rises or falls in half a column
    tallest = np.bincount(column[:n_nodes], 2 * halves[:, 1] + gap).max()
    widest_gap = _BETWEEN_COLUMNS + tallest / 2
    # Steep arrows need wide gaps, and the gaps decide which heights keep an arrow straight.
    for _ in range(4):
        x = np.cumsum([0, *(reach[:-1] + gaps + reach[1:])])[column]
        y = _heights(slots, x, exits, _least_apart(slots, order, halves, gap, drifts))
        for a, *passed, b in slots.arrows:
            rise, run = abs(y[a] - y[b]), x[b] - x[a] - reach[column[a]] - reach[column[b]]
            drifts[passed] = min(rise / run, 1) * reach[column[passed]]
            wanted = rise / _STEEPEST - gaps[column[a] : column[b]].sum()
            gaps[column[a]] = min(gaps[column[a]] + max(wanted, 0), widest_gap)
    return np.column_stack([x[:n_nodes] + np.maximum(exits - halves[:, 0], 0), -y[:n_nodes]])


def _columns(edges: Edges, plates: list[str | None]) -> list[int]:
    """Arrows as short as can be. What feeds a plate stays to its left, where that is possible."""
    n_nodes = len(plates)
    fed = {(a, plates[b]) for a, b in edges if plates[b] not in (None, plates[a])}
    wishes = sorted((a, b) for a, plate in fed for b in range(n_nodes) if plates[b] == plate)
    if not edges:
        return [0] * n_nodes
    unit = np.eye(n_nodes)
    steps = np.array([unit[b] - unit[a] for a, b in [*edges, *wishes]])
    slack = np.eye(len(steps), len(wishes), -len(edges))
    cost = [*(steps[: len(edges)].sum(axis=0) + 0.5 / n_nodes), *[len(edges)] * len(wishes)]
    # The constraints are differences of two unknowns, so the solution is in whole numbers.
    best = optimize.linprog(cost, -np.hstack([steps, slack]), -np.ones(len(steps)))
    if not best.success:
        raise ArgumentError("A graph with a cycle cannot be laid out. Give positions.")
    return np.unique(best.x[:n_nodes].round(), return_inverse=True)[1].tolist()


def _slots(columns: list[int], edges: Edges, plates: list[str | None]) -> _Slots:
    slots = _Slots(list(columns), list(plates), {}, [])
    for plate in dict.fromkeys(filter(None, plates)):
        used = [column for column, own in zip(columns, plates, strict=True) if own == plate]
        slots.spans[plate] = range(min(used), max(used) + 1)
    for a, b in edges:
        start = len(slots.column)
        for column in range(columns[a] + 1, columns[b]):
            here = (p for p in (plates[b], plates[a]) if p and column in slots.spans[p])
            slots.column.append(column)
            slots.plate.append(next(here, None))
        slots.arrows.append([a, *range(start, len(slots.column)), b])
    if len(slots.column) > MAX_SLOTS:
        raise ArgumentError(
            f"The graph is too tangled to lay out: its nodes, and its arrows in the columns they "
            f"pass, take {len(slots.column):,} places; the limit is {MAX_SLOTS:,}. Give positions."
        )
    return slots


def _order(slots: _Slots) -> list[list[int | str]]:
    """Each column from the top, with a plate's label before and after its slots.

    Slots are sorted by the mean place of their neighbours, from several starts, and the order
    with the fewest crossings is kept. A plate has one key in all its columns, so that two
    plates never swap sides.
    """
    column = np.array(slots.column)
    links = np.array([link for arrow in slots.arrows for link in itertools.pairwise(arrow)], int)
    left, right = links.reshape(-1, 2).T
    alongside = column[left, None] == column[left]
    in_column = [np.flatnonzero(column == c).tolist() for c in range(column.max() + 1)]
    in_plate = {p: [s for s, own in enumerate(slots.plate) if own == p] for p in slots.spans}
    before, after = defaultdict(list), defaultdict(list)
    for a, b in links.tolist():
        before[b].append(a)
        after[a].append(b)

    def arrange(
        c: int, keys: dict[str, float], neighbours: dict[int, list[int]]
    ) -> list[int | str]:
        """Sorts a column, and notes its slots' new places."""
        wish = {s: _mean(place, neighbours.get(s) or [s]) for s in in_column[c]}
        ranked = sorted(in_column[c], key=lambda s: (wish[s], place[s]))
        blocks: list[tuple[float, list[int | str]]]
        blocks = [(wish[s], [s]) for s in ranked if not slots.plate[s]]
        for plate, span in slots.spans.items():
            if c in span:
                own = [s for s in ranked if slots.plate[s] == plate]
                blocks.append((keys[plate], [plate, *own, plate]))
        items = [item for _, block in sorted(blocks, key=lambda b: b[0]) for item in block]
        for rank, slot in enumerate(item for item in items if isinstance(item, int)):
            place[slot] = (rank + 0.5) / len(ranked)
        return items

    def fenced_in(items: list[int | str]) -> int:
        """How many nodes without parents stand among the arrows that pass their column."""
        is_fed = "".join(str(int(item in before)) for item in items if isinstance(item, int))
        return is_fed.strip("0").count("0")

    rng = np.random.default_rng(0)
    # The first start is the given order, with nodes that have no parents on top.
    place = [(s + len(column) * (s in before)) / (2 * len(column)) for s in range(len(column))]
    best: tuple[float, list[list[int | str]]] = (np.inf, [])
    for _ in range(min(40, 1 + 3 * MAX_SLOTS // len(column))):
        for step, neighbours in [(1, {}), *[(-1, after), (1, before)] * 3]:
            keys = {plate: _mean(place, own) for plate, own in in_plate.items()}
            order = [arrange(c, keys, neighbours) for c in range(len(in_column))[::step]][::step]
            start, end = np.array(place)[left], np.array(place)[right]
            crossings = np.sum(alongside & (start[:, None] < start) & (end[:, None] > end))
            faults = crossings + 0.3 * sum(map(fenced_in, order))
            if not faults:
                return order
            best = min(best, (faults, order), key=lambda tried: tried[0])
        place = rng.random(len(column)).tolist()
    return best[1]


def _mean(values: list[float], among: list[int]) -> float:
    return sum(values[index] for index in among) / len(among)


def _least_apart(
    slots: _Slots, order: list[list[int | str]], halves: np.ndarray, gap: float, drifts: np.ndarray
) -> dict[tuple[int, int], float]:
    """How far below one another things must be. Plates' tops and bottoms follow the slots."""
    n_nodes, n_slots = len(halves), len(slots.column)
    tops = {plate: n_slots + 2 * index for index, plate in enumerate(slots.spans)}
    above, below = np.zeros((2, n_slots + 2 * len(tops)))
    above[:n_nodes] = below[:n_nodes] = halves[:, 1] + gap / 2
    above[n_slots:] = below[n_slots:] = PLATE_MARGIN - _BETWEEN_BOXES / 4
    above[n_slots + 1 :: 2] += PLATE_LABEL
    apart = {}
    for items in order:
        stack = [
            tops[item] + (item in items[:index]) if isinstance(item, str) else item
            for index, item in enumerate(items)
        ]
        # An arrow may cross the frame of a plate that it starts or ends in.
        framed = [s for s in stack if not (n_nodes <= s < n_slots and slots.plate[s])]
        unframed = [s for s in stack if s < n_slots]
        for a, b in [*itertools.pairwise(framed), *itertools.pairwise(unframed)]:
            apart[a, b] = below[a] + above[b]
            if min(a, b) < n_nodes <= (arrow := max(a, b)) < n_slots:
                apart[a, b] += gap / 2 + drifts[arrow]
    return apart


def _heights(
    slots: _Slots, x: np.ndarray, exits: np.ndarray, least_apart: dict[tuple[int, int], float]
) -> np.ndarray:
    """Arrows as level and straight as the order allows, by least squares."""
    unit = np.eye(len(x) + 2 * len(slots.spans))
    if not least_apart:
        return np.zeros(len(x))
    strains = [*(0.03 * unit), *(0.3 * (unit[len(x) :: 2] - unit[len(x) + 1 :: 2]))]
    # Where nodes have many children, straight arrows would spread the drawing far and wide.
    n_children = Counter(arrow[0] for arrow in slots.arrows)
    for a, *passed, b in slots.arrows:
        stiffness = _STIFFNESS / min(n_children[a], 3) ** 2
        strains.append((unit[a] - unit[b]) / (1 + len(passed)))
        for slot in passed:
            share = (x[slot] - x[a] - exits[a]) / (x[b] - x[a] - exits[a])
            strains.append(stiffness * (unit[slot] - (1 - share) * unit[a] - share * unit[b]))
    # In the coordinates root @ y this asks for the shortest vector that meets the constraints,
    # whose dual is a non-negative least squares problem.
    root = linalg.cholesky(np.transpose(strains) @ strains)
    differences = np.transpose([unit[b] - unit[a] for a, b in least_apart])
    dual = np.vstack([linalg.solve_triangular(root, differences, "T"), [*least_apart.values()]])
    target = np.append(np.zeros(len(unit)), 1)
    residual = dual @ optimize.nnls(dual, target, maxiter=30 * len(dual))[0] - target
    return linalg.solve_triangular(root, -residual[:-1] / residual[-1])[: len(x)]
