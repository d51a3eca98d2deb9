"""Reading and writing causal graphs such as "A -> B <- C; B <-> D"."""

import itertools
import re
import reprlib
from collections.abc import Iterator, Sequence

from ..errors import FormulaError

MAX_CHARACTERS = 100_000
MAX_NODES = 200
MAX_EDGES = 1_000
MAX_NAME = 200

# Narrow enough that a mistyped arrow, as in "A - B" or "A => B", is not taken for a name.
_BARE = r"[\w.]++(?:(?:[-']|[ \t]++)[\w.]++)*+"
_TOKEN = re.compile(
    rf"(?P<name>{_BARE}|`[^`\r\n]+`)|(?P<arrow><->|->|<-)|(?P<end>[;\r\n]|\Z)|(?P<other>\S)"
)
_EXAMPLE = "'A -> B; A <- C -> B'"

type Edge = tuple[str, str]


def read(text: str) -> tuple[list[str], list[Edge], list[str]]:
    """The nodes, the edges, and those of the nodes that stand for a `<->`."""
    if not isinstance(text, str):
        raise FormulaError(f"A graph is text such as {_EXAMPLE}, not a {type(text).__name__}.")
    _refuse_over(len(text), MAX_CHARACTERS, "characters")
    nodes: dict[str, None] = {}
    edges: dict[Edge, None] = {}
    confounded: dict[frozenset[str], Edge] = {}
    for names, arrows in _statements(text):
        nodes |= dict.fromkeys(names)
        for pair, arrow in zip(itertools.pairwise(names), arrows, strict=True):
            if arrow != "<->":
                edges[pair if arrow == "->" else pair[::-1]] = None
            elif pair[0] == pair[1]:
                raise FormulaError(f"'<->' joins {pair[0]!r} to itself. Name two different nodes.")
            else:
                confounded.setdefault(frozenset(pair), pair)
    if not nodes:
        raise FormulaError(f"The graph is empty. Write one such as {_EXAMPLE}.")
    unused = (name for n in itertools.count(1) if (name := f"U{n}") not in nodes)
    causes = dict(zip(unused, confounded.values(), strict=False))
    edges |= {(cause, effect): None for cause, pair in causes.items() for effect in pair}
    _refuse_over(len(nodes) + len(causes), MAX_NODES, "nodes")
    _refuse_over(len(edges), MAX_EDGES, "arrows")
    _refuse_over(max(map(len, nodes)), MAX_NAME, "characters in one name")
    return [*nodes, *causes], list(edges), list(causes)


def write(nodes: Sequence[str], edges: Sequence[Edge]) -> str:
    joined = {name for edge in edges for name in edge}
    return "; ".join(map(chain, [*edges, *([name] for name in nodes if name not in joined)]))


def chain(names: Sequence[str]) -> str:
    return " -> ".join(name if re.fullmatch(_BARE, name) else f"`{name}`" for name in names)


def _statements(text: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each as its names, and the arrows between them."""
    words: list[str] = []
    start = 0
    for token in _TOKEN.finditer(text):
        kind, wants_name = token.lastgroup, len(words) % 2 == 0
        if kind == ("name" if wants_name else "arrow"):
            words.append(token[0].strip("`"))
        elif kind == "end" and not (words and wants_name):
            if words:
                yield words[::2], words[1::2]
            words, start = [], token.end()
        else:
            rest = re.split(r"[;\r\n]", text[token.start() :], maxsplit=1)[0]
            raise FormulaError(
                f"Cannot read {_short(text[start : token.start()] + rest)}: expected "
                f"{'a name' if wants_name else 'an arrow'} at "
                f"{_short(rest) if rest else 'the end'}. Join names with ->, <- or <->, separate "
                "statements with ';', and put a name with punctuation in `backticks`."
            )


def _short(text: str) -> str:
    return reprlib.Repr(maxstring=80).repr(text.strip())


def _refuse_over(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise FormulaError(
            f"The graph has {count:,} {what}; the limit is {limit:,}. Write a smaller one."
        )
