"""Causal graphs against textbook answers and linear algebra, and the geometry of drawings."""

import io
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch, Polygon, Rectangle
from matplotlib.path import Path

import pystan_models as psm
from pystan_models.graph import Graph, Node
from pystan_models.plots.graphs import plot_graph

RUGGED = psm.Dag("R -> G; C -> G; U -> R; U -> G", latent=["U"])
M_BIAS = "X <- A -> M <- B -> Y; X -> Y"


def subsets(names):
    return [set(s) for n in range(len(names) + 1) for s in itertools.combinations(names, n)]


def random_dag(rng, size):
    """With the effect of each node (row) on each other (column)."""
    weights = rng.uniform(0.5, 1.5, (size, size)) * (rng.random((size, size)) < 0.45)
    order = rng.permutation(size)
    weights = np.triu(weights, 1)[order][:, order]
    text = [*map(str, range(size)), *(f"{a} -> {b}" for a, b in np.argwhere(weights))]
    latent = [str(node) for node in range(2, size) if rng.random() < 0.2]
    return psm.Dag("\n".join(text), latent), weights


def test_chains_lone_nodes_and_odd_names_are_read():
    dag = psm.Dag("a->b <- soil pH -> `cost; ($) -> x`\r\n lone;; a -> b\nb<->höhe.2; höhe.2<->b")
    assert dag.nodes == ("a", "b", "soil pH", "cost; ($) -> x", "lone", "höhe.2", "U1")
    assert dag.edges[:3] == (("a", "b"), ("soil pH", "b"), ("soil pH", "cost; ($) -> x"))
    assert dag.edges[3:] == (("U1", "b"), ("U1", "höhe.2"))
    assert dag.latent == ("U1",)
    assert eval(repr(dag), {"Dag": psm.Dag}) == dag
    assert psm.Dag("U1 <-> B").latent == ("U2",)


