"""The data for templates/groups.stan.jinja. Stan has no ragged arrays, so groupings are padded."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Floats
from ..posterior.guides import Guide
from ..posterior.target import Affine, Target
from ..spec.rows import Rows


def layout(target: Target, rows: Rows) -> dict[str, Any]:
    assert rows.z is not None and rows.levels is not None
    spec, groupings = target.spec, target.spec.groupings
    names = spec.parameters.scalars[len(spec.parameters.extras) :]
    free = [name for name in names if name in target.names]
    fixed = [name for name in names if name not in free]
    # Places in Stan's vector of the free spreads, the constant ones and a zero.
    place = {name: number for number, name in enumerate([*free, *fixed], 1)}
    widest, zero = max(len(g.columns) for g in groupings), len(names) + 1
    sd_place = np.full((len(groupings), widest), zero)
    partial_place = np.full((len(groupings), widest, widest), zero)
    for sds, partials, grouping in zip(sd_place, partial_place, groupings, strict=True):
        sds[: len(grouping.sds)] = [place[name] for name in grouping.sds]
        for name, (a, b, _) in grouping.pairs.items():
            partials[a, b] = place[name]
    return {
        "F": len(groupings),
        "J": [len(grouping.levels) for grouping in groupings],
        "Q": [len(grouping.columns) for grouping in groupings],
        "level": rows.levels.T + 1,
        "Z": rows.z.T,
        "S": len(free),
        "S_fixed": len(fixed),
        "spread_fixed": np.array([spec.priors[name].centre for name in fixed]),
        "sd_place": sd_place,
        "partial_place": partial_place,
        "to_centred": _padded([grouping.to_centred for grouping in groupings]),
        "to_reported": _padded([grouping.to_reported for grouping in groupings]),
    }


def evidence(target: Target, basis: Affine) -> dict[str, Any]:
    top = target.evidence.in_terms_of(basis.shift, basis.matrix)
    return {"top_Z": top.z.swapaxes(0, 1), "top_X": top.x.swapaxes(0, 1), "top_y": top.y.T}


def guides(each: Sequence[Guide]) -> dict[str, Any]:
    sizes = [len(guide.pull) for guide in each]
    widest = max(guide.z.shape[1] for guide in each)
    roots = [guide.z.swapaxes(0, 1).reshape(len(guide.pull), -1) for guide in each]
    totals = [root.T @ root for root in roots]
    coarser = sparse.vstack(
        [
            _widened(guide.coarser, (size, sum(sizes)))
            for guide, size in zip(each, sizes, strict=True)
        ],
        format="csr",
    )
    return {
        "guide_Z": np.vstack([np.pad(z, ((0, 0), (0, widest - z.shape[1]))) for z in roots]),
        "guide_X": np.vstack([guide.x for guide in each]),
        "guide_pull": np.concatenate([guide.pull for guide in each]),
        "information_summed": _padded(totals),
        "information_shared": _padded(
            [total if g.shared is None else g.shared for g, total in zip(each, totals, strict=True)]
        ),
        "C": coarser.nnz,
        "coarser_values": coarser.data,
        "coarser_columns": coarser.indices + 1,
        "coarser_starts": coarser.indptr + 1,
    }


def _widened(matrix: Any, shape: tuple[int, int]) -> Any:
    if matrix is None:
        return sparse.csr_array(shape)
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape=shape)


def _padded(squares: Sequence[Floats]) -> Floats:
    widest = max(map(len, squares))
    return np.array([np.pad(square, (0, widest - len(square))) for square in squares])
