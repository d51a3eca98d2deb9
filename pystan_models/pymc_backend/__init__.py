"""Building and running PyMC models. Nothing else imports PyMC."""

from importlib.util import find_spec

from ..errors import MissingPackageError

INSTALL = "pip install 'pymc>=6' 'numba>=0.64'"


def require_pymc() -> None:
    if find_spec("pymc") is None:
        raise MissingPackageError(f"This needs PyMC, which is not installed. Run: {INSTALL}")
