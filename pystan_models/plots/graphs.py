"""Drawing a graph of causes, or of a model with its plates."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyBboxPatch, Patch, Polygon, Rectangle
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from .. import arguments
from ..errors import ArgumentError, choices, listing
from ..graph import Graph, Node
from .canvas import GREY, PALETTE, canvas, inches
from .graph_arrows import Shapes
from .graph_layout import PLATE_LABEL, PLATE_MARGIN, layered

MAX_NODES = 150
MAX_EDGES = 300
# Lengths are in inches, which are also the data's units.
_LARGEST_FIGURE = 30
_POINTS = 10
_LINE = 1.25 * _POINTS / 72
_RING = 0.04
_HEAD = 0.1
_INK = "#222222"
_CAUSAL = ("variable", "latent")
_STYLES: dict[str, dict[str, Any]] = {
    "observed": {"facecolor": "#CFCFCF"},
    "data": {"facecolor": "#F4F4F4", "edgecolor": "#BBBBBB"},
    "exposure": {"facecolor": "#D4E7F2", "edgecolor": PALETTE[0]},
    "outcome": {"facecolor": "#F8E2D1", "edgecolor": PALETTE[1]},
}

type Positions = Mapping[str, tuple[float, float]]


class _Label(Text):
    """Text that grows and shrinks with the shapes, so that it fits them on any axes."""

    def draw(self, renderer: RendererBase) -> None:
        scale = self.get_transform().get_matrix()[0, 0] / renderer.points_to_pixels(72)
        self.set_fontsize(float(_POINTS * scale))
        super().draw(renderer)


def plot_graph(
    graph: Graph,
    ax: Axes | None = None,
    positions: Positions | None = None,
    roles: Mapping[str, str] | None = None,
) -> Figure:
    """Arrows run from left to right, unless `positions` gives each node's (x, y) in any unit.

    `roles` marks nodes, by name, as "exposure" or "outcome".
    """
    nodes, roles = graph.nodes, roles or {}
    if len(nodes) > MAX_NODES or len(graph.edges) > MAX_EDGES:
        raise ArgumentError(
            f"The graph has {len(nodes):,} nodes and {len(graph.edges):,} arrows; the limits for "
            f"a drawing are {MAX_NODES} and {MAX_EDGES}. Draw a smaller one."
        )
    index = {node.name: place for place, node in enumerate(nodes)}
    edges = [(index[a], index[b]) for a, b in dict.fromkeys(graph.edges)]
    sizes = np.array([_size(node) for node in nodes])
    halves, plates = sizes[:, :2], [node.plate for node in nodes]
    # The layout leaves each node of a plate room for the plate's label.
    room = np.maximum(halves, [(_half_text(plate or "")[0], 0) for plate in plates])
    if positions is None:
        centres = layered(room, edges, plates, airy=all(node.kind in _CAUSAL for node in nodes))
    else:
        centres = _spread(_checked(positions, list(index)), room, plates)

    frames = _frames(centres, room, plates)
    tags = {plate: _half_text(plate) for plate in frames}
    spots = [(frames[p][1, 0] - w - 0.08, frames[p][0, 1] + h + 0.05) for p, (w, h) in tags.items()]
    shapes = Shapes(
        np.array([*centres, *spots]),
        np.array([*halves, *tags.values()]),
        np.array([*sizes[:, 2], *[0] * len(tags)]),
    )
    arrows = [shapes.arrow(a, b) for a, b in edges]

    points = np.vstack([centres - halves, centres + halves, *frames.values(), *arrows])
    ax = _axes(ax, points, has_legend=bool(roles))
    for (plate, (low, high)), spot in zip(frames.items(), spots, strict=True):
        ax.add_patch(Rectangle(low, *(high - low), fill=False, edgecolor=GREY, linewidth=0.7))
        _write(ax, spot, plate, GREY)
    for way in arrows:
        _draw_arrow(ax, way)
    for node, centre, size in zip(nodes, centres, sizes, strict=True):
        _draw_node(ax, node, centre, size, _STYLES.get(roles.get(node.name, node.kind), {}))
    if roles:
        ax.legend(
            handles=[Patch(label=role, **_STYLES[role]) for role in roles.values()],
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=2,
            frameon=False,
            fontsize="small",
        )
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def _text(node: Node) -> str:
    width = 18 if node.kind in _CAUSAL else 40
    return "\n".join(textwrap.fill(line, width) for line in node.text.splitlines())


def _half_text(text: str) -> tuple[float, float]:
    font, lines = FontProperties(size=_POINTS), text.split("\n")
    widths = [text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines]
    return max(widths) / 72 / 2, len(lines) * _LINE / 2


def _size(node: Node) -> tuple[float, float, float]:
    """Half the width, half the height, and the radius of the corners."""
    width, height = _half_text(_text(node))
    ring = _RING * (node.kind == "latent")
    if node.kind in _CAUSAL and np.hypot(width, height) < 0.21:
        return (0.25 + ring,) * 3
    radius = 0 if node.kind in ("computed", "data") else 0.12
    return max(1.04 * width + 0.1, 0.18) + ring, height + 0.07 + ring, radius + ring


def _checked(positions: Any, names: list[str]) -> np.ndarray:
    given = arguments.mapping("positions", positions, "{'x': (0, 0), 'y': (1, 0)}")
    taken: dict[tuple[float, ...], str] = {}
    for name, pair in given.items():
        if name not in names:
            cure = choices(name, names, "nodes")
            raise ArgumentError(f"positions names {name!r}, which is not in the graph. {cure}")
        pair = pair.tolist() if isinstance(pair, np.ndarray) else pair
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ArgumentError(f"The position of {name!r} must be a pair (x, y), not {pair!r}.")
        point = tuple(arguments.finite(f"Each coordinate of {name!r}", one) for one in pair)
        if taken.setdefault(point, name) != name:
            raise ArgumentError(f"{taken[point]!r} and {name!r} have the same position. Move one.")
    if missing := [name for name in names if name not in given]:
        raise ArgumentError(f"positions lacks {listing(missing)}. Give every node an (x, y).")
    return np.array([given[name] for name in names], dtype=float)


def _spread(points: np.ndarray, halves: np.ndarray, plates: list[str | None]) -> np.ndarray:
    """The user's positions, scaled until the closest nodes have room for an arrow between."""
    a, b = np.triu_indices(len(points), 1)
    room = halves[a] + halves[b] + 0.6
    centres = points / (abs(points[a] - points[b]) / room).max(axis=1).min(initial=np.inf)
    if np.ptp(centres, axis=0).max() > 10 * _LARGEST_FIGURE:
        raise ArgumentError("Some positions are too close to tell apart. Space them more evenly.")
    frames = _frames(centres, halves, plates)
    boxes = np.array([*np.stack([centres - halves, centres + halves], axis=1), *frames.values()])
    for plate, (low, high) in frames.items():
        meets = ((boxes[:, 0] < high) & (boxes[:, 1] > low)).all(axis=1)
        if meets.sum() > plates.count(plate) + 1:
            raise ArgumentError(
                f"At these positions the plate {plate!r} overlaps another plate or node. "
                "Keep its nodes together."
            )
    return centres


