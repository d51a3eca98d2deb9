"""The steps of a cross-check that need only the two sides' draws."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import ArgumentError, choices, listing
from ..posterior.convergence import MAX_R_HAT
from . import moments, sides
from .findings import Finding
from .names import Names, label_of, matched
from .sides import ENOUGH_ESS, Gathered, Side
from .stan_sides import StanSide

_MOST_ROWS = 1_000  # whose log-likelihood is compared over the draws


class Results(NamedTuple):
    other: str
    findings: dict[str, Finding]
    table: pd.DataFrame


class Comparison:
    """Whoever makes one puts "density" in its `findings`, and perhaps "rows", before `finish`."""

    def __init__(
        self, ours: StanSide, theirs: Side, names: Names, rng: np.random.Generator
    ) -> None:
        self.ours, self.theirs, self.rng = ours, theirs, rng
        given = {name: partner for name, partner in names.items() if name != "log_lik"}
        self.pairs, self._waived = matched(ours.names, ours.aliases, theirs.names, given)
        self.findings: dict[str, Finding] = {}
        self.observed = self._observed(names.get("log_lik"))

    def finish(self, most_draws: int) -> Results:
        findings, table = self.findings, pd.DataFrame(columns=list(moments.COLUMNS), dtype=float)
        if obstacle := self._obstacle(most_draws):
            findings["draws"] = Finding("inconclusive", obstacle)
        else:
            table = self._compare_draws(most_draws)
        for part in ("rows", "elpd"):
            findings.setdefault(part, Finding("skipped", findings["draws"].text))
        parts = ("density", "draws", "rows", "elpd")
        if failed := next((part for part in parts if findings[part].status == "failed"), None):
            findings[failed] = Finding("failed", findings[failed].text + self._paired_by_order())
        return Results(self.theirs.label, {part: findings[part] for part in parts}, table)

    def _obstacle(self, most_draws: int) -> str | None:
        ours, theirs = self.ours, self.theirs
        if all(ours.names[column] in ours.draws.constants for column in self.pairs):
            return (
                f"No parameter is in common. The fit has {listing(ours.names, 8)}, and "
                f"{theirs.label} has {listing(theirs.names, 8)}. Pair them with names={{...}}."
            )
        if not most_draws:
            return "No draws were compared, as max_draws=0 asks."
        # A short run may have an R-hat this high by chance. Otherwise new draws would mask it.
        excused = max(MAX_R_HAT, 1 + 10 / max(ours.draws.values.shape[1], 100))
        if ours.diagnostics.divergences or ours.diagnostics.max_r_hat > excused:
            return f"The chains of the fit have not converged. {ours.diagnostics}"
        return None

    def _compare_draws(self, most: int) -> pd.DataFrame:
        both = self.ours, self.theirs
        columns = list(self.pairs), list(self.pairs.values())
        ours, theirs = gathered = [
            sides.gather(side, own, most, self.rng) for side, own in zip(both, columns, strict=True)
        ]
        table = moments.table([self.ours.names[c] for c in columns[0]], ours.values, theirs.values)
        table.insert(0, "against", [self.theirs.names[column] for column in columns[1]])
        table["ess"], table["ess_against"] = ours.ess, theirs.ess
        table["ok"] = (moments.scores_in(table).abs() <= table.attrs["threshold"]).all(axis=1)

        if any(one.fault for one in gathered):
            self.findings["draws"] = self._inconclusive(gathered, "fault", "have not converged")
            return table
        found = moments.of_parameters(table, self.theirs.label)
        if found.status == "passed" and any(one.shortfall for one in gathered):
            verb = f"fall short of an ESS of {ENOUGH_ESS:,}"
            found = self._inconclusive(gathered, "shortfall", verb)
        self.findings["draws"] = self._with_the_unmatched(found)
        if self.observed is not None:
            self._compare_rows(self.observed)
        return table

    def _with_the_unmatched(self, found: Finding) -> Finding:
        """A parameter that was never compared may be the one that is wrong."""
        ours = self.ours
        moving = {n for n, name in enumerate(ours.names) if name not in ours.draws.constants}
        if not (left := sorted(moving - self.pairs.keys())):
            return found
        needed = [n for n in left if n in ours.essential and n not in self._waived]
        # A transformed parameter can stand in for what it is made of, as theta does for its noise.
        stand_ins = (self.pairs.keys() & moving) - set(ours.coordinates)
        if found.status == "passed" and len(needed) > len(stand_ins):
            taken = set(self.pairs.values())
            spare = [name for n, name in enumerate(self.theirs.names) if n not in taken]
            return Finding(
                "inconclusive",
                f"Nothing matched {listing((ours.names[n] for n in needed), 8)}, though the rest "
                f"agree. Pair each in names, or give it None there to leave it out. Unused in "
                f"{self.theirs.label}: {listing(spare, 8) or 'nothing'}.",
            )
        unmatched = listing((ours.names[n] for n in left), 8)
        return found._replace(text=f"{found.text} Nothing matched {unmatched}.")

    def _paired_by_order(self) -> str:
        for column, partner in self.pairs.items():
            one, other = self.ours.names[column], self.theirs.names[partner]
            own, theirs = label_of(one), label_of(other)
            if own and theirs and own != theirs and other != self.ours.aliases[column]:
                return f" Check the pairs whose labels differ, such as {one} with {other}."
        return ""

    def _inconclusive(self, gathered: list[Gathered], kind: str, verb: str) -> Finding:
        sentences = [
            f"The chains of {side.label} {verb}, with {getattr(one, kind)}. "
            + ("Sample it for longer." if side.more is None else "Review it, or raise max_draws.")
            for side, one in zip((self.ours, self.theirs), gathered, strict=True)
            if getattr(one, kind)
        ]
        return Finding("inconclusive", " ".join(sentences))

    def _compare_rows(self, observed: str) -> None:
        rows = np.sort(self.rng.permutation(len(self.ours.row_labels))[:_MOST_ROWS])
        ours, theirs = (
            sides.by_chain(side, name, rows)
            for side, name in ((self.ours, "log_lik"), (self.theirs, observed))
        )
        self.findings["elpd"] = moments.of_elpd(ours, theirs, self.theirs.label)
        if "rows" not in self.findings:
            labels = self.ours.row_labels[rows]
            self.findings["rows"] = moments.of_rows(ours, theirs, labels, self.theirs.label)

    def _observed(self, chosen: str | None) -> str | None:
        """The other side's variable with a log-likelihood for each of our rows."""
        sizes, n_rows = self.theirs.n_rows, self.ours.n_rows.get("log_lik")
        if n_rows is None:
            reason = "The fit has no log-likelihood to compare."
        elif chosen is not None and sizes.get(chosen) != n_rows:
            raise ArgumentError(
                f"{self.theirs.label} has no observed variable {chosen!r} of {n_rows:,} rows. "
                + choices(chosen, sizes, "observed variables")
            )
        elif len(fitting := [chosen] if chosen else [n for n in sizes if sizes[n] == n_rows]) == 1:
            return fitting[0]
        elif fitting:
            reason = f"To compare log-likelihoods, add 'log_lik': {fitting[0]!r} to names."
        elif not sizes:
            reason = f"There is no log-likelihood in {self.theirs.label} to compare."
        else:
            reason = f"No log-likelihood in {self.theirs.label} is of {n_rows:,} rows."
        self.findings |= dict.fromkeys(("rows", "elpd"), Finding("skipped", reason))
        return None
