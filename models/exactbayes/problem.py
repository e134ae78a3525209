"""What a problem gives to the shared code that samples, judges and reports it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, ClassVar, Protocol, override

from exactbayes.common.arrays import Columns
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.report.story import DataSource, FitCheck, Headline, Plot, Ranking, Source, Story
from exactbayes.verdict.density import ModelCheck, compare_densities

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm
    import xarray as xr

    from exactbayes.density.target import Target
    from exactbayes.sampling.nuts import Nuts
    from exactbayes.sampling.samplers import Sampler
    from exactbayes.verdict.comparison import Comparison
    from exactbayes.verdict.findings import Finding
    from exactbayes.verdict.score_test import ScoreTest

__all__ = [
    "Case",
    "DataSource",
    "FitCheck",
    "Headline",
    "Model",
    "Plot",
    "Problem",
    "Ranking",
    "Source",
    "Story",
]

MAX_HEADLINE_PARAMETERS = 4

type Model = pm.Model
"""An alias is lazy, so it imports no PyMC."""


class Case(Protocol):
    """What the runner and a result read: a model, its posterior, and the words about them.

    Attributes:
        name: That of the command.
        hazard: What it can teach about samplers.
        ranking: How to show its `table`.
        initial_draw_count: For each chain: enough for the default resolution as a rule.
        target_accept: Of NUTS.
    """

    name: ClassVar[str]
    hazard: ClassVar[str] = ""
    ranking: ClassVar[Ranking | None] = None
    initial_draw_count: ClassVar[int] = 5_000
    target_accept: ClassVar[float] = 0.85

    @property
    @abstractmethod
    def exact(self) -> ExactPosterior:
        """The posterior, computed with no Markov chain."""

    @property
    @abstractmethod
    def observations(self) -> int:
        """The number of observations in the pointwise model."""

    @property
    @abstractmethod
    def target(self) -> "Target":
        """The form of the model that is sampled by default."""

    @property
    def pointwise_target(self) -> "Target":
        """The form with every observation, which a user's sampler gets."""
        return self.target

    @abstractmethod
    def story(self, prob: float) -> Story:
        """Return the question and its answer in words.

        Args:
            prob: The mass of the equal-tailed intervals.
        """

    @abstractmethod
    def check_model(self, target: "Target") -> ModelCheck | None:
        """Return whether the model has the right posterior; None if nothing says what that is.

        Args:
            target: The form of the model that is sampled.
        """

    def run_score_test(self, draws: Columns) -> "ScoreTest | None":
        """Return the test of Stein's identity; None where an exact posterior leaves it no use.

        Args:
            draws: By parameter, each of shape (chains, draws).
        """
        return None

    def check_deterministics(
        self, trace: "xr.DataTree", rename: Mapping[str, str] | None
    ) -> Sequence["Finding"]:
        """Return findings on variables that are functions of the parameters and have no marginals.

        Args:
            trace: With a `posterior` group.
            rename: From the trace's names to the model's.
        """
        return ()

    def build_nuts(self) -> "Nuts":
        """Return NUTS with the settings that suit the model."""
        from exactbayes.sampling.nuts import Nuts

        return Nuts(target_accept=self.target_accept)

    def build_sampler(self) -> "Sampler | None":
        """Return the default sampler, where it is none of those that have a name."""
        return None

    def recommend(self, comparison: "Comparison") -> Sequence[str]:
        """Return sentences on what to try.

        Args:
            comparison: Of draws that do not agree.
        """
        return ()

    @property
    def judged_parameters(self) -> Sequence[str] | None:
        """Those that are judged by default, where all would be too many."""
        return None

    def get_headline(self) -> Headline:
        """Return the leading quantities of the answer, from a model that suits the data."""
        return Headline(dict(islice(self.exact.marginals.items(), MAX_HEADLINE_PARAMETERS)))

    def fit_checks(self) -> Sequence[FitCheck]:
        """Return the checks of whether the model suits the data."""
        return ()

    def plots(self, prob: float) -> Mapping[str, Plot]:
        """Return its own figures by name, not yet drawn.

        `all` draws them in other processes, so they must not refer to the problem or its model.

        Args:
            prob: The mass of the equal-tailed intervals.
        """
        return {}

    def build_json_extras(self, prob: float) -> Mapping[str, object]:
        """Return further entries for the JSON result.

        Args:
            prob: The mass of the equal-tailed intervals.
        """
        return {}

    def table(self, prob: float) -> "pd.DataFrame | None":
        """Return a row for each unit of the data, ranked; None if there are no such units.

        Args:
            prob: The mass of the equal-tailed intervals.
        """
        return None


class Problem(Case):
    """Data and priors, with an exact posterior that is derived independently of the model.

    Methods import PyMC and Matplotlib late, so that exact answers are quick.
    """

    @abstractmethod
    def model(self, pointwise: bool = False) -> Model:
        """Return a new PyMC model.

        Args:
            pointwise: Whether to give the textbook's form, with every observation, and not the form
                that is sampled by default.
        """

    @cached_property
    @override
    def target(self) -> "Target":
        from exactbayes.density.target import Target

        return Target(self.model())

    @cached_property
    @override
    def pointwise_target(self) -> "Target":
        from exactbayes.density.target import Target

        return Target(self.model(pointwise=True))

    @override
    def check_model(self, target: "Target") -> ModelCheck | None:
        return compare_densities(
            target.log_density, self.exact, has_joint_constraint=target.has_joint_constraint
        )

    @property
    def recommendation(self) -> str | None:
        """What to try when the draws do not agree."""
        return None

    @override
    def recommend(self, comparison: "Comparison") -> Sequence[str]:
        return [self.recommendation] if self.recommendation else []
