"""What a page is made of. Every string is plain text, which the template escapes."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Self

from ..errors import Error

if TYPE_CHECKING:
    from ..plots import Figure

_PIXELS_PER_INCH = 90  # as shown; a figure has more, so that it stays sharp
# matplotlib's warnings about a figure's labels, and what the caption says instead.
_FLAWS = {
    "missing from": " Some letters are not in the figure's font.",
    "constrained_layout not applied": " Its labels are too long to fit.",
}


@dataclass(frozen=True)
class Text:
    kind: ClassVar = "text"
    text: str
    lead: str = ""  # in bold, before it


@dataclass(frozen=True)
class Note:
    kind: ClassVar = "note"
    text: str
    lead: str = ""
    tone: str = ""  # "good", "bad", or nothing for a caution


@dataclass(frozen=True)
class Heading:
    kind: ClassVar = "heading"
    text: str
    level: int = 3


@dataclass(frozen=True)
class Code:
    kind: ClassVar = "code"
    text: str
    summary: str


@dataclass(frozen=True)
class Equations:
    kind: ClassVar = "equations"
    lines: Sequence[str]


@dataclass(frozen=True)
class Table:
    kind: ClassVar = "table"
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_labels: int = 1  # the first columns, which hold words


@dataclass(frozen=True)
class Picture:
    kind: ClassVar = "picture"
    caption: str
    source: str
    width: int
    height: int

    @classmethod
    def of(cls, figure: "Figure", caption: str) -> Self:
        file = io.BytesIO()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            figure.savefig(file, format="png", dpi="figure", metadata={"Software": None})
        flaws = dict[str, None]()
        for one in caught:
            found = [text for sign, text in _FLAWS.items() if sign in str(one.message)]
            flaws |= dict.fromkeys(found)
            if not found:
                warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
        source = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
        width, height = (round(_PIXELS_PER_INCH * inches) for inches in figure.get_size_inches())
        return cls(caption + "".join(flaws), source, width, height)


@dataclass(frozen=True)
class Beside:
    """Side by side, where the screen is wide enough."""

    kind: ClassVar = "beside"
    blocks: Sequence["Block"]


type Block = Text | Note | Heading | Code | Equations | Table | Picture | Beside


@dataclass
class Section:
    name: str  # its anchor
    title: str
    blocks: list[Block] = field(default_factory=list)
    # These two go to the top of the page.
    cautions: list[Note] = field(default_factory=list)
    findings: list[Text] = field(default_factory=list)

    def add(self, *blocks: Block) -> None:
        self.blocks += blocks

    def say(self, *sentences: str) -> None:
        if text := joined(*sentences):
            self.add(Text(text))

    @contextmanager
    def or_why_not(self, what: str) -> Iterator[None]:
        """The library's refusals become text. Anything else is a fault, and is raised."""
        try:
            yield
        except Error as refusal:
            self.add(Note(str(refusal), f"{what} cannot be shown."))


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
