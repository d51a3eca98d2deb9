"""A script: `conda_fetch.py PREFIX DOWNLOADS SPEC...` installs packages from conda-forge.

It prints `bytes DONE TOTAL` as it goes. scripts/bootstrap.py also runs it, on an older Python.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve
from rattler.install import InstallerReporter


class _Reporter(InstallerReporter):
    def __init__(self, total: int) -> None:
        self.total = total
        self.done: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self.done[download_idx] = progress
        os.write(1, f"bytes {sum(list(self.done.values()))} {self.total}\n".encode())


async def _install(prefix: Path, downloads: Path, specs: list[str]) -> None:
    # Without the virtual packages, the solver falls back on builds that are too old.
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    reporter = _Reporter(sum(record.size or 0 for record in records))  # type: ignore[abstract]
    await install(records, prefix, downloads / "packages", show_progress=False, reporter=reporter)


if __name__ == "__main__":
    asyncio.run(_install(Path(sys.argv[1]).absolute(), Path(sys.argv[2]), sys.argv[3:]))
    os._exit(0)  # rattler's threads can call back into an interpreter that is shutting down
