"""A model as a graph: priors, group effects, data and outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..errors import counted
from ..graph import Graph, Node
from .describe import centred_defaults, linked_mean, prior_text
from .parts import Part
from .specification import Specification

_MOST_NODES = 8  # of one kind into one node; more are drawn as one


def model_graph(spec: Specification) -> Graph:
    formula, family, rows = spec.options.formula, spec.family, counted(len(spec.rows), "row")
    nodes, edges = dict[str, Node](), list[tuple[str, str]]()

    def add(node: Node, *into: str) -> None:
        nodes.setdefault(node.name, node)
        edges.extend((node.name, head) for head in into)

    for part, own, head in zip(spec.parts, formula.with_second, ("mean", "second"), strict=False):
        for label, names in _terms(part):
            add(Node(f"prior {label}", _with_prior(spec, label, names), "parameter"), head)
        columns = replace(own, second=None).coded_columns
        for name in columns if len(columns) <= _MOST_NODES else [f"{len(columns)} predictors"]:
            add(Node(f"data {name}", name, "data", rows), head)

    for grouping in spec.groupings:
        plate = f"{grouping.name} ({len(grouping.levels):,})"
        effects = [f"{column}|{grouping.name}" for column in grouping.columns]
        for sd, effect in zip(grouping.sds, effects, strict=True):
            add(Node(f"prior {sd}", _with_prior(spec, sd, [sd]), "parameter"), f"effect {effect}")
            add(Node(f"effect {effect}", f"{effect}\n~ normal", "parameter", plate), "mean")
        for block in grouping.blocks:
            if names := grouping.correlations_in(block):
                label = names[0] if len(names) == 1 else f"cor(*|{grouping.name})"
                node = Node(f"prior {names[0]}", _with_prior(spec, label, names[:1]), "parameter")
                add(node, *(f"effect {effects[a]}" for a in block))

    add(Node("mean", linked_mean(spec), "computed", rows), "outcome")
    if formula.second:
        add(Node("second", f"log({family.second})", "computed", rows), "outcome")
    for name in spec.parameters.extras:
        add(Node(f"prior {name}", _with_prior(spec, name, [name]), "parameter"), "outcome")
    if trials := spec.options.trials:
        add(Node(f"data {trials}", trials, "data", rows), "outcome")
    add(Node("outcome", f"{spec.outcome}\n~ {family.name}", "observed", rows))
    return Graph(tuple(nodes.values()), tuple(edges))


def _terms(part: Part) -> Iterator[tuple[str, list[str]]]:
    design = part.design
    if len(design.terms) > _MOST_NODES:
        yield f"{design.prefix}coefficients", design.names
        return
    for place, term in enumerate(design.terms):
        if names := design.names_in_term(place):
            yield design.prefix + term.label, names


def _with_prior(spec: Specification, label: str, names: Sequence[str]) -> str:
    texts = {prior_text(spec.priors[name], name in spec.defaulted) for name in names}
    if len(texts) > 1:
        texts = {spec.priors[name].name for name in names}
    count = f" ({len(names):,})" if len(names) > 1 else ""
    count += ", centred" * (not centred_defaults(spec).isdisjoint(names))
    return f"{label}{count}\n~ {', '.join(sorted(texts))}"
