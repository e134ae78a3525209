"""Many proportions, with a prior learned from them all."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import parse_array
from exactbayes.common.errors import InputError, require_positive
from exactbayes.common.options import (
    Column,
    Data,
    FilePath,
    Labels,
    Pair,
    RowOptions,
    split_frequency,
)
from exactbayes.exact.distributions import Beta
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import format_marginal
from exactbayes.families.trials import TrialColumns, Trials, read_trials
from exactbayes.inputs.columns import is_example
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Ranking, Story
from exactbayes.problems.rats.exact import compute_exact_posterior, compute_population_posterior
from exactbayes.problems.rats.fit import check_highest_group
from exactbayes.report.export import write_table
from exactbayes.result import Result
from exactbayes.runner import run

if TYPE_CHECKING:
    import pandas as pd


TUMOURS = """
0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 1 1 1 1 1 1 1 2 2 2 2 2 2 2 2 2 1 5 2 5 3 2 7 7 3 3 2 9 10 4 4 4 4
4 4 4 10 4 4 4 5 11 12 5 5 6 5 6 6 6 6 16 15 15 9 4
"""
RATS = """
20 20 20 20 20 20 20 19 19 19 19 18 18 17 20 20 20 20 19 19 18 18 25 24 23 20 20 20 20 20 20 10
49 19 46 27 17 49 47 20 20 13 48 50 20 20 20 20 20 20 20 48 19 19 19 22 46 49 20 20 23 19 22 20
20 20 52 46 47 24 14
"""
EXAMPLE = Trials(
    list(map(str, range(1, 72))),
    parse_array(TUMOURS),
    parse_array(RATS),
    "the worked example, tumours in 71 groups of rats (Tarone 1982)",
)
MAX_GROUPS = 500
TOP_ROWS = 15  # in the figure
BOTTOM_ROWS = 4


@validate_arguments
def rats(
    data: Data = None,
    *,
    group: Column = None,
    successes: Column = None,
    trials: Column = None,
    success_value: Labels = None,
    mean_prior: Pair = None,
    table: FilePath | None = None,
    **options: Unpack[RowOptions],
) -> Result["Rats"]:
    """Many proportions and a prior learned from them all: which are really the highest?

    Args:
        data: A table. With none, the worked example runs.
        group: The column that names the group. Rows of one group add up.
        successes: The column of successes.
        trials: The column of trials. Without it, each row is one trial.
        success_value: The value of an outcome that counts as a success. Repeat it for more.
        mean_prior: The Beta prior on the groups' mean, 1,1 by default.
        table: Write every group's row to this CSV file.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    Raises:
        InputError: The groups are too few or too many.

    >>> round(rats(exact_only=True).exact.marginal("mean").mean, 4)
    0.1443
    """
    a, b = mean_prior or (1, 1)
    require_positive(first_parameter=a, second_parameter=b)
    frequency, run_options = split_frequency(options)
    columns = TrialColumns(successes, trials, success_value, frequency, run_options.get("decimal"))
    is_default = is_example(data, group, successes, trials, frequency)
    groups = EXAMPLE if is_default else read_trials(data, group, columns)
    if not 2 <= len(groups.names) <= MAX_GROUPS:
        raise InputError(
            f"this takes 2 to {MAX_GROUPS} groups, not {len(groups.names):,}; for one, use "
            "`proportions`"
        )
    if not (groups.successes.any() and groups.failures.any()):
        raise InputError(
            "every trial had the same outcome, so the data cannot rank the groups; use "
            "`proportions`"
        )
    result = run(Rats(groups, Beta(float(a), float(b))), **run_options)
    if table and result.table is not None:
        write_table(result.table, Path(table))
    return result


@dataclass(frozen=True)
class Rats(Problem):
    """Binomial groups whose probabilities come from one Beta."""

    groups: Trials
    mean_prior: Beta
    name = "rats"
    hazard = "73 parameters and a ridge"
    ranking = Ranking(
        "Groups, ranked by posterior mean",
        ["group", "successes", "trials", "raw", "mean", "lower", "upper"],
    )
    initial_draw_count = 4_500
    target_accept = 0.8

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(self.groups, self.population)

    @cached_property
    def population(self) -> GridPosterior:
        """The posterior of that Beta's mean and spread."""
        return compute_population_posterior(self.groups, self.mean_prior)

    @cached_property
    def adjusted(self) -> "Rats":
        """The problem that gives the answer: of counts discounted for their excess noise."""
        inflation = self.groups.dispersion.inflation
        return self if inflation == 1 else Rats(self.groups.deflate(inflation), self.mean_prior)

    @cached_property
    def highest_index(self) -> int:
        """Of the group with the highest posterior mean."""
        return int(np.argmax([m.mean for m in list(self.adjusted.exact.marginals.values())[2:]]))

    @override
    def get_headline(self) -> Headline:
        posterior = self.adjusted.exact
        names = "mean", posterior.free[2 + self.highest_index]
        marginals = {name: posterior.marginal(name) for name in names}
        return Headline(marginals, self.groups.dispersion.model_name)

    @property
    @override
    def observations(self) -> int:
        return len(self.groups.names)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.rats import fast, model

        groups, prior = self.groups, np.array([self.mean_prior.a, self.mean_prior.b])
        return build_with_shared_data(
            (model if pointwise else fast).build_model,
            names=groups.names,
            successes=groups.successes,
            trials=groups.trials.astype(int),
            mean_prior=prior,
        )

    @override
    def table(self, prob: float) -> "pd.DataFrame":
        import pandas as pd

        groups, marginals = self.groups, list(self.adjusted.exact.marginals.values())[2:]
        table = pd.DataFrame(
            [(m.mean, m.sd, *m.credible_interval(prob)) for m in marginals],
            columns=["mean", "sd", "lower", "upper"],
        )
        data = pd.DataFrame(
            {
                "group": groups.names,
                "successes": groups.successes.astype(int),
                "trials": groups.trials.astype(int),
            }
        )
        return (
            data.assign(raw=data["successes"] / data["trials"])
            .join(table)
            .sort_values("mean", ascending=False, kind="stable", ignore_index=True)
        )

    @override
    def story(self, prob: float) -> Story:
        mean, highest = self.get_headline().marginals.values()
        priors = [f"mean ~ {self.mean_prior}", "spread ~ Uniform(0, 1)"]
        return Story.from_data(
            question="Which groups really have the highest proportions?",
            answer=(
                f"The mean proportion over the groups is {format_marginal(mean, prob)}. The "
                "highest is "
                f"that of group {self.groups.names[self.highest_index]}: "
                f"{format_marginal(highest, prob)}."
            ),
            data=self.groups,
            priors=priors,
            model=[
                "p[j] ~ Beta(mean / spread^2, (1 - mean) / spread^2)",
                "successes[j] ~ Binomial(trials[j], p[j])",
            ],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        spread = float(self.exact.marginal("spread").quantile(0.5))
        return [
            self.groups.dispersion.build_fit_check("within groups"),
            check_highest_group(self.adjusted.population, self.adjusted.groups, self.highest_index),
            FitCheck.from_misfit_test(
                "prior conflict",
                spread < 0.9,
                f"The median of the spread is {spread:.2f}, and its prior ends at 1.",
                "The groups differ more than the prior allows, so they are pooled too much.",
            ),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import plot_intervals

        rows = self.table(prob)
        if (omitted := len(rows) - TOP_ROWS - BOTTOM_ROWS) > 1:
            rows = rows.reindex([*range(TOP_ROWS), -1, *range(TOP_ROWS + omitted, len(rows))])
            rows = rows.fillna({"group": f"({omitted} groups not shown)"})
        ends, raw = (
            rows[names].to_numpy().T for names in (["mean", "lower", "upper"], ["raw"] * 3)
        )
        mean = "mean", self.adjusted.exact.marginal("mean").mean
        draw = partial(plot_intervals, list(rows["group"]), ends, prob, "proportion", mean, raw)
        return {
            "ranked": Plot("From the highest group down. Each is drawn towards the mean.", draw)
        }
