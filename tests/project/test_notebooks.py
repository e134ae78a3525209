"""The notebooks' cells, run in order."""

import json
from pathlib import Path

import numpy as np
from pytest import approx
from scipy import stats

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def run_notebook(name):
    names = {}
    for cell in json.loads((NOTEBOOKS / name).read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    return names


def test_accident_notebook_ends_in_a_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run_notebook("accident-rate.ipynb")["result"].verdict == "agree"
    assert f"{stats.nbinom(17.6, 7 / 8).sf(4):.4f}" in capsys.readouterr().out
    assert Path("accident-report/report.html").is_file()


def test_hierarchy_notebook_fixes_its_funnel():
    names = run_notebook("fix-a-hierarchy.ipynb")
    assert "non-centred" in names["first"]._repr_html_()
    assert names["result"].verdict == "agree"
    covariance = 25 + np.diag(np.square(names["errors"]))
    expected = stats.multivariate_normal(cov=covariance).logpdf(names["effects"])
    assert names["table"].loc["pooled", "log_evidence"] == approx(expected, abs=1e-5)
