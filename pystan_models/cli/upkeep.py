"""`reproduce`, `doctor` and `cache`. The second has to run where packages are missing."""

import sys

from .given import Options, refuse_any, take
from .status import DISAGREED, DONE, FAILED


def reproduce(options: Options) -> int:
    from .. import studies

    outcome = studies.reproduce(options.pop("studies", []), **options)
    print(*outcome.pages, sep="\n")
    for label, lines in (("left out", outcome.left_out), ("disagreement", outcome.disagreements)):
        for line in lines:
            print(f"{label}: {line}", file=sys.stderr)
    return DISAGREED if outcome.disagreements else DONE


def doctor(_: Options) -> int:
    from ..doctor import examine

    findings = examine()
    for status, subject, detail in findings:
        print(f"{status:<8}{subject:<10}{detail}")
    return FAILED if any(found.status == "missing" for found in findings) else DONE


def cache(options: Options) -> int:
    import pandas as pd

    from .. import cache as store
    from ..errors import ArgumentError, counted
    from ..fit.display import Page
    from ..settings import cache_root
    from .output import Output

    output = Output(options, [])
    action, families = options["action"], options.get("families", [])
    if families and action != "warm":
        raise ArgumentError(f"`cache {action}` takes no families. They are for `cache warm`.")
    if action == "clear":
        entries, heading = store.clear(everything=options.get("all", False)), "Removed from"
    else:
        refuse_any(take(options, "all"), "is for `cache clear`")
        if action == "warm":
            store.warm(families)
        entries, heading = store.contents(), "In"
    table = pd.DataFrame(entries, columns=store.Entry._fields).astype({"path": str})
    size = f"{table['bytes'].sum() / 1e6:,.0f} MB"
    shown = table[["kind", "made"]].assign(MB=[f"{e.bytes / 1e6:,.1f}" for e in entries])
    if entries:
        width = table["about"].str.len().max()
        shown["about".ljust(width)] = table["about"].str.ljust(width)
    page = Page([f"{heading} {cache_root()}: {counted(len(entries), 'item')}, {size}"], shown, [])
    output.show(lambda: page, lambda: table)
    return DONE
