"""What the user has settled about a file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    sheet: str | None
    header: int | None  # counted from 1, as a sheet or an editor shows it
    markers: set[str] | None
    decimal: str | None
    date_format: str | None
    separator: str | None
    encoding: str | None
    keep_totals: bool
