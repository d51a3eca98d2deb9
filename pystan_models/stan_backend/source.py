"""A hand-written program: its text, and what stanc says that it declares."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ..errors import ArgumentError, ProgramError, choices
from ..settings import asset
from .toolchain import ensure_toolchain

_COMMENT_OR_STRING = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.S)
_GENERATED = re.compile(r"\bgenerated\s+quantities\b")
_LOG_LIK = re.compile(r"\blog_lik\b[^;={]*=[^;]*")
_DENSITY = re.compile(r"_lp(d|m)f\s*\(\s*(?:\{\s*)?(\w+)")
_LOCATION = re.compile(r"\s*\(in '[^']*', line (\d+)[^)]*\)")


class Declaration(NamedTuple):
    kind: str  # "int", "real", "complex" or "tuple"
    n_dims: int


@dataclass(frozen=True)
class Source:
    name: str
    code: str  # with any includes written out, so that an edit to one of them recompiles
    has_includes: bool
    inputs: dict[str, Declaration]
    parameters: dict[str, Declaration]
    derived: dict[str, Declaration]  # the transformed parameters
    generated: dict[str, Declaration]

    @property
    def statements(self) -> str:
        return _COMMENT_OR_STRING.sub(" ", self.code)

    def mentions(self, word: str) -> int:
        return len(re.findall(rf"\b{word}\b", self.statements))

    def constraint(self, parameter: str) -> str | None:
        """Its type, such as simplex, which stanc's summary leaves out."""
        found = re.search(
            rf"(\w+)\s*\[[^;\[]*\]\s*(?:\w+\s*,\s*)*{parameter}\s*[,;]", self.statements
        )
        return found[1] if found else None

    @property
    def has_prior_switch(self) -> bool:
        return "prior_only" in self.inputs and self.mentions("prior_only") > 1

    def require_prior_switch(self) -> None:
        if not self.has_prior_switch:
            raise ProgramError(
                f"{self.name} cannot leave its likelihood out. Declare `int<lower=0, upper=1> "
                "prior_only;` in its data, and put the likelihood inside `if (!prior_only) {...}`."
            )

    def outcome(self) -> tuple[str | None, bool | None]:
        """The data variable that `log_lik` is of, and whether that is a probability, if evident."""
        generated = _GENERATED.split(self.statements)[-1]
        assignments = " ".join(_LOG_LIK.findall(self.statements))
        found = _DENSITY.findall(assignments) or _DENSITY.findall(generated if assignments else "")
        names, kinds = {name for _, name in found}, {kind for kind, _ in found}
        if not found and (not assignments or re.search(r"\by\b", assignments)):
            names = {"y"}
        name = names.pop() if len(names) == 1 else None
        return name if name in self.inputs else None, kinds == {"m"} if len(kinds) == 1 else None

    def located(self, message: str) -> str:
        """Stan's places are in a copy that no longer exists, so quote the line itself."""
        lines = self.code.split("\n")
        where = f"{self.name} with its includes written out" if self.has_includes else self.name

        def quoted(place: re.Match[str]) -> str:
            return f" (line {place[1]} of {where}: {lines[int(place[1]) - 1].strip()})"

        return _LOCATION.sub(quoted, message)


def shipped_programs() -> list[str]:
    return sorted(file.stem for file in asset("stan").glob("*.stan"))


def read_source(name_or_path: Any, include_paths: Sequence[Any]) -> Source:
    file = _find(name_or_path)
    try:
        code = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ProgramError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ProgramError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    # From the file's own folder, so that its path may hold a comma, which parts stanc's list.
    folders = [".", *(str(Path(path).expanduser().resolve()) for path in include_paths)]
    options = [f"--include-paths={','.join(folders)}", f"--filename-in-msg={file.name}"]
    stanc = _stanc if "#include" in code else _remembered_stanc  # an included file may have changed
    info = orjson.loads(stanc(file, code, "--info", *options))
    if has_includes := bool(info["included_files"]):
        code = _stanc(file, code, "--auto-format", "--canonicalize=includes", *options)
    blocks = ("inputs", "parameters", "transformed parameters", "generated quantities")
    return Source(file.name, code, has_includes, *(_declared(info[block]) for block in blocks))


def _find(name_or_path: Any) -> Path:
    if not isinstance(name_or_path, str | os.PathLike) or "{" in str(name_or_path):
        raise ArgumentError(
            "StanProgram takes the name of one of our programs or the path of a .stan file. "
            "Save a program's text to a file first."
        )
    file, ours = Path(name_or_path).expanduser(), shipped_programs()
    if name_or_path in ours:
        return asset("stan", f"{name_or_path}.stan")
    if not file.is_file():
        raise ProgramError(
            f"{str(file)!r} is neither a file nor one of our programs. "
            + choices(file.stem, ours, "programs")
        )
    return file


def _stanc(file: Path, code: str, *options: str) -> str:
    command = [str(ensure_toolchain().cmdstan / "bin" / "stanc"), *options, "-"]
    answer = subprocess.run(
        command, input=code, capture_output=True, cwd=file.parent, encoding="utf-8", check=False
    )
    if answer.returncode:
        raise ProgramError(f"{file} does not compile.\n{answer.stderr.strip()}")
    return answer.stdout


_remembered_stanc = lru_cache(_stanc)


def _declared(block: dict[str, Any]) -> dict[str, Declaration]:
    return {
        name: Declaration(it["type"] if isinstance(it["type"], str) else "tuple", it["dimensions"])
        for name, it in block.items()
    }
