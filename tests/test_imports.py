"""Data flows one way. Imports inside functions, and those only for annotations, count too."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "pystan_models"

# Each imports only from earlier lines. The fronts may also import each other, and any stage.
FRONTS = {
    *("__init__", "model", "program", "base_fit", "result", "program_fit", "estimates"),
    *("criterion", "model_comparison", "many", "crosschecking", "calibration", "pooling", "dag"),
}
FLOW = [
    {"errors", "arrays", "progress", "graph"},
    {"arguments", "atomic", "settings"},
    {"parallel"},
    {"table"},
    {"spec", "datasets"},
    {"posterior"},
    {"stan_backend", "pymc_backend"},
    {"fitting", "cache", "doctor"},
    {"fit"},
    {"effects", "criteria"},
    {"validation"},
    {"plots"},
    FRONTS,
    {"saving", "report"},
    {"studies"},
    {"cli"},
    {"__main__"},
]
RANKS = {stage: rank for rank, stages in enumerate(FLOW) for stage in stages}
OWNERS = {
    "cmdstanpy": "stan_backend",
    "pymc": "pymc_backend",
    "pytensor": "pymc_backend",
    "matplotlib": "plots",
    "arviz_plots": "plots",
}
FILES = {
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in PACKAGE.rglob("*.py")
}


def stage_of(module):
    return [*module.split("."), "__init__"][1]


def imports_in(module):
    """The full name of each module that it imports, and whether that is only for annotations."""
    tree = ast.parse(FILES[module].read_text(encoding="utf-8"))
    package = module if FILES[module].stem == "__init__" else module.rpartition(".")[0]
    for_annotations = {
        statement
        for node in ast.walk(tree)
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
        for statement in node.body
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, node in for_annotations) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{source}.{alias.name}" for alias in node.names):
                yield name if name in FILES else source, node in for_annotations


def is_allowed(module, imported, is_for_annotations):
    stage = stage_of(module)
    if imported in FILES:
        other = stage_of(imported)
        if stage in FRONTS:
            return RANKS[other] < RANKS["studies"]
        return other == stage or RANKS[other] < RANKS[stage]
    owner = OWNERS.get(imported.partition(".")[0], stage)
    # A later stage may say that it passes a Figure on.
    return owner == stage or (is_for_annotations and RANKS[owner] < RANKS[stage])


def test_imports_follow_the_flow():
    assert set(map(stage_of, FILES)) == set(RANKS), "Give every stage its place in FLOW."
    imports = {module: set(imports_in(module)) for module in FILES}
    against = [
        f"{module} imports {imported}"
        for module, found in imports.items()
        for imported, is_for_annotations in found
        if not is_allowed(module, imported, is_for_annotations)
    ]
    assert not against

    # Within a stage too: this raises on a cycle.
    behind_fronts = (module for module in FILES if stage_of(module) not in FRONTS)
    TopologicalSorter({m: [name for name, _ in imports[m]] for m in behind_fronts}).prepare()
