"""The wheel and the examples."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def test_the_wheel_fits_wells_outside_the_checkout(tmp_path, toolchain):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        shipped = set(wheel.namelist())
    for folder in ("stan", "templates", "data"):
        files = {f.relative_to(ROOT).as_posix() for f in (ROOT / folder).rglob("*") if f.is_file()}
        assert {f"pystan_models/_assets/{file}" for file in files} <= shipped

    script = (
        "import pystan_models as psm; from pystan_models.settings import asset;"
        "model = psm.Model('switch ~ arsenic', psm.datasets.load('wells'), family='bernoulli');"
        "print(asset()); print(model.sample(seed=1).summary().loc['arsenic', 'mean'])"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assets, slope = output.splitlines()
    assert Path(assets).is_relative_to(tmp_path / "site")
    command = [sys.executable, "-m", "pystan_models", "reproduce", "simpson", "--no-pymc"]
    subprocess.run([*command, "--out", "pages"], cwd=tmp_path, env=environment, check=True)
    assert "simpson_pooled" in (tmp_path / "pages" / "simpson.html").read_text()
    assert float(slope) == pytest.approx(0.38, abs=0.01)  # Gelman and Hill's estimate


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("many_data_sets", "Programs used: 1"),
        ("range_of_priors", "0.111"),
        ("cross_backend", "in the prior of b"),
    ],
)
def test_the_examples_run(script, expected, tmp_path):
    command = [sys.executable, ROOT / "examples" / f"{script}.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "") and expected in result.stdout
