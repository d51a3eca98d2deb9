"""The command, run as users run it."""

import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

import pystan_models as psm

COMMAND = [sys.executable, "-m", "pystan_models"]


@pytest.fixture
def file(d, tmp_path):
    d.to_csv(tmp_path / "my data.csv", index=False)
    return tmp_path / "my data.csv"


def run(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)


def test_fit_prints_what_the_library_gives_and_is_silent_in_a_pipe(d, file):
    formula, priors = "h ~ bs(x, df=3) + C(w)", {"bs(x, df=3)": "normal(0, 1)"}
    options = {"link": "probit", "success": "u", "reference": {"w": 3}, "weights": "w"}
    model = psm.Model(formula, d, family="bernoulli", priors=priors, **options)
    expected = model.sample(seed=4, chains=3, draws=900)
    flags = "--family bernoulli --link probit --success u --reference w=3 --weights w --seed 4"
    flags += " --chains 3 --draws 900"
    result = run("fit", file, formula, *flags.split(), "--prior", "bs(x, df=3)=normal(0, 1)")
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{expected}\n", "")


@pytest.mark.parametrize(
    ("formulas", "options"),
    [(["z ~ x", "sigma ~ g"], {}), (["hit ~ x + (1 | k)"], {"family": "binomial", "trials": "w"})],
)
def test_fit_takes_a_second_formula_trials_and_groups(d, file, formulas, options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    result = run("fit", file, *formulas, *flags, "--seed", "1")
    expected = psm.Model(formulas, file, **options).sample(seed=1)
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{expected}\n", "")


def test_a_terminal_gets_a_progress_bar(file, toolchain):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    command = [*COMMAND, "fit", file, "y ~ x * g", "--warmup", "50000", "--seed", "1"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # raised when the other end closes
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"Sampling" in shown
    assert b"%|" in shown
    assert b"Sampling" not in process.communicate()[0]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["y ~ xx"], 1, "error: The data have no column 'xx'"),
        (["y ~ x", "--prior", "x=normal(0)"], 1, "error: The prior for 'x'"),
        (["y ~ x", "--prior", "x=normal(0, 1)", "--prior", "x=normal(0, 2)"], 1, "two values"),
        (["y ~ g", "--reference", "g=a", "--reference", "g=b"], 1, "two values"),
        (["y ~ x", "--prior", "normal(0, 1)"], 2, "KEY=DIST"),
        (["y ~ x", "--draws", "20", "--seed", "1"], 3, "warning: Do not rely on this fit"),
    ],
)
def test_mistakes_give_a_message_and_a_status(file, arguments, status, message):
    result = run("fit", file, *arguments)
    assert result.returncode == status
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert bool(result.stdout) == (status == 3)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "No such file"),
        (b"", "as a table"),
        (b"y,x\n", "no rows"),
        (b"y,x\n1,2\n1,2,3\n", "line 3"),
        (b"y,x\n1,2,3\n4,5,6\n", "Expected 2 fields in line 2"),
        (b"y,x,x\n1,2,3\n", "several columns named 'x'"),
        ("y,x\n1,é\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_unreadable_files(tmp_path, contents, message):
    if contents is not None:
        (tmp_path / "d.csv").write_bytes(contents)
    with pytest.raises(psm.DataError, match=message):
        psm.Model("y ~ x", tmp_path / "d.csv")


def test_doctor_on_a_working_machine(toolchain):
    result = run("doctor")
    assert result.returncode == 0
    assert f"{toolchain.version_text} at {toolchain.cmdstan}" in result.stdout


def test_help_loads_no_numerical_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "fit", "--help"],
        capture_output=True,
        text=True,
    )
    assert "example:" in result.stdout
    assert "numpy" not in result.stderr
