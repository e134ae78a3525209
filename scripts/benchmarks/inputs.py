"""Write the benchmark's input files to the current directory. They are new on every run."""

from pathlib import Path

import numpy as np
import pandas as pd

import exactbayes

rng = np.random.default_rng()
MILLION = 1_000_000
MODEL = """
import numpy as np, pymc as pm
x, y = np.random.default_rng(0).normal(size=(2, 100))
with pm.Model() as model:
    mean = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x
    pm.Normal("y", mean, pm.HalfNormal("sigma", 5), observed=y)
"""


def write_input(name, **columns):
    pd.DataFrame(columns).to_csv(name, index=False)


dwell = 1 / (rng.uniform(3, 20) ** 2 + (np.arange(31) - rng.uniform(5, 25)) ** 2)
write_input("counts.csv", count=rng.poisson(rng.uniform(1, 10), MILLION))
write_input("hits.csv", position=rng.choice(31, MILLION, p=dwell / dwell.sum()))
write_input("flashes.csv", position=rng.standard_cauchy(MILLION))
write_input("days.csv", count=rng.poisson(np.repeat([2, 2.5], 500)))
write_input("values.csv", value=rng.normal(50, 3, MILLION).round(4))
write_input(
    "trials.csv", group=rng.choice(["A", "B"], MILLION), success=rng.integers(2, size=MILLION)
)
x = rng.normal(size=(3, MILLION)).round(4)
write_input("table.csv", y=rng.normal(x.sum(axis=0)).round(4), a=x[0], b=x[1], c=x[2])
write_input("log.csv", date=np.datetime64("2010-01-01") + rng.integers(3652, size=MILLION))
for size in 10_000, MILLION:
    exposures = rng.lognormal(size=size)
    write_input(
        f"sites{size}.csv",
        count=rng.poisson(rng.gamma(1.5, 1, size) * exposures),
        exposure=exposures,
    )
draws = exactbayes.paintball(draws=10_000).trace["posterior"].to_dataset().to_dataframe()
draws.to_csv("draws.csv")
for chain, rows in draws.groupby("chain"):
    Path(f"cmdstan-{chain}.csv").write_text(f"# stan_version_major = 2\n{rows.to_csv(index=False)}")
Path("model.py").write_text(MODEL)
