"""What one part of a cross-check found."""

from typing import Literal, NamedTuple

type Status = Literal["passed", "failed", "inconclusive", "skipped"]


class Finding(NamedTuple):
    status: Status
    text: str
