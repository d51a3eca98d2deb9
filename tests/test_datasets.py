"""The case studies' data, and downloading from a server of the test's own."""

import functools
import hashlib
import http.server
import threading

import numpy as np
import pytest
from scipy import stats

import pystan_models as psm
from pystan_models import datasets


def test_wells():
    wells = datasets.load("wells")
    assert list(wells) == ["switch", "arsenic", "dist", "assoc", "educ", "dist100", "educ4"]
    assert (len(wells), wells["switch"].sum()) == (3020, 1737)
    np.testing.assert_allclose(wells[["dist100", "educ4"]], wells[["dist", "educ"]] / [100, 4])


def test_simpson():
    data = datasets.load("simpson")
    line = stats.linregress(data["x"], data["y"])
    assert (line.slope, line.stderr) == pytest.approx((0.237, 0.060), abs=5e-4)
    assert data["group"].value_counts().tolist() == [20] * 5


def test_rugged(rugged):
    assert (len(rugged), (rugged["continent"] == "Africa").sum()) == (170, 49)
    assert rugged["rugged_std"].mean() == pytest.approx(0.215, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "formula"),
    [("rugged", "log_gdp_std ~ continent * rugged_std"), ("tulips", "blooms_std ~ water * shade")],
)
def test_whatever_is_made_from_simulated_data_says_so(name, formula):
    model = psm.Model(formula, datasets.load(name, simulated=True).iloc[1:])
    fit = model.with_priors({}).quap(seed=1)
    for output in (model, fit, fit.hypothesis("sigma > 0")):
        assert "simulated" in str(output)
    for output in (fit.summary(), fit.draws(), fit.idata):
        assert output.attrs["simulated"]
    assert fit.summary()["mean"].iloc[3] < 0  # the interaction that the study is about


def test_unknown_name():
    with pytest.raises(psm.ArgumentError, match="Did you mean 'wells'"):
        datasets.load("well")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A stand-in for the published tulips file, on a local server."""
    file = tmp_path / "site" / "tulips.csv"
    file.parent.mkdir()
    file.write_text('"bed";"water";"shade";"blooms"\na;1;2;5\nb;3;1;20\n')
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=file.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setattr(datasets, "_RETHINKING", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setitem(
            datasets._SHA256, "tulips", hashlib.sha256(file.read_bytes()).hexdigest()
        )
        monkeypatch.setenv("PYSTAN_MODELS_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("PYSTAN_MODELS_DATA", raising=False)
        monkeypatch.delenv("PYSTAN_MODELS_OFFLINE", raising=False)
        yield file
        server.shutdown()


def test_a_download_is_kept_and_mended(served, tmp_path, monkeypatch):
    assert datasets.load("tulips")["blooms_std"].tolist() == [0.25, 1]
    (tmp_path / "cache" / "data" / "tulips.csv").write_text("damaged")
    assert datasets.load("tulips")["water_cent"].tolist() == [-1, 1]
    monkeypatch.setenv("PYSTAN_MODELS_OFFLINE", "1")
    assert len(datasets.load("tulips")) == 2


def test_a_missing_or_altered_file_is_an_error_and_never_simulated(served, monkeypatch):
    served.write_text("altered")
    with pytest.raises(psm.DownloadError, match="checksum.*simulated=True"):
        datasets.load("tulips")
    with pytest.raises(psm.DownloadError, match="PYSTAN_MODELS_DATA"):
        datasets.load("rugged")
    monkeypatch.setenv("PYSTAN_MODELS_OFFLINE", "1")
    with pytest.raises(psm.DownloadError, match="PYSTAN_MODELS_OFFLINE forbids"):
        datasets.load("tulips")
    monkeypatch.setenv("PYSTAN_MODELS_DATA", str(served.parent))
    with pytest.raises(psm.DataError, match="not the published file"):
        datasets.load("tulips")
