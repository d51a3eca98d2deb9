"""The cache of executables, and finding or installing CmdStan."""

import itertools
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support import STRUCTURES

import pystan_models as psm
from pystan_models import many
from pystan_models.cli import main
from pystan_models.stan_backend import executables, flags, headers
from pystan_models.stan_backend import toolchain as toolchains
from pystan_models.stan_backend.chains import Schedule, run_chains
from pystan_models.stan_backend.compiling import Program
from pystan_models.stan_backend.executables import cache_key, executable_for, executables_for
from pystan_models.stan_backend.program import Structure, executables_of
from pystan_models.stan_backend.tuning import Tuning

TINY = "data { real m; } parameters { real x; } model { target += -0.5 * square(x - m); }"
FIT_A_MEAN = """
import sys, pandas as pd, pystan_models as psm
from pystan_models.stan_backend import executables
build = executables._build
executables._build = lambda *args, **options: (print("built"), build(*args, **options))
data = pd.DataFrame({"y": [float(sys.argv[1]) + step for step in (-1, 1) * 50]})
print(round(psm.Model("y ~ 1", data).sample(seed=1).summary().loc["Intercept", "mean"]))
"""


@pytest.fixture
def builds(monkeypatch):
    """Each real compile adds an entry."""
    build, calls = executables._build, []
    monkeypatch.setattr(executables, "_build", lambda *a, **k: (calls.append(a), build(*a, **k)))
    return calls


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def descendants(process, name):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        try:
            found += [child] if child.name().startswith(name) else []
        except psutil.NoSuchProcess:
            continue
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_case_26_two_processes_share_one_compile(empty_cache):
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", FIT_A_MEAN, mean], stdout=subprocess.PIPE, text=True
        )
        for mean in ("5", "-70")
    ]
    first, second = (process.communicate()[0].split() for process in processes)
    assert (first[-1], second[-1]) == ("5", "-70")
    assert (first + second).count("built") == 1
    assert len(list(empty_cache.glob("executables/*/model"))) == 1


def test_case_26_a_killed_build_and_a_damaged_executable_are_rebuilt(
    empty_cache, toolchain, builds, tmp_path
):
    script = (
        "from pystan_models.stan_backend import executables, toolchain;"
        f"executables.executable_for({TINY!r}, toolchain.ensure_toolchain(), tuned=True)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    victim = subprocess.Popen([sys.executable, "-c", script], process_group=0, env=environment)
    wait_for(lambda: list(tmp_path.glob("*/*/model.hpp")))
    os.killpg(victim.pid, signal.SIGKILL)
    victim.wait()

    def mean():
        return mean_of_tiny(executable_for(TINY, toolchain, tuned=True))

    assert (mean(), len(builds)) == (40, 1)
    for file in empty_cache.rglob("*"):
        os.utime(file, (0, 0) if file.name == "model" else None)
    assert (mean(), len(builds)) == (40, 1)

    (executable,) = empty_cache.glob("executables/*/model")
    with executable.open("r+b") as contents:  # the same size, other bytes
        contents.seek(100_000)
        contents.write(b"damage")
    assert (mean(), len(builds)) == (40, 2)


def fake_cmdstan(folder, version, local=""):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "stanc").touch(0o755)
    (folder / "make").mkdir()
    (folder / "make" / "local").write_text(f"CXX={sys.executable}\n{local}")
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return folder


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    for name in ("CMDSTAN", "CONDA_PREFIX", "CXXFLAGS", "CFLAGS", "CPPFLAGS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MAKE", sys.executable)
    monkeypatch.setenv("PYSTAN_MODELS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYSTAN_MODELS_OFFLINE", "1")
    return tmp_path


def test_case_26_the_key_follows_flags_cmdstan_and_processor(bare_machine, monkeypatch):
    folder = fake_cmdstan(bare_machine / ".cmdstan" / "cmdstan-x", "2.38.0")

    def key(code=TINY, tuned=True):
        return cache_key(code, toolchains.find_toolchain(), tuned=tuned)

    keys = [key(), key(code=TINY + " "), key(tuned=False)]
    for file in folder.rglob("*"):
        file.touch()
    assert key() == keys[0]
    for change in (
        lambda: monkeypatch.setattr(flags, "PORTABLE", ("-O1",)),
        lambda: monkeypatch.setattr(flags, "processor", lambda **_: "another"),
        lambda: monkeypatch.setenv("CXXFLAGS", "-g"),
        lambda: (folder / "makefile").write_text("CMDSTAN_VERSION := 2.39.0\n"),
    ):
        change()
        keys.append(key())
    assert len(set(keys)) == len(keys)