def _frames(
    centres: np.ndarray, halves: np.ndarray, plates: list[str | None]
) -> dict[str, np.ndarray]:
    """Each plate's lower left and upper right corners."""
    frames = {}
    for plate in dict.fromkeys(filter(None, plates)):
        own = [one == plate for one in plates]
        low = (centres - halves)[own].min(axis=0) - PLATE_MARGIN - (0, PLATE_LABEL)
        frames[plate] = np.array([low, (centres + halves)[own].max(axis=0) + PLATE_MARGIN])
    return frames


def _axes(given: Axes | None, points: np.ndarray, *, has_legend: bool) -> Axes:
    """Bare axes that show all the points, at their own size if there is room."""
    size = np.ptp(points, axis=0) + 0.2
    width, height = np.maximum(size * min(1, _LARGEST_FIGURE / size.max()), (2 * has_legend, 0))
    ax = canvas(given, 1, size=(width - 0.4, height - 0.2 + 0.35 * has_legend)).axes[0]
    if given is not None:
        size = np.maximum(size, inches(ax))
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    xlim, ylim = np.transpose([middle - size / 2, middle + size / 2])
    ax.set(xlim=xlim, ylim=ylim, aspect="equal")
    ax.set_axis_off()
    return ax


def _draw_node(
    ax: Axes, node: Node, centre: np.ndarray, size: np.ndarray, style: dict[str, Any]
) -> None:
    style = {"facecolor": "white", "edgecolor": _INK, "linewidth": 1, "zorder": 2.5, **style}
    for inset in (0, _RING) if node.kind == "latent" else (0,):
        half, radius = size[:2] - inset, size[2] - inset
        if (half == radius).all():
            ax.add_patch(Circle(tuple(centre), radius, **style))
        else:
            corners = f"round,pad=0,rounding_size={radius}"
            width, height = 2 * half
            ax.add_patch(FancyBboxPatch(tuple(centre - half), width, height, corners, **style))
    _write(ax, centre, _text(node), _INK)


def _draw_arrow(ax: Axes, way: np.ndarray) -> None:
    tip = way[-1]
    shaft = way[np.hypot(*(way - tip).T) > _HEAD]
    back = (shaft[-1] - tip) * _HEAD / np.hypot(*(shaft[-1] - tip))
    across = 0.3 * back[::-1] * (-1, 1)
    ax.add_line(Line2D(*np.vstack([shaft, tip + back]).T, color=_INK, linewidth=0.9))
    head = [tip, tip + back + across, tip + back - across]
    ax.add_patch(Polygon(head, facecolor=_INK, linewidth=0))


def _write(ax: Axes, where: Any, text: str, color: str) -> None:
    label = _Label(where[0], where[1], text, color=color, ha="center", va="center", size=_POINTS)
    label.set(parse_math=False, usetex=False, in_layout=False)
    ax.add_artist(label)
