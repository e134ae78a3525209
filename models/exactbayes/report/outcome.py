"""The plain record from which every report is made."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from exactbayes.common.arrays import Columns
from exactbayes.common.labels import Label
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.report.story import FitCheck, Headline, Ranking, Story
from exactbayes.verdict.comparison import Comparison
from exactbayes.verdict.findings import Verdict
from exactbayes.verdict.summary import Estimate, summarise_exact

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

MAX_LEADING = 12
MAX_GLOBAL_ELEMENTS = 6  # elements of a variable that belongs to no group


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """All that a report shows, with no PyMC object in it."""

    name: str
    hazard: str
    story: Story
    headline: Headline
    fit_checks: Sequence[FitCheck]
    table: "pd.DataFrame | None"
    ranking: Ranking | None
    extras: Mapping[str, object]
    exact: ExactPosterior
    expected_posterior: ExactPosterior | None
    """What the user says that the posterior should be, where the model's own is not that."""
    trace: "xr.DataTree | None"
    comparison: Comparison | None
    sampler: str | None
    runs: int
    seed: int
    prob: float

    @property
    def verdict(self) -> Verdict | None:
        """None if nothing was sampled."""
        return self.comparison.verdict if self.comparison else None

    @property
    def draws(self) -> Columns:
        """Those that were judged, by parameter."""
        return self.comparison.draws if self.comparison else {}

    @property
    def kind(self) -> str:
        """What to call the posterior that the draws were held against."""
        return (
            "model" if self.expected_posterior else "exact" if self.exact.is_exact else "reference"
        )

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """The posterior's, by parameter."""
        return {name: summarise_exact(m, self.prob) for name, m in self.exact.marginals.items()}

    @cached_property
    def leading(self) -> list[str]:
        """The parameters in order. Of many, the shared ones lead, and then the worst."""
        names = list(self.exact.marginals)
        if len(names) <= MAX_LEADING:
            return names
        bounds = self.comparison.bounds if self.comparison else {}
        sizes = Counter(Label.from_text(name).variable for name in names)
        shared = [n for n in names if sizes[Label.from_text(n).variable] <= MAX_GLOBAL_ELEMENTS][
            :MAX_LEADING
        ]
        worst = sorted(names, key=lambda name: -bounds.get(name, 0))
        faulty = worst[:1] if self.verdict == "disagree" else []
        return list(dict.fromkeys([*shared[:3], *faulty, *shared, *worst]))
