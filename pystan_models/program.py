"""A Stan program written by hand: one of ours, or the user's."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from . import arguments, fitting
from .atomic import PathLike
from .errors import ArgumentError, choices
from .program_fit import ProgramFit
from .stan_backend.declared_data import checked_data, checked_starts
from .stan_backend.hand_written import Job, draw
from .stan_backend.sampling import Request
from .stan_backend.source import Source, read_source, shipped_programs


class StanProgram:
    """A hand-written program, read and checked when built, and compiled once for its first fit.

    It can draw from its priors if it has data `prior_only`. It can be scored if it generates
    `log_lik`, and checked against the data if it generates `y_rep`.

    Args:
        name_or_path: one of `StanProgram.names()`, or the path of a .stan file.
        include_paths: folders for `#include` to look in, after the file's own.
        outcome: the data variable that `log_lik` and `y_rep` are of, if it is not evident.
    """

    def __init__(
        self,
        name_or_path: PathLike,
        *,
        include_paths: PathLike | Sequence[PathLike] = (),
        outcome: str | None = None,
    ) -> None:
        folders = [include_paths] if isinstance(include_paths, str | os.PathLike) else include_paths
        self._source = source = read_source(name_or_path, folders)
        if outcome is not None and outcome not in list(source.inputs):
            known = choices(outcome, source.inputs, "data")
            raise ArgumentError(f"{source.name} has no data {outcome!r}. {known}")
        self._outcome = outcome or source.outcome()[0]

    @classmethod
    def _of(cls, source: Source, outcome: str | None) -> Self:
        """Without stanc, which has read the source before."""
        program = cls.__new__(cls)
        program._source, program._outcome = source, outcome
        return program

    @staticmethod
    def names() -> list[str]:
        """The programs that come with the library."""
        return shipped_programs()

    @property
    def name(self) -> str:
        return self._source.name.removesuffix(".stan")

    @property
    def code(self) -> str:
        """With any includes written out."""
        return self._source.code

    @property
    def inputs(self) -> list[str]:
        """The names of its data. As in Stan, any others that are given are ignored."""
        return list(self._source.inputs)

    def sample(
        self,
        data: Any = None,
        *,
        prior_only: bool | None = None,
        coords: Mapping[str, Any] | None = None,
        dims: Mapping[str, str | Sequence[str]] | None = None,
        inits: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        chains: int = 4,
        draws: int = 1000,
        warmup: int | None = None,
        cores: int | None = None,
        target_accept: float | None = None,
        seed: int | None = None,
        fast: bool = True,
    ) -> ProgramFit:
        """Draw from the posterior, or from the priors alone, with Stan's NUTS.

        Args:
            data: a dict, a JSON file, a frame or CSV file (which gives its columns, and its
                length as `N`), or a list of those, in which the later ones win.
            prior_only: sets the program's `prior_only`, which otherwise is the data's, or 0.
            coords: each dimension's labels, such as {"continent": ["Africa", "other"]}.
            dims: each variable's dimensions, such as {"a": ["continent"]}.
            inits: where to start some parameters, for all the chains or as a list for each.
            fast: False uses Stan's default warm-up even where a short one would do.

        The other arguments are those of `Model.sample`.
        """
        request = fitting.request_of(
            chains=chains,
            draws=draws,
            warmup=warmup,
            cores=cores,
            target_accept=target_accept,
            seed=seed,
            fast=fast,
        )
        job = replace(
            self._job(data, request, prior_only=prior_only),
            coords=arguments.mapping("coords", coords, "{'group': ['one', 'two']}"),
            dims=arguments.mapping("dims", dims, "{'a': ['group']}"),
            starts=checked_starts(self._source, inits, request.schedule.chains),
        )
        return ProgramFit(self, job, draw(job))._announced()

    def _job(self, data: Any, request: Request, *, prior_only: bool | None) -> Job:
        checked = checked_data(self._source, data, prior_only=prior_only)
        return Job(self._source, checked, request, coords={}, dims={}, starts=None)

    def __repr__(self) -> str:
        return self.code
