"""The commands that compile a program, or precompile the headers that programs share."""

import json
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from .. import arguments
from ..errors import ToolchainError
from . import flags, headers
from .processes import CommandFailedError, run_commands
from .toolchain import Toolchain

_BYTES_PER_COMPILE = 2_500_000_000

# cmdstanpy compiles in a process of its own, because it changes the working directory, reads the
# environment, and cannot be interrupted. The options that worked are left beside the source.
_COMPILE = """
import json, logging, pathlib, sys
import cmdstanpy
logging.disable()
for options in sys.argv[2:]:
    try:
        cmdstanpy.compile_stan_file(sys.argv[1], **json.loads(options))
    except ValueError as error:
        failure = str(error)
    else:
        pathlib.Path(sys.argv[1]).with_suffix(".json").write_text(options)
        sys.exit()
sys.exit(failure)
"""
_PRECOMPILE = "%.gch: %\n\t$(COMPILE.cpp) $(CXXFLAGS_PROGRAM) -x c++-header $< -o $@\n"


class Program(NamedTuple):
    code: str
    tuned: bool  # whether it gets our flags, which have been proved safe for our templates alone


def compile_command(
    program: Program, toolchain: Toolchain, folder: Path, precompiled: Path | None
) -> list[str]:
    """It makes `model` in the folder. If the quick way fails, it reads every header afresh."""
    source, tuned = folder / "model.stan", program.tuned
    source.write_text(program.code, encoding="utf-8")
    first = [str(precompiled)] if precompiled else []
    ways = [_included(first), ()] if precompiled else [()]
    if tuned:
        own = flags.accepted_flags(toolchain, folder)
        first = first or headers.shared(toolchain.cmdstan, tuned=True)
        called = headers.called_in(_translated(source, toolchain), toolchain.cmdstan)
        safest = tuple(flag for flag in own if flag not in flags.QUICK)
        ways = [(*own, *headers.SKIP_UMBRELLAS, *_included(first + called)), safest]
    stanc = {"O1": True} if tuned else {}
    options = ({"cpp_options": _variables(toolchain, way), "stanc_options": stanc} for way in ways)
    return [sys.executable, "-P", "-c", _COMPILE, str(source), *map(json.dumps, options)]


def precompile_command(toolchain: Toolchain, folder: Path, *, tuned: bool) -> list[str]:
    """It makes shared.hpp.gch in the folder, by CmdStan's own rules, so that the flags agree."""
    header, rule = folder / "shared.hpp", folder / "rule.mk"
    names = headers.shared(toolchain.cmdstan, tuned=tuned)
    header.write_text("".join(f"#include <{name}>\n" for name in names))
    rule.write_text(_PRECOMPILE)
    own = (*flags.accepted_flags(toolchain, folder), *headers.SKIP_UMBRELLAS) if tuned else ()
    variables = (f"{name}={value}" for name, value in _variables(toolchain, own).items())
    makefiles = ["-C", str(toolchain.cmdstan), "-f", "makefile", "-f", str(rule)]
    return [str(toolchain.locate(toolchain.make)), *makefiles, *variables, f"{header}.gch"]


def run_side_by_side(commands: Sequence[list[str]], toolchain: Toolchain, scratch: Path) -> None:
    fitting = max(1, psutil.virtual_memory().available // _BYTES_PER_COMPILE)
    at_once = min(arguments.cores_or_available(None), fitting)
    environment = toolchain.environment() | {"TMPDIR": str(scratch)}
    try:
        run_commands(commands, at_once=at_once, env=environment)
    except CommandFailedError as error:
        raise ToolchainError(
            f"CmdStan could not compile the program:\n{error}\nA compile needs up to 3 GB of "
            "memory. `pystan-models doctor` checks the rest of what it needs."
        ) from error


def _translated(source: Path, toolchain: Toolchain) -> str:
    """Empty if stanc refuses it, which the compile then reports."""
    command = [str(toolchain.cmdstan / "bin" / "stanc"), "--O1", "--print-cpp", str(source)]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def _included(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(word for name in names for word in ("-include", name))


def _variables(toolchain: Toolchain, own_flags: Sequence[str]) -> dict[str, str]:
    variables = {}
    if toolchain.conda_prefix:  # CmdStan's makefile leaves this path unquoted
        variables["TBB_INC"] = shlex.quote(str(toolchain.conda_prefix / "include"))
    if own_flags:  # which reach the model alone, so nothing in CmdStan's own folder is rebuilt
        variables["CXXFLAGS_PROGRAM"] = shlex.join(own_flags).replace("$", "$$")
        variables["PRECOMPILED_HEADERS"] = "false"
    return variables