def test_a_cmdstan_with_its_own_instruction_set_keeps_it(bare_machine):
    fake_cmdstan(bare_machine / ".cmdstan" / "cmdstan-x", "2.38.0", "CXXFLAGS += -march=native")
    assert flags.NATIVE not in flags.wanted_flags(toolchains.find_toolchain())


def test_a_portable_cache_serves_any_processor(bare_machine, monkeypatch):
    fake_cmdstan(bare_machine / ".cmdstan" / "cmdstan-x", "2.38.0")
    toolchain, names = toolchains.find_toolchain(), itertools.count()
    monkeypatch.setattr(flags, "processor", lambda in_detail: in_detail and next(names))

    def is_shared(tuned):
        return len({cache_key(TINY, toolchain, tuned=tuned) for _ in range(2)}) == 1

    assert (is_shared(tuned=True), is_shared(tuned=False)) == (False, True)
    monkeypatch.setenv("PYSTAN_MODELS_PORTABLE", "1")
    assert is_shared(tuned=True)
    assert flags.NATIVE not in flags.wanted_flags(toolchain)


def test_flags_that_the_compiler_refuses_are_dropped(toolchain, tmp_path, monkeypatch):
    monkeypatch.setattr(flags, "NATIVE", ("-DKEPT_OUT_TOO", "-Wa,--no-such-option"))
    assert flags.accepted_flags(toolchain, tmp_path) == flags.PORTABLE + flags.QUICK


def options_of(executable):
    return executable.with_suffix(".json").read_text()


def mean_of_tiny(executable):
    return round(run_chains(executable, {"m": 40}, Schedule(1, 500, 1, 1), Tuning())["x"].mean())


def test_our_programs_compile_without_the_headers_that_they_do_not_call():
    structures = [Structure(family, link, fast=True) for family, link in STRUCTURES]
    for executable in executables_of(*structures, *Structure.all_of("gaussian", "identity")):
        assert headers.SKIP_UMBRELLAS[0] in options_of(executable)


def test_warm_compiles_ahead_and_later_compiles_use_its_headers(
    empty_cache, toolchain, builds, d, monkeypatch, capsys
):
    monkeypatch.setattr(Structure, "all_of", lambda *kind: [Structure(*kind, fast=True)])
    assert main(["cache", "warm", "gaussian", "poisson:sqrt"]) == 0
    assert "4 items" in capsys.readouterr().out
    assert [len(programs) for programs, _ in builds] == [2]  # side by side
    psm.Model("y ~ x * g", d).sample(seed=1)
    psm.Model("w ~ 1", d, family="poisson", link="sqrt").sample(seed=1)
    assert len(builds) == 1

    for executable in executables_for([Program(TINY, True), Program(TINY, False)], toolchain):
        assert "shared.hpp" in options_of(executable)
        assert mean_of_tiny(executable) == 40
    assert main(["cache", "clear"]) == 0
    assert not list(empty_cache.glob("headers/*"))


def test_a_compile_does_without_damaged_headers(empty_cache, toolchain):
    header = executables._shared_header(toolchain, tuned=True)
    header.parent.mkdir(parents=True)
    header.write_text("#error damaged")
    (header.parent / "complete").touch()
    executable = executable_for(TINY, toolchain, tuned=True)
    assert "-include" not in options_of(executable)
    assert mean_of_tiny(executable) == 40


def test_many_models_compile_side_by_side(d, monkeypatch):
    asked = []
    monkeypatch.setattr(many, "executables_of", lambda *structures: asked.append(structures))
    psm.fit_many([psm.Model("y ~ x", d), psm.Model("hit ~ x", d, family="bernoulli")], seed=1)
    assert [[one.family for one in call] for call in asked] == [["gaussian", "bernoulli"]]


