"""What a problem says of itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

from exactbayes.exact.marginals import Marginal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DataSource(Protocol):
    """Data that can say where they came from."""

    @property
    def source(self) -> str:
        """Where the data come from."""

    @property
    def notes(self) -> Sequence[str]:
        """On rows that were left out."""


@dataclass(frozen=True)
class Source:
    """A `DataSource` with no data of its own."""

    source: str
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Story:
    """A problem and its answer, in plain words."""

    question: str
    answer: str
    facts: Mapping[str, str]
    """The data and the priors, by heading."""
    equations: Sequence[str]
    notes: Sequence[str] = ()

    @staticmethod
    def from_data(
        question: str, answer: str, data: DataSource, priors: Sequence[str], model: Sequence[str]
    ) -> "Story":
        """Return a story whose priors are both a fact and its first equations.

        Args:
            question: Sentences.
            answer: Sentences.
            data: Its source and notes.
            priors: Lines such as `rate ~ Gamma(1, 1)`.
            model: Lines such as `rate ~ Gamma(1, 1)`.
        """
        facts = {"Data": data.source, "Priors": ", ".join(priors)}
        return Story(question, answer, facts, [*priors, *model], data.notes)


@dataclass(frozen=True)
class FitCheck:
    """Whether the model suits the data. This has no bearing on the verdict."""

    name: str
    passed: bool
    finding: str
    caveat: str = ""
    """What a failure means for the answer, which then says so."""
    tested: bool = True
    is_misfit: bool = False
    """Whether the failure makes the answer's numbers wrong, and no other model replaces them."""

    @staticmethod
    def from_test(name: str, passed: object, finding: str, caveat: str) -> "FitCheck":
        """Return a check whose finding ends with its caveat if it failed.

        Args:
            name: Of the check.
            passed: Its result.
            finding: A sentence on what was measured.
            caveat: The sentence that the answer then gets.
        """
        return (
            FitCheck(name, True, finding)
            if passed
            else FitCheck(name, False, f"{finding} {caveat}", caveat)
        )

    @staticmethod
    def from_misfit_test(name: str, passed: object, finding: str, cause: str) -> "FitCheck":
        """Return a check whose failure makes the answer say that the model does not fit.

        Args:
            name: Of the check.
            passed: Its result.
            finding: A sentence on what was measured.
            cause: The sentence that says why.
        """
        return replace(FitCheck.from_test(name, passed, finding, cause), is_misfit=not passed)

    @staticmethod
    def from_adjustment(name: str, passed: object, finding: str) -> "FitCheck":
        """Return a check whose failure makes the answer come from another model.

        Args:
            name: Of the check.
            passed: Its result.
            finding: A sentence on what was measured.
        """
        return FitCheck(
            name, bool(passed), finding if passed else f"{finding} The answer allows for it."
        )

    @staticmethod
    def from_skipped_test(name: str, finding: str) -> "FitCheck":
        """Return a check that could not run.

        Args:
            name: Of the check.
            finding: Why not.
        """
        return FitCheck(name, True, finding, tested=False)


@dataclass(frozen=True)
class Headline:
    """The quantities in the answer, and the model that they come from."""

    marginals: Mapping[str, Marginal]
    model: str | None = None
    """None for the model that is sampled; else a phrase that follows "comes from"."""


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn on demand, and its caption."""

    caption: str
    draw: Callable[[], "Figure"]

    @staticmethod
    def from_function[**P](
        caption: str, draw: Callable[P, "Figure"], /, *args: P.args, **keywords: P.kwargs
    ) -> "Plot":
        """Return a plot that calls a function when it is drawn.

        Args:
            caption: What to look for.
            draw: Returns the figure.
            *args: Its arguments.
            **keywords: Its arguments.
        """
        return Plot(caption, partial(draw, *args, **keywords))


@dataclass(frozen=True)
class Ranking:
    """How to show a problem's table."""

    caption: str
    brief: Sequence[str]
    """The columns that fit in a terminal."""
