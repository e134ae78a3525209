"""What the problems with Poisson counts share."""

from typing import cast

from exactbayes.common.errors import InputError, require_no_columns, require_positive
from exactbayes.common.formatting import format_estimate, format_number, format_option
from exactbayes.common.options import Column, Columns, CountOptions, Data, Options
from exactbayes.exact.distributions import Gamma
from exactbayes.exact.forecast import Forecast
from exactbayes.exact.marginals import Marginal
from exactbayes.families.checks import PRIOR_CONFLICT_MESSAGE, SIGNIFICANCE_LEVEL, format_marginal
from exactbayes.inputs.counts import Counts
from exactbayes.report.story import FitCheck


def load_counts(
    data: Data,
    exposure: Columns,
    example: Counts,
    options: CountOptions,
    site: Column = None,
    by_site: bool = False,
    in_time: bool = False,
) -> tuple[Counts, Options]:
    """Return the user's counts or else the example, and the options that are left for the run.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        exposure: Columns, which multiply.
        example: The worked one.
        options: The problem's keywords.
        site: The column of sites.
        by_site: Whether rows belong to sites.
        in_time: Whether their order in time is needed.
    """
    count_option_names = CountOptions.__annotations__.keys() - Options.__annotations__.keys()
    reading = {name: value for name, value in options.items() if name in count_option_names}
    run_options = cast(
        Options, {name: value for name, value in options.items() if name not in count_option_names}
    )
    if data is None:
        require_no_columns(exposure, site, *reading.values())
        return example, run_options
    from exactbayes.inputs.count_table import read_counts

    roles = {
        "decimal": options.get("decimal"),
        "site": site,
        "by_site": by_site,
        "in_time": in_time,
    }
    return read_counts(data, exposure, **reading | roles), run_options  # type: ignore[arg-type]


def parse_gamma_prior(shape: float | None, rate: float | None) -> Gamma | None:
    """Return the prior; None if neither number is given.

    Args:
        shape: Positive.
        rate: Positive, and not the scale.

    Raises:
        InputError: Only one is given, or one is out of range.
    """
    if (shape is None) != (rate is None):
        raise InputError(
            f"a prior needs both its shape and its rate ({format_option('prior_shape')}, "
            f"{format_option('prior_rate')})"
        )
    require_positive(prior_shape=shape, prior_rate=rate)
    if shape is None or rate is None:
        return None
    if not (1e-6 <= shape <= 1e12 and 1e-100 <= rate <= 1e100):
        raise InputError(
            "the limits of a prior are a shape of 1e-6 to 1e12 and a rate of 1e-100 to 1e100"
        )
    return Gamma(float(shape), float(rate))


def build_weak_prior(counts: Counts, shape: float = 0.5, events: float = 0.01) -> Gamma:
    """Return by default Jeffreys' prior, made proper by the exposure of 0.01 events.

    Args:
        counts: Rows of events and exposures.
        shape: Of the Gamma.
        events: The expected events in the prior's exposure.

    Raises:
        InputError: The counts have no exposure.
    """
    if counts.total_exposure == 0:
        raise InputError("the total exposure is 0, so the data say nothing about the rate")
    return Gamma(shape, events / counts.pooled_rate)


def check_prior_conflict(prior: Gamma, counts: Counts) -> FitCheck:
    """Return whether the prior predicted the total count.

    Args:
        prior: On the rate.
        counts: Rows of events and exposures.
    """
    events, expected = counts.total_events, Forecast.from_rate(prior, counts.total_exposure)
    tail = min(expected.at_least(events), 1 - expected.at_least(events + 1))
    lower, upper = map(format_number, expected.interval(1 - SIGNIFICANCE_LEVEL))
    finding = (
        f"The prior expects {lower} to {upper} events (99% interval), and there are "
        f"{format_number(events)}."
    )
    advice = "Check its unit, and that it gives a rate, not a scale."
    return FitCheck.from_test(
        "prior conflict",
        tail >= SIGNIFICANCE_LEVEL / 2,
        finding,
        f"{PRIOR_CONFLICT_MESSAGE} {advice}",
    )


def format_rate_and_forecast(
    rate: Marginal, forecast: Forecast, unit: str, horizon: float, prob: float
) -> str:
    """Return the two sentences of a rate's answer.

    Args:
        rate: The posterior of one parameter.
        forecast: Of the next count.
        unit: Of exposure, such as "year".
        horizon: The exposure to forecast.
        prob: The mass of the equal-tailed interval.
    """
    ahead = unit if horizon == 1 else f"exposure of {horizon:,.6g}"
    expected = format_estimate(forecast.mean, forecast.interval(prob), prob, " events")
    return (
        f"The rate is {format_marginal(rate, prob, f' per {unit}')}. In the next {ahead}, expect "
        f"{expected}."
    )
