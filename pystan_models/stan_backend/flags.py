"""The compiler flags of the fast path, and what they depend on."""

import platform
import re
import shlex
import subprocess
from functools import cache
from pathlib import Path

from .toolchain import Toolchain

PORTABLE = ("-O3", "-DNDEBUG")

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


def wanted_flags(toolchain: Toolchain) -> tuple[str, ...]:
    """NATIVE is left out if this CmdStan chooses its own instructions: main.o then has them too."""
    has_own_choice = re.search(r"^[^#\n]*(-march|-mavx|EIGEN_)", toolchain.local_settings, re.M)
    is_suitable = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    return PORTABLE + NATIVE if is_suitable and not has_own_choice else PORTABLE


def accepted_flags(toolchain: Toolchain, flags: tuple[str, ...], scratch: Path) -> tuple[str, ...]:
    """`flags` if the compiler takes them. NATIVE needs GNU binutils 2.38, and is all or nothing."""
    command = [*shlex.split(toolchain.compiler), *flags, "-xc++", "-c", "-", "-o", "probe.o"]
    probe = subprocess.run(
        command,
        input=b"",
        capture_output=True,
        cwd=scratch,
        env=toolchain.environment(),
        check=False,
    )
    return PORTABLE if probe.returncode else flags


@cache
def processor() -> str:
    """What -march=native would see, so that a cache shared between machines stays safe."""
    info = Path("/proc/cpuinfo")
    if not info.exists():
        return platform.machine()
    first = info.read_text().partition("\n\n")[0]
    return "\n".join([platform.machine(), *re.findall(r"^(?:model name|flags).*", first, re.M)])
