"""One sum of terms with its centred columns: a formula's own, or those that vary by group."""

import ast
from collections.abc import Container
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats
from .centring import Centring, learn_centring
from .design import Design
from .frame_evaluator import FrameEvaluator


@dataclass(frozen=True)
class Part:
    design: Design
    centring: Centring
    offsets: tuple[ast.expr, ...]

    @classmethod
    def learn(
        cls,
        design: Design,
        rows: FrameEvaluator,
        offsets: tuple[ast.expr, ...] = (),
        given: Container[str] = (),
    ) -> Self:
        """`given` holds the coefficients that have a prior of the user's."""
        is_default = np.array([name not in given for name in design.names], dtype=bool)
        with np.errstate(all="ignore"):
            centring = learn_centring(design, design.variables(rows), rows.weights, is_default)
        return cls(design, centring, offsets)

    def coded(self, rows: FrameEvaluator) -> tuple[Floats, Floats]:
        """The centred columns and the offset of any rows."""
        variables = self.design.variables(rows)
        x = variables.matrix(self.design.columns, self.centring.centres, self.centring.part_centres)
        return x, sum(map(rows.numbers, self.offsets), start=np.zeros(len(rows.frame)))
