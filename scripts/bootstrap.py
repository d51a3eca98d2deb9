"""Make the virtual environment named on the command line, with Python 3.12 or later.

If the machine has no such Python, or none that can make an environment, conda-forge's is used.
"""

import shutil
import subprocess
import sys
import tempfile

MAKE_VENV = """
import ensurepip, sys, venv
assert sys.version_info >= (3, 12)
venv.create(sys.argv[1], clear=True, symlinks=True, with_pip=True)
"""
# Run by path, so that the package itself, which needs a newer Python, is not imported.
FETCH = "pystan_models/stan_backend/conda_fetch.py"
RUN_FETCH = """
import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def from_this_machine(target: str) -> bool:
    for name in (sys.executable, "python3.13", "python3.12"):
        if shutil.which(name):
            attempt = subprocess.run([name, "-c", MAKE_VENV, target], capture_output=True)
            if attempt.returncode == 0:
                return True
    return False


def from_conda_forge(target: str) -> None:
    print("No usable Python 3.12 or later was found. Getting one from conda-forge.", flush=True)
    shutil.rmtree(target, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", scratch]
        subprocess.run([*pip, "py-rattler"], check=True)
        fetch = [sys.executable, "-c", RUN_FETCH, scratch, FETCH]
        subprocess.run(
            [*fetch, target, scratch, "python=3.12", "pip"], stdout=subprocess.DEVNULL, check=True
        )


if __name__ == "__main__" and not from_this_machine(sys.argv[1]):
    from_conda_forge(sys.argv[1])
