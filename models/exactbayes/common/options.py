"""The options that every problem shares, and the types of those that several do."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, TypedDict, cast

from exactbayes.common.errors import InputError
from exactbayes.common.validation import is_number, require_argument, require_probability

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from numpy.typing import ArrayLike

type FilePath = str | PathLike[str]
type Data = ArrayLike | Mapping[str, ArrayLike] | pd.DataFrame | FilePath | None
"""A list, an array, a dict of columns, a DataFrame, or the path of a file."""
type Column = str | ArrayLike | None
"""A column's name; in Python also its values."""
type Columns = Column | Sequence[str]
"""The same, or several names."""
type Trace = xr.DataTree | xr.Dataset | Data | Sequence[FilePath]
"""Draws: a DataTree, a Dataset, a DataFrame, a dict of arrays, or the paths of files."""
type Labels = str | float | Sequence[str | float] | None
"""One or more values of a column."""
type Files = Sequence[str]
type Numbers = Sequence[float] | None
type Pair = tuple[float, float] | None
type SamplerChoice = str | Callable[..., Trace]

SAMPLERS = ("auto", "nutpie", "pymc", "metropolis", "slice", "numpyro")
SAMPLING_RESOLUTION = 0.03
TRACE_RESOLUTION = 0.1
MAX_DRAWS = 20_000_000
REFERENCE_METHODS = ("auto", "grid", "nested", "latent", "importance", "annealed")
DEFAULT_MAX_ERROR = 0.03
REFERENCE_SEED = 0x1A7  # fixed by default, so that the same draws get the same verdict


class SamplingOptions(TypedDict, total=False):
    """Options of every run.

    Args:
        seed: The same seed gives the same draws.
        resolution: The CDF error bound that agree needs: 0.03, or 0.1 with a trace.
        draws: A fixed number of draws for each chain.
        chains: The number of chains, 4 by default.
        cores: The number of CPU cores to use; by default, all that are usable.
        sampler: auto, nutpie, pymc, metropolis, slice or numpyro; or a file with your own.
        rename: THEIRS=OURS, for a variable that has another name in the trace. Repeat it.
        only: Judge just this variable. Repeat it.
        exact_only: Do not sample.
        prob: The mass of the equal-tailed intervals, 0.95 by default.
    """

    seed: int | None
    resolution: float | None
    draws: int | None
    chains: int | None
    cores: int | None
    sampler: SamplerChoice
    rename: Mapping[str, str] | None
    only: Sequence[str] | None
    exact_only: bool
    prob: float | None


class Options(SamplingOptions, total=False):
    """Options of every problem.

    Args:
        decimal: The file's decimal mark, if in doubt.
        trace: Judge these draws: ArviZ netCDF, or CSV. Repeat it for more chains.
        reference_out: Write 4 x 1,000 draws of the exact posterior or the reference to this netCDF
            file.
    """

    decimal: str | None
    trace: Trace
    reference_out: FilePath | None


class CheckOptions(Options, total=False):
    """Options of the check of a model file.

    Args:
        method: The reference's: auto, grid, nested, latent, importance or annealed.
        max_error: The largest stated CDF error that the reference may have, 0.03 by default.
        timeout: The seconds that the reference may take; 100 by default, and more for a large
            model.
    """

    method: str
    max_error: float
    timeout: float | None


class RowOptions(Options, total=False):
    """Options of the problems whose rows can repeat.

    Args:
        frequency: The column that says how many identical rows a row stands for.
    """

    frequency: Column


class CountOptions(RowOptions, total=False):
    """Options of the problems with counts.

    Args:
        count: The column of counts.
        period: The column of years, dates or other periods.
        per: Tally dated rows by year, quarter, month, week or day.
        gaps: zero if a missing period had no events, or skip if it was not observed.
    """

    count: Column
    period: Column
    per: str | None
    gaps: str | None


def split_frequency(options: RowOptions) -> tuple[Column, Options]:
    """Return the `frequency` option, and the options that are left for the run.

    Args:
        options: A problem's keywords.
    """
    remaining = {name: value for name, value in options.items() if name != "frequency"}
    return options.get("frequency"), cast(Options, remaining)


