import json
import shutil
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy import stats

import exactbayes
from exactbayes.report import save

GROUPS = {
    "posterior",
    "sample_stats",
    "observed_data",
    "prior",
    "posterior_predictive",
    "log_likelihood",
}
WITHOUT_PRIOR = "measurements", "regression", "bioassay", "level"
NAMES = ["007", "NA", "=1+1", "<b>x</b>", "$x$", r"$\frac$"]
STORED = Path(__file__).parents[1] / "stored" / "format-1"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("report")
    exactbayes.accidents(seed=1).save(path)
    return path


@pytest.fixture(scope="module")
def named_sites():
    return exactbayes.sites(pd.DataFrame({"site": NAMES, "count": [3, 1, 9, 2, 0, 4]}), seed=1)


def list_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_all_problems_agree_and_report(cli, tmp_path):
    assert cli("all", "--seed", 1, "--out", "out").exit_code == 0
    reports = sorted(tmp_path.glob("out/*/report.html"))
    assert len(reports) == 20
    for page in reports:
        assert f'href="{page.parent.name}/report.html"' in (tmp_path / "out/index.html").read_text()
        assert page.stat().st_size < 3e6
        assert page.read_text().count("<img") == len(list(page.parent.glob("figures/*.png"))) >= 6
        groups = set(az.from_netcdf(page.with_name("trace.nc")).children)
        # A flat prior cannot be drawn from, and a Potential has no observations.
        assert GROUPS - groups == {
            "selection": GROUPS - {"posterior", "sample_stats"},
            "recapture": {"sample_stats"},
            **{name: {"prior"} for name in WITHOUT_PRIOR},
        }.get(page.parent.name, set())


def test_the_trace_suits_arviz(directory):
    trace, counts = az.from_netcdf(directory / "trace.nc"), np.array([4, 3, 1, 2, 1, 5])
    assert trace["log_likelihood"]["count"].dims == ("chain", "draw", "period")
    assert list(trace["observed_data"]["count"]) == list(counts)
    exact_loo = stats.nbinom.logpmf(counts, 17.6 - counts, 6 / 7).sum()
    assert az.loo(trace).elpd == approx(exact_loo, abs=0.1)
    assert (trace["posterior_predictive"]["count"] == 0).mean() == approx(0.095355, abs=0.005)
    assert trace["prior"]["rate"].mean() == approx(1.6, abs=0.25)


def test_the_trace_gives_the_same_figures_when_passed_back(directory, record):
    stored = json.loads((directory / "result.json").read_text())
    again = record("accidents", "--trace", directory / "trace.nc", "--out", "again")
    assert (again["parameters"], again["cdf_error_bound"]) == (
        stored["parameters"],
        stored["cdf_error_bound"],
    )
    assert (
        Path("again/figures/ecdf.png").read_bytes() == (directory / "figures/ecdf.png").read_bytes()
    )


def test_files_of_format_1_still_open_whole():
    stored = json.loads((STORED / "result.json").read_text())
    result = exactbayes.accidents(trace=STORED / "trace.nc")
    assert set(result.trace.children) == GROUPS
    assert set(stored) <= set(result.to_dict())
    for source, figures in stored["parameters"]["rate"].items():
        assert result.to_dict()["parameters"]["rate"][source] == approx(figures)


@pytest.mark.parametrize(("size", "note"), [(1000, "thinned"), (6000, "over 5,000 observations")])
def test_large_groups_are_thinned_or_left_out_with_a_note(size, note):
    assert note in exactbayes.accidents(np.ones(size), draws=1000).full_trace.attrs["note"]


@pytest.mark.parametrize(
    "draws", [np.ones((2, 200)), np.full((2, 200), np.nan), np.array([[1.0, 2, 3]])]
)
def test_broken_draws_still_get_a_report(draws, tmp_path):
    assert "inconclusive" in exactbayes.accidents(trace={"rate": draws}).save(tmp_path).read_text()


def test_other_files_are_never_touched(tmp_path):
    result = exactbayes.accidents(exact_only=True)
    (tmp_path / "notes.txt").write_text("mine")
    result.save(tmp_path)
    result.save(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    (tmp_path / "report.html").write_text("also mine")
    before = list_files(tmp_path)
    with pytest.raises(exactbayes.InputError, match=r"report\.html exists"):
        exactbayes.accidents([9], exact_only=True).save(tmp_path)
    assert list_files(tmp_path) == before


def test_an_interrupted_run_leaves_the_last_report_whole(directory, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    shutil.copytree(directory, tmp_path, dirs_exist_ok=True)
    before = list_files(tmp_path)
    monkeypatch.setattr(save, "serialise_record", interrupt)
    with pytest.raises(KeyboardInterrupt):
        exactbayes.accidents([9], exact_only=True).save(tmp_path)
    assert list_files(tmp_path) == before


def test_names_stay_text_in_a_notebook_and_in_figures(named_sites):
    html = named_sites._repr_html_()
    assert "<td>&lt;b&gt;x&lt;/b&gt;</td>" in html
    figure = named_sites.plot("ranked")
    assert isinstance(figure, Figure)
    assert r"\$x\$" in [label.get_text() for label in figure.axes[0].get_yticklabels()]


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")
def test_report_page_renders_in_a_browser(named_sites, tmp_path):
    from playwright.sync_api import sync_playwright

    address, requests = named_sites.save(tmp_path).as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        for width in 1280, 360:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == len(
            named_sites.plots
        )
        assert set(NAMES) <= set(page.locator("td").all_inner_texts())
        assert "Verdict: agree" in page.locator(".verdict").inner_text()
    assert [url for url in requests if not url.startswith("data:")] == [address]
