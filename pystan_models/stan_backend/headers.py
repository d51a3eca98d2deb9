"""Which of Stan's C++ headers a compile reads. Reading them all takes half of a small compile."""

import re
from pathlib import Path

# Defining an umbrella's guard leaves out all that it lists.
_UMBRELLAS = ("FUN", "FUNCTOR", "PROB")
SKIP_UMBRELLAS = tuple(f"-DSTAN_MATH_{m}_{u}_HPP" for m in ("PRIM", "REV") for u in _UMBRELLAS)
# Stan's own code leans on these without including them.
_CORE = (
    "stan/math/rev/core.hpp",
    "stan/math/rev/fun/as_array_or_scalar.hpp",
    "stan/math/rev/fun/from_var_value.hpp",
    "stan/math/rev/functor/partials_propagator.hpp",
    "stan/math/prim/functor/for_each.hpp",
)
_MODEL = "stan/model/model_header.hpp"
# Most of our programs call these, so they are worth precompiling.
_COMMON = ("abs", "add", "dot_product", "exp", "log", "log1p", "multiply", "square", "subtract")
_FOLDERS = ("prim/fun", "rev/fun", "prim/prob")


def shared(cmdstan: Path, *, tuned: bool) -> list[str]:
    """Those that come first in any program."""
    return [*_CORE, *_declaring(_COMMON, cmdstan), _MODEL] if tuned else [_MODEL]


def called_in(translated: str, cmdstan: Path) -> list[str]:
    """Those of the functions that stanc's C++ names."""
    return _declaring(tuple(sorted(set(re.findall(r"stan::math::(\w+)", translated)))), cmdstan)


def _declaring(functions: tuple[str, ...], cmdstan: Path) -> list[str]:
    names = (f"stan/math/{folder}/{name}.hpp" for folder in _FOLDERS for name in functions)
    return [name for name in names if (cmdstan / "stan/lib/stan_math" / name).is_file()]
