"""The way an arrow takes from one node to another, around whatever is between them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import dijkstra

# Lengths are in inches.
_CLEARANCE = 0.04
_BENDS = (0.08, 0.16, 0.24, 0.34, 0.46, 0.6)
_CORNERS = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])


@dataclass(frozen=True)
class Shapes:
    """Boxes with rounded corners. A circle is one that is all corners."""

    centres: np.ndarray
    halves: np.ndarray
    radii: np.ndarray

    def arrow(self, a: int, b: int) -> np.ndarray:
        """Points from the edge of shape `a` to the edge of shape `b`."""
        others = np.delete(np.arange(len(self.radii)), [a, b])
        for way in self._ways(a, b):
            if not self._blocked(way[:-1], way[1:], others).any():
                break
        return self._trimmed(self._trimmed(way, a)[::-1], b)[::-1]

    def _ways(self, a: int, b: int) -> Iterator[np.ndarray]:
        """From the simplest: a line, ever wider arcs, and a path from corner to corner."""
        start = self._anchor(a, b, self.radii[a] / 4 + 0.01)
        end = self._anchor(b, a, self.halves[b, 1])  # further in, so that arrowheads spread out
        yield np.array([start, end])
        across = (end - start)[::-1] * (-1, 1)
        t = np.linspace(0, 1, 25)[:, None]
        sides = (-1, 1) if (a + b) % 2 else (1, -1)  # or arcs along a row would pile up
        for bend, side, peak in itertools.product(_BENDS, sides, (0.5, 0.2, 0.8)):
            control = start + peak * (end - start) + side * bend * across
            yield (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
        yield self._detour(a, b)

    def _anchor(self, a: int, towards: int, inset: float) -> np.ndarray:
        """The near end of a wide box, from which an arrow clears the boxes above and below."""
        spare = max(self.halves[a, 0] - inset, 0) * (self.halves[a, 0] > self.radii[a])
        offset = np.clip((self.centres[towards, 0] - self.centres[a, 0]) / 2, -spare, spare)
        return self.centres[a] + (offset, 0)

    def _blocked(self, starts: np.ndarray, ends: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Whether each segment meets any of these boxes, by the separating axis test."""
        half = ((ends - starts) / 2)[:, None]
        offset = ((ends + starts) / 2)[:, None] - self.centres[among]
        room, normal = self.halves[among] + _CLEARANCE, half[..., ::-1] * (-1, 1)
        overlaps = (abs(offset) < room + abs(half)).all(axis=2)
        cuts = abs((offset * normal).sum(axis=2)) < (room * abs(normal)).sum(axis=2)
        return (overlaps & cuts).any(axis=1)

    def _sight(self, point: np.ndarray, among: np.ndarray) -> np.ndarray:
        """The distance to each corner, or infinity where it is hidden."""
        distances = np.hypot(*(self._corners - point).T)
        return np.where(self._blocked(point, self._corners, among), np.inf, distances)

    @cached_property
    def _corners(self) -> np.ndarray:
        outer = self.halves + 2 * _CLEARANCE
        return (self.centres[:, None] + outer[:, None] * _CORNERS).reshape(-1, 2)

    @cached_property
    def _between_corners(self) -> tuple[np.ndarray, np.ndarray]:
        everything = np.arange(len(self.radii))
        sight = np.array([self._sight(corner, everything) for corner in self._corners])
        return dijkstra(sight, return_predecessors=True)

    def _detour(self, a: int, b: int) -> np.ndarray:
        distances, previous = self._between_corners
        everything = np.arange(len(self.radii))
        out, back = (self._sight(self.centres[n], np.delete(everything, n)) for n in (a, b))
        first, last = divmod(int(np.argmin(out[:, None] + distances + back)), len(out))
        stops = [last]
        while stops[-1] != first:
            stops.append(previous[first, stops[-1]])
        return np.array([self.centres[a], *self._corners[stops[::-1]], self.centres[b]])

    def _trimmed(self, way: np.ndarray, a: int) -> np.ndarray:
        """Without the part that lies in the shape where it starts."""
        last = np.flatnonzero(self._inside(way, a))[-1]
        steps = np.linspace(way[last], way[last + 1], 2_000)
        return np.vstack([steps[np.argmin(self._inside(steps, a))], way[last + 1 :]])

    def _inside(self, points: np.ndarray, a: int) -> np.ndarray:
        beyond = abs(points - self.centres[a]) - self.halves[a] + self.radii[a]
        return np.hypot(*np.maximum(beyond, 0).T) <= self.radii[a]
