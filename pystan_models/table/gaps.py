"""Which words mean that a value is missing. In a column of labels, some may be labels."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from .doubts import Doubt
from .grid import Grid

# "None" is in no list: it is a usual name for a control group, and for a dose of zero.
NEVER_LABELS = {
    "", "#NA", "#N/A", "#N/A N/A", "<NA>", "NaN", "nan", "-NaN", "-nan", "NaT", "\\N",
    "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
}  # fmt: skip
PERHAPS_LABELS = {"NA", "N/A", "n/a", "n.a.", "N.A.", "NULL", "null", ".", "?"}
DASHES = {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
NEVER_NUMBERS = {*NEVER_LABELS, *PERHAPS_LABELS, *DASHES, "na", "Null", "missing", "Missing"}
_CODES = (99, 999, 9999, 99999, 999999)

# ISO 3166-1, and three codes that are used beside it.
_COUNTRIES = (
    "AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR "
    "BS BT BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ "
    "EC EE EG EH ER ES ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW "
    "GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY "
    "KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV "
    "MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY "
    "QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG "
    "TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM "
    "ZW EU UK XK "
)


def is_gap(word: str, others: pd.Series, among_numbers: Collection[str], grid: Grid) -> bool | None:
    """None if the file does not show. `others` are the column's other labels."""
    if others.empty:
        return True
    text, examples = grid.text, others.head(3).tolist()
    quotes_labels = all(f'"{label}"' in text for label in examples) and not all(
        grid.separator in label for label in examples
    )
    if quotes_labels and f'"{word}"' not in text:  # R quotes every label, and never a gap
        return True
    if quotes_labels and re.search(rf'(?<![\w"]){re.escape(word)}(?![\w"])', text):
        return None
    is_namibia = word == "NA" and bool(others.isin(_COUNTRIES.split()).all())
    is_the_custom = word in among_numbers
    return None if is_namibia == is_the_custom else is_the_custom


def label_or_gap(word: str) -> Doubt:
    return Doubt(
        word,
        f"has {word!r}, which may be a label or a missing value. Say which: "
        f"read_table(file, missing=[{word!r}]) (--missing {word!r}) makes it missing, and "
        "missing=[] (--missing '') keeps it as a label.",
    )


def code_in(numbers: np.ndarray) -> Doubt | None:
    """Nines that stand far from every other value, as surveys and instruments mark a gap."""
    for code in (np.fmin.reduce(numbers, initial=0), np.fmax.reduce(numbers, initial=0)):
        if abs(code) not in _CODES:
            continue
        others = numbers[(numbers != code) & ~np.isnan(numbers)]
        is_far = len(others) and abs(code) > 3 * np.abs(others).max()
        is_odd_sign = len(others) and code < 0 <= others.min()
        if is_odd_sign or (is_far and (code != 99 or (numbers == code).sum() > 1)):
            return Doubt(
                int(code),
                f"has {code:.0f}, far from its other values, which may be a code for missing. Say "
                f"which: read_table(file, missing=[{code:.0f}]) (--missing {code:.0f}) makes it "
                "missing, and missing=[] (--missing '') keeps it as a number.",
            )
    return None
