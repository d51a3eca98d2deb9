"""Quantities derived from a fit, kept as draws and summarised last."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import FormulaError
from .hypothesis import evaluate
from .summaries import as_text, describe_draws


class Estimates:
    """One or more quantities, each with a value in every draw."""

    def __init__(
        self,
        labels: pd.DataFrame,
        values: Floats,
        *,
        probability: Floats | None = None,
        simulated: bool = False,
    ) -> None:
        self._labels = labels  # a row for each column of `values`, which is draws x quantities
        self._values = values
        self._probability = probability
        self._simulated = simulated

    @classmethod
    def of_statements(
        cls, statements: str | Sequence[str], quantities: Mapping[str, Floats], *, simulated: bool
    ) -> Self:
        texts = list(statements) if isinstance(statements, list | tuple) else [str(statements)]
        if not texts:
            raise FormulaError("Give at least one statement, such as 'x > 0'.")
        values, truths = zip(*(evaluate(text, quantities) for text in texts), strict=True)
        return cls(
            pd.DataFrame({"hypothesis": texts}),
            np.column_stack(values),
            probability=np.array([np.nan if truth is None else truth.mean() for truth in truths]),
            simulated=simulated,
        )

    def summary(self, prob: float = 0.89, interval: str = "eti") -> pd.DataFrame:
        """The labels, then `estimate` (the mean), `sd`, `lower`, `upper` and `p_positive`.

        A hypothesis also has `probability`: the share of draws in which its inequality holds.
        """
        columns = describe_draws(self._values, prob, interval)
        table = self._labels.assign(estimate=columns.pop("mean"), **columns)
        table["p_positive"] = (self._values > 0).mean(axis=0)
        if self._probability is not None:
            table["probability"] = self._probability
        table.attrs.update(prob=prob, interval=interval, simulated=self._simulated)
        return table

    def draws(self) -> pd.DataFrame:
        """A row per draw, and a column for each row of the summary."""
        names = [", ".join(map(str, row)) for row in self._labels.itertuples(index=False)]
        table = pd.DataFrame(self._values, columns=names, copy=True)
        table.attrs["simulated"] = self._simulated
        return table

    def __repr__(self) -> str:
        source = ", from simulated data" if self._simulated else ""
        return f"{as_text(self.summary())}\n89% equal-tailed intervals{source}."