def test_a_dag_is_a_value():
    assert repr(RUGGED) == "Dag('R -> G; C -> G; U -> R; U -> G', latent=['U'])"
    assert pickle.loads(pickle.dumps(RUGGED)) == RUGGED
    assert len({psm.Dag("a -> b"), psm.Dag("b <- a"), psm.Dag("b -> a")}) == 2
    with pytest.raises(AttributeError):
        RUGGED.latent = ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Z -> A -> B -> C; C -> A", "cycle, A -> B -> C -> A"),
        ("A -> A", "cycle, A -> A"),
        ("A <-> A", "itself"),
        ("A -> B; C ->", "'C ->': expected a name at the end"),
        ("A -- B", "expected an arrow at '-- B'"),
        ("A --> B", "expected an arrow"),
        ("A, B -> C", "backticks"),
        ("`A -> B", "expected a name"),
        (" ;\n", "empty"),
        (["A -> B"], "not a list"),
        pytest.param("A;" * 60_000, "limit is 100,000", id="long"),
        pytest.param("A" * 201, "one name", id="long name"),
        pytest.param(";".join(map(str, range(201))), "201 nodes", id="many nodes"),
        pytest.param(
            ";".join(f"{a}->{b}" for b in range(50) for a in range(b)), "1,225 arrows", id="dense"
        ),
    ],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(psm.FormulaError, match=message):
        psm.Dag(text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: psm.Dag("soil -> y", latent=["soyl"]), "Did you mean 'soil'"),
        (lambda: RUGGED.adjustment_sets("r", "G"), "Did you mean 'R'"),
        (lambda: RUGGED.adjustment_sets(["R"], "G"), "one node's name"),
        (lambda: RUGGED.adjustment_sets("G", "G"), "different"),
        (lambda: RUGGED.adjustment_sets("U", "G"), "latent"),
        (lambda: RUGGED.is_valid_adjustment("R", "G", 3), "list of names"),
        (lambda: RUGGED.d_separated("R", "G", "G"), "only one of"),
        (lambda: RUGGED.d_separated([], "G"), "at least one"),
        (lambda: RUGGED.plot(outcome="g"), "Did you mean 'G'"),
        (lambda: RUGGED.plot(ax="left"), "Axes"),
        (lambda: RUGGED.plot(positions={"R": (0, 0)}), "lacks 'G', 'C', 'U'"),
        (lambda: RUGGED.plot(positions={"r": (0, 0)}), "Did you mean 'R'"),
        (lambda: RUGGED.plot(positions={"R": 1}), "pair"),
        (lambda: RUGGED.plot(positions={"R": (0, np.nan)}), "number"),
        (lambda: RUGGED.plot(positions={"R": (0, 0), "G": (0, 0)}), "same position"),
        (lambda: psm.Dag(";".join(map(str, range(151)))).plot(), "limits"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(psm.ArgumentError, match=message):
        call()


@pytest.mark.parametrize(
    ("text", "latent", "minimal"),
    [
        ("X -> M -> Y", "", [""]),
        ("X <- Z -> Y <- X", "", ["Z"]),
        ("X -> M -> Y; X <-> Y", "", []),
        ("Y -> X", "", []),
        (M_BIAS, "", [""]),
        (M_BIAS + "; X <- M -> Y", "", ["AM", "BM"]),
        ("X -> Y <- C <- A -> U -> X; U -> B <- C", "U", ["A", "C"]),  # McElreath's two roads
        ("X <- S -> M -> Y <- X <- A <- S; A -> M; A -> Y", "", ["AM", "AS"]),
    ],
)
def test_textbook_adjustment_sets(text, latent, minimal):
    assert psm.Dag(text, list(latent)).adjustment_sets("X", "Y") == list(map(set, minimal))


def test_a_collider_or_its_child_opens_a_path():
    dag = psm.Dag(M_BIAS + "; M -> D")
    assert dag.d_separated("A", "B")
    assert not dag.d_separated("A", "B", "M")
    assert not dag.d_separated("A", {"B"}, ["D"])
    assert not dag.is_valid_adjustment("X", "Y", "D")
    assert dag.is_valid_adjustment("X", "Y", {"D", "A"})


def test_answers_match_regressions_in_a_linear_gaussian_model():
    rng = np.random.default_rng(1)
    counts = set()
    for _ in range(150):
        dag, weights = random_dag(rng, 7)
        total = np.linalg.inv(np.eye(7) - weights)
        covariance = total.T @ np.diag(rng.uniform(0.5, 1.5, 7)) @ total
        valid = []
        for given in subsets(dag.nodes[2:]):
            used = [0, *map(int, given)]
            slope = np.linalg.solve(covariance[np.ix_(used, used)], covariance[used, 1])[0]
            works = abs(slope - total[0, 1]) < 1e-9 and given.isdisjoint(dag.latent)
            assert dag.is_valid_adjustment("0", "1", given) == works
            assert dag.d_separated("0", "1", given) == (abs(slope) < 1e-9)
            valid += [given] if works else []
        minimal = [one for one in valid if not any(other < one for other in valid)]
        assert dag.adjustment_sets("0", "1", minimal=False) == valid
        assert dag.adjustment_sets("0", "1") == minimal
        counts.add(len(minimal))
    assert counts >= {0, 1, 2}


def back_doors(count):
    return psm.Dag("X -> Y;" + ";".join(f"X <- a{n} <- b{n} -> c{n} -> Y" for n in range(count)))


def test_sets_are_listed_up_to_a_limit():
    assert len(back_doors(6).adjustment_sets("X", "Y")) == 3**6
    with pytest.raises(psm.ArgumentError, match="limit of 2,000"):
        back_doors(30).adjustment_sets("X", "Y")
    with pytest.raises(psm.ArgumentError, match="minimal=True"):
        back_doors(5).adjustment_sets("X", "Y", minimal=False)


def test_the_number_of_paths_does_not_matter():
    steps = itertools.product(range(40), "abc", "abc")
    dag = psm.Dag(";".join(f"{a}{n} -> {b}{n + 1}" for n, a, b in steps))
    assert not dag.d_separated("a0", "a40")
    assert dag.d_separated("a0", "a40", ["a39", "b39", "c39"])


def test_a_tangle_is_not_laid_out():
    dag = psm.Dag(";".join(f"0 -> {n} -> {n + 1}" for n in range(1, 60)))
    with pytest.raises(psm.ArgumentError, match="Give positions"):
        dag.plot()


def test_libraries_load_only_when_needed():
    script = (
        "import sys, pystan_models as psm; assert 'networkx' not in sys.modules;"
        "dag = psm.Dag('a -> b'); assert 'matplotlib' not in sys.modules;"
        "dag.plot(); assert 'matplotlib.pyplot' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def model_graph(n_coefficients, groups):
    nodes = [Node(f"b{n}", f"b{n}\n~ normal(0, 1)", "parameter") for n in range(n_coefficients)]
    nodes += [Node(name, name, "data", "100 rows") for name in ("x", *groups)]
    edges = [(node.name, "mu") for node in nodes] + [("mu", "y"), ("sigma", "y")]
    for group in groups:
        nodes.append(Node(cor := f"cor({group})", f"{cor}\n~ lkj(2)", "parameter"))
        for effect in (f"Intercept|{group}", f"x|{group}"):
            nodes.append(Node(sd := f"sd({effect})", f"{sd}\n~ exponential(0.5)", "parameter"))
            nodes.append(Node(effect, effect, "parameter", f"{group} (5)"))
            edges += [(sd, effect), (cor, effect), (effect, "mu")]
    nodes.append(Node("sigma", "sigma\n~ exponential(1)", "parameter"))
    nodes += [Node("mu", "mu", "computed", "100 rows"), Node("y", "y", "observed", "100 rows")]
    return Graph(tuple(nodes), tuple(edges))


def random_graph(seed, plates=(None, None, "first", "a second plate")):
    rng = np.random.default_rng(seed)
    dag, _ = random_dag(rng, 9)
    kinds = ["variable", "parameter", "computed"]
    nodes = (
        Node(n, n * rng.integers(1, 12), kinds[rng.integers(3)], plates[rng.integers(len(plates))])
        for n in dag.nodes
    )
    return Graph(tuple(nodes), dag.edges)


def drawn(ax, kind):
    return [patch for patch in ax.patches if isinstance(patch, kind)]


def assert_clean(graph, figure):
    """Measured in pixels, on what was drawn."""
    figure.draw_without_rendering()
    (ax,) = figure.axes
    outlines = [
        patch.get_transform().transform_path(patch.get_path())
        for patch in drawn(ax, Circle | FancyBboxPatch)
    ]
    outlines = [Path(outline.to_polygons()[0]) for outline in outlines]
    shapes = dict(zip((node.name for node in graph.nodes), outlines, strict=True))
    frames = [frame.get_window_extent() for frame in drawn(ax, Rectangle)]
    boxes = [shape.get_extents() for shape in shapes.values()]
    for group in (boxes, frames):
        assert not any(a.overlaps(b) for a, b in itertools.combinations(group, 2))
    for node, box, text in zip(graph.nodes, boxes, ax.texts[len(frames) :], strict=True):
        assert all(box.contains(*corner) for corner in text.get_window_extent().corners())
        assert all(ax.bbox.contains(*corner) for corner in box.corners())
        for frame, label in zip(frames, ax.texts, strict=False):
            is_own = label.get_text() == node.plate
            assert frame.overlaps(box) == is_own
            assert all(frame.contains(*corner) for corner in box.corners()) == is_own
    for (a, b), line, head in zip(graph.edges, ax.lines, drawn(ax, Polygon), strict=True):
        way = Path(ax.transData.transform([*line.get_xydata(), head.xy[0]]))
        for name, shape in shapes.items():
            if name in (a, b):
                end = way.vertices[0 if name == a else -1]
                around = end + 2 * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
                assert set(shape.contains_points(around)) == {True, False}
            else:
                assert not way.intersects_path(shape, filled=False)


@pytest.mark.parametrize("shape", [(2, []), (2, ["g"]), (12, ["g", "item"])])
def test_model_graphs_are_clean_and_no_arrows_cross(shape):
    graph = model_graph(*shape)
    figure = plot_graph(graph)
    assert_clean(graph, figure)
    ways = [Path(line.get_xydata()) for line in figure.axes[0].lines]
    for (a, one), (b, other) in itertools.combinations(zip(graph.edges, ways, strict=True), 2):
        assert a[0] == b[0] or not one.intersects_path(other, filled=False)


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_with_plates_are_clean(seed):
    assert_clean(random_graph(seed), plot_graph(random_graph(seed)))


@pytest.mark.parametrize("width", [3, 9])
def test_arrows_go_around_nodes_at_given_positions(width):
    graph = random_graph(width, [None])
    positions = {str(n): divmod(n, width) for n in range(9)}
    figure = plot_graph(graph, Figure((9, 9)).subplots(), positions)
    assert_clean(graph, figure)
    centres = np.array([text.get_position() for text in figure.axes[0].texts])
    assert centres / centres[1, 1] == pytest.approx(np.array([*positions.values()]))


def test_an_arrow_finds_its_way_through_a_crowd():
    positions = {str(n): divmod(n, 7) for n in range(49)}
    graph = Graph(tuple(Node(n, n, "variable") for n in positions), (("8", "40"), ("9", "39")))
    assert_clean(graph, plot_graph(graph, positions=positions))


def test_positions_may_not_put_a_stranger_in_a_plate():
    graph = Graph(tuple(Node(n, n, "data", None if n == "b" else "rows") for n in "abc"), ())
    with pytest.raises(psm.ArgumentError, match="'rows' overlaps"):
        plot_graph(graph, positions={"a": (0, 0), "b": (1, 0), "c": (2, 0)})


def test_a_triangle_has_straight_sides_and_some_height():
    (ax,) = psm.Dag("x -> y; g -> x; g -> y").plot().axes
    x, y, g = (np.array(text.get_position()) for text in ax.texts)
    assert [len(line.get_xydata()) for line in ax.lines] == [2, 2, 2]
    assert abs(np.linalg.det([x - g, y - g])) > 0.2 * np.sum((y - g) ** 2)


def test_latent_nodes_get_two_rings_and_roles_get_colours():
    (ax,) = RUGGED.plot(exposure="R", outcome="G").axes
    rings = {
        text.get_text(): [c for c in drawn(ax, Circle) if c.center == text.get_position()]
        for text in ax.texts
    }
    assert {name: len(found) for name, found in rings.items()} == {"R": 1, "G": 1, "C": 1, "U": 2}
    assert len({rings[name][0].get_facecolor() for name in "RGC"}) == 3


def test_names_stay_text_and_drawings_repeat():
    dag = psm.Dag(r"`$\nonsense$` -> `<script>` <- c -> `$\nonsense$`")
    pictures = [io.BytesIO(), io.BytesIO()]
    for picture in pictures:
        (figure := dag.plot()).savefig(picture)
    assert pictures[0].getvalue() == pictures[1].getvalue()
    assert tuple(text.get_text() for text in figure.axes[0].texts) == dag.nodes