def test_the_newest_usable_cmdstan_is_found_unless_one_is_named(bare_machine, monkeypatch):
    home = bare_machine / ".cmdstan"
    old, good, _ = (fake_cmdstan(home / f"cmdstan-{v}", v) for v in ("2.9.0", "2.37.0", "2.39.0"))
    assert toolchains.ensure_toolchain().version == (2, 39, 0)
    monkeypatch.setenv("CMDSTAN", str(good))
    assert toolchains.ensure_toolchain().version == (2, 37, 0)
    monkeypatch.setenv("CMDSTAN", str(old))
    assert toolchains.ensure_toolchain().version == (2, 39, 0)


def test_offline_forbids_the_install_and_doctor_says_why(bare_machine, monkeypatch, d, capsys):
    monkeypatch.setenv("CMDSTAN", str(fake_cmdstan(bare_machine / "old", "2.34.1")))
    with pytest.raises(psm.DownloadError, match="PYSTAN_MODELS_OFFLINE.*2.37 or later"):
        psm.Model("y ~ x", d).sample()
    assert main(["doctor"]) == 1
    report = capsys.readouterr().out
    assert "2.34.1, older than 2.37" in report
    assert "missing CmdStan" in report
    assert not (bare_machine / "cache").exists()


def test_a_cache_that_cannot_be_written_is_named(empty_cache, d):
    empty_cache.write_text("a file, not a folder")
    with pytest.raises(psm.ToolchainError, match="PYSTAN_MODELS_CACHE"):
        psm.Model("y ~ x", d).sample()


def test_a_compile_error_is_reported_and_leaves_no_entry(empty_cache, toolchain):
    with pytest.raises(psm.ToolchainError, match="nonsense"):
        executable_for("model { nonsense ~ normal(0, 1); }", toolchain, tuned=True)
    assert not list(empty_cache.glob("executables/*"))


@pytest.mark.filterwarnings("ignore::pystan_models.DiagnosticsWarning")
@pytest.mark.parametrize(("family", "link"), STRUCTURES[:4])
def test_within_a_family_and_link_nothing_recompiles(d, family, link, builds):
    options = {"family": family, "link": link}
    model = psm.Model("hit ~ x", d, **options)
    code = model.sample(seed=1).run.stan_code
    builds.clear()
    priors = {"x": "uniform(-1, 1)", "Intercept": "constant(0)"}
    fits = [
        psm.Model("hit ~ bs(x, df=4) + g * z + offset(o)", d, weights="w", **options).sample(
            seed=1
        ),
        model.with_data(d.head(50)).sample(seed=1),
        model.with_priors(priors | ({"nu": "constant(2)"} if family == "student" else {})).sample(
            seed=1
        ),
        model.sample(prior_only=True, seed=1),
        model.sample(seed=1, target_accept=0.11),  # falls back on full adaptation
    ]
    assert fits[-1].run.path == "adapted"
    assert {fit.run.stan_code for fit in fits} == {code}
    assert not builds


@pytest.mark.parametrize("stage", ["sampling", "compiling"])
@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to Python", "to the terminal's job"])
def test_case_27_ctrl_c_leaves_nothing_behind(request, d, tmp_path, stage, send):
    if stage == "compiling":
        request.getfixturevalue("empty_cache")
    else:
        psm.Model("y ~ x", d).sample(seed=1)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    d.to_csv(tmp_path / "d.csv")
    arguments = ["fit", tmp_path / "d.csv", "y ~ x * g", "--warmup", "9000000", "--cores", "2"]
    command = subprocess.Popen(
        [sys.executable, "-m", "pystan_models", *arguments],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        process_group=0,
        # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    if stage == "compiling":
        wait_for(lambda: list(scratch.glob("*/*/model.hpp")) and descendants(command, "cc1"))
    else:
        wait_for(lambda: len(descendants(command, "model")) == 2)  # two more are queued
    workers = descendants(command, "")
    send(command.pid, signal.SIGINT)
    time.sleep(1)
    assert all(map(is_gone, workers))
    assert command.communicate(timeout=30)[1] == b"interrupted\n"
    assert command.returncode == 130
    others = psutil.process_iter(["cmdline"])
    assert not [p for p in others if str(scratch) in " ".join(p.info["cmdline"] or [])]
    assert not list(scratch.iterdir())
