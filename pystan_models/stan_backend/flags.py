"""The compiler flags of the fast path, and what they depend on."""

import platform
import re
import shlex
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from ..settings import is_portable
from .toolchain import Toolchain

type Flags = tuple[str, ...]

PORTABLE = ("-O2", "-DNDEBUG")  # -O3 samples no faster

# For GCC 10 or later. The first spreads the optimiser over the cores. The passes that are left out
# take a fifth of a compile, and gain nothing in sampling.
QUICK = (
    "-flto=auto",
    *("-fno-schedule-insns2", "-fno-inline-functions", "-fno-partial-inlining", "-fno-gcse"),
    *("-fno-tree-pre", "-fno-tree-vrp", "-fno-tree-vectorize", "-fno-thread-jumps"),
    *("-fno-ipa-sra", "-fno-ipa-cp", "-fno-ipa-icf", "-fdeclone-ctor-dtor"),
    *("-ftrack-macro-expansion=0", "--param=ggc-min-heapsize=1000000"),
)

# CmdStan's main.o is prebuilt for plain x86-64, and it shares Eigen objects with the model. With
# AVX, Eigen would lay them out and allocate them differently, and a free would then crash. The
# two definitions keep main.o's layout and allocator. The assembler option makes the wide loads
# and stores accept that memory, which is aligned to 16 bytes only.
NATIVE = (
    "-march=native",
    "-DEIGEN_MAX_ALIGN_BYTES=16",
    "-DEIGEN_MALLOC_ALREADY_ALIGNED=1",
    "-Wa,-muse-unaligned-vector-move",
)


def wanted_flags(toolchain: Toolchain) -> list[Flags]:
    """NATIVE is left out if this CmdStan chooses its own instructions: main.o then has them too."""
    has_own_choice = re.search(r"^[^#\n]*(-march|-mavx|EIGEN_)", toolchain.local_settings, re.M)
    is_suitable = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    is_native = is_suitable and not has_own_choice and not is_portable()
    return [PORTABLE, QUICK, NATIVE] if is_native else [PORTABLE, QUICK]


def accepted_flags(toolchain: Toolchain, scratch: Path) -> Flags:
    """Each set is all or nothing. NATIVE needs GNU binutils 2.38."""

    def is_accepted(flags: Flags) -> bool:
        command = [*shlex.split(toolchain.compiler), *flags, "-xc++", "-c", "-", "-o", "probe.o"]
        options: dict[str, Any] = {"cwd": scratch, "env": toolchain.environment(), "check": False}
        return not subprocess.run(command, input=b"", capture_output=True, **options).returncode

    return tuple(flag for flags in filter(is_accepted, wanted_flags(toolchain)) for flag in flags)


@cache
def processor(*, in_detail: bool) -> str:
    """The detail is what -march=native sees, so that a cache shared between machines stays safe."""
    info = Path("/proc/cpuinfo")
    if not (in_detail and info.exists()):
        return platform.machine()
    first = info.read_text().partition("\n\n")[0]
    return "\n".join([platform.machine(), *re.findall(r"^(?:model name|flags).*", first, re.M)])