def choose_data_or_list(data: Data, listed: Numbers, option: str) -> Data:
    """Return whichever was given.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        listed: Values on the command line.
        option: Their keyword.

    Raises:
        InputError: Both were.
    """
    if data is not None and listed is not None:
        raise InputError(f"give a file or {option}, not both")
    return data if listed is None else listed


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Options, checked and with their defaults filled in."""

    seed: int
    resolution: float
    draws: int | None = None
    chains: int | None = None
    cores: int | None = None
    sampler: SamplerChoice = "auto"
    trace: Trace = None
    reference_out: FilePath | None = None
    rename: Mapping[str, str] | None = None
    only: Sequence[str] | None = None
    exact_only: bool = False
    prob: float = 0.95

    @staticmethod
    def from_options(options: Options) -> "Settings":
        """Return validated settings, with a random seed if none is given.

        Args:
            options: A run's keywords.

        Raises:
            TypeError: A keyword is unknown.
        """
        if unknown := set(options) - set(Options.__annotations__):
            suggestions = {"json": "; use result.to_dict()", "out": "; use result.save(folder)"}
            raise TypeError(
                f"there is no option {min(unknown)!r}{suggestions.get(min(unknown), '')}"
            )
        given = {
            name: value
            for name, value in options.items()
            if value is not None and name != "decimal"
        }
        resolution = TRACE_RESOLUTION if "trace" in given else SAMPLING_RESOLUTION
        defaults = {"seed": secrets.randbelow(10**6), "resolution": resolution}
        return Settings(**defaults | given)  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        for name, lowest in ("seed", 0), ("draws", 1), ("chains", 1), ("cores", 1):
            value = getattr(self, name)
            is_whole = isinstance(value, Integral) and not isinstance(value, bool)
            is_valid = value is None or (is_whole and value >= lowest)
            require_argument(is_valid, name, f"a whole number from {lowest} up", value)
        require_probability(resolution=self.resolution, prob=self.prob)
        rename, only = self.rename or {}, self.only or ()
        is_valid = isinstance(rename, Mapping) and _are_strings([*rename, *rename.values()])
        require_argument(is_valid, "rename", "a dict from the trace's names to the model's", rename)
        require_argument(_are_strings(only), "only", "a list of names", only)
        is_path = isinstance(self.reference_out, str | PathLike | None)
        require_argument(is_path, "reference_out", "the path of a file", self.reference_out)
        require_argument(self.exact_only in (0, 1), "exact_only", "True or False", self.exact_only)
        if (self.draws or 10_000) * (self.chains or 4) > MAX_DRAWS:
            raise InputError(f"the limit is {MAX_DRAWS:,} draws over all chains")
        if not (callable(self.sampler) or str(self.sampler) in SAMPLERS):
            raise InputError(f"unknown sampler {self.sampler!r}; choose from {', '.join(SAMPLERS)}")
        if self.trace is not None and (self.exact_only or self.draws or self.chains):
            raise InputError(
                "a trace is judged as it is, so it cannot go with draws, chains or exact-only"
            )


@dataclass(frozen=True)
class ReferenceSettings:
    """What a user asks of a reference.

    Attributes:
        method: One of REFERENCE_METHODS.
        max_error: The largest stated CDF error that is accepted.
        timeout: In seconds; None for a default that grows with the model.
        seed: Of the randomised points.
    """

    method: str = "auto"
    max_error: float = DEFAULT_MAX_ERROR
    timeout: float | None = None
    seed: int = REFERENCE_SEED

    def __post_init__(self) -> None:
        is_known = isinstance(self.method, str) and self.method in REFERENCE_METHODS
        require_argument(is_known, "method", f"one of {', '.join(REFERENCE_METHODS)}", self.method)
        require_probability(max_error=self.max_error)
        is_positive = self.timeout is None or (is_number(self.timeout) and self.timeout > 0)
        require_argument(is_positive, "timeout", "a number of seconds above 0", self.timeout)
        Settings(seed=self.seed, resolution=TRACE_RESOLUTION)


def _are_strings(values: object) -> bool:
    return isinstance(values, Iterable) and all(isinstance(value, str) for value in values)
