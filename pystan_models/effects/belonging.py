"""What a named group brings with it: the groups that it lies in, and its own predictors."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..spec.groupings import label_text
from ..spec.rows import distinct_rows
from ..spec.specification import Specification


def own_values(
    spec: Specification, rows: pd.DataFrame, wanted: Sequence[str], typical: dict[str, Any]
) -> Iterator[tuple[str, Any]]:
    """Those of the wanted columns that never vary within the groups that the rows name.

    An unseen group gets the `typical` value of a predictor, and a new parent of its own.
    """
    data, labels = spec.data.frame, spec.options.formula.label_columns
    wanted = [name for name in wanted if name not in rows]
    by_groupings = (list(map(str, grouping.levels)) for grouping in reversed(spec.groupings))
    for key in [*by_groupings, *([name] for name in labels)]:
        if not wanted or not set(key) <= set(rows) or set(key).isdisjoint(labels):
            continue
        first, level = distinct_rows((data[name] for name in key), len(data))
        known, asked = (_texts(frame[key]) for frame in (data.take(first), rows))
        places = known.get_indexer(asked)
        for name in list(wanted):
            codes = pd.factorize(data[name])[0]
            if (codes == codes[first][level]).all():
                wanted.remove(name)
                values = data[name].take(first).to_numpy(dtype=object)[places]
                for row in np.flatnonzero(places < 0).tolist():
                    values[row] = typical.get(name, f"(that of {':'.join(map(str, asked[row]))})")
                is_plain = name in typical and data[name].dtype != "category"
                yield (
                    name,
                    pd.Index(values.tolist()).to_numpy() if is_plain else pd.Categorical(values),
                )


def _texts(frame: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(frame.astype(object).map(label_text))
