"""Choose the least annealing under which the importance weights vary little.

Method: pilot runs, which never enter an estimate. The variance of a log weight falls in proportion
to the number of temperatures, and is least where each step adds the same (Gelman and Meng 1998).
"""

from collections.abc import Callable, Sequence

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.common.progress import update_step
from exactbayes.integration.importance.annealing import AnnealedParticles, AnnealingSchedule

type PilotRunner = Callable[[AnnealingSchedule], Sequence[AnnealedParticles]]
"""Anneals batches of shape (particles, rows). The particles of a row share one target."""

MAX_PLAIN_VARIANCE = 0.8  # of a log weight, up to which no particle moves
MAX_ANNEALED_VARIANCE = 0.6
MAX_TEMPERATURE_COUNT = 400
MAX_GROWTH = 8  # of that count, from one pilot to the next
COUNT_MARGIN = 1.2
TAIL_FRACTION = 0.3  # of the temperatures, which are spaced evenly in log(1 + TAIL_OFFSET - beta)
TAIL_OFFSET = 0.01
MIN_ACCEPTANCE_RATE = 0.8  # near the largest ESS for each gradient
MAX_DIVERGENCE_RATE = 0.001  # moves diverge at the edge of a region that they cannot enter
LEAPFROG_COUNTS = 2, 3, 4, 6, 8, 12, 16, 24
MAX_LOG_WEIGHT_DEVIATION = 1e3  # stands for a weight of 0


def choose_schedule(
    run_pilot: PilotRunner,
    min_temperature_count: int = 1,
    final_divergence_rate: float = MAX_DIVERGENCE_RATE,
) -> AnnealingSchedule:
    """Return the temperatures and the number of leapfrog steps.

    Args:
        run_pilot: Of the target.
        min_temperature_count: Above 1 where only moves can reach the tails.
        final_divergence_rate: Accepted with the smallest steps, if the caller counts it as error.

    Raises:
        IntegrationError: MAX_TEMPERATURE_COUNT temperatures would not be enough, or moves diverge.
    """
    schedule, leapfrog_counts = AnnealingSchedule(), list(LEAPFROG_COUNTS)
    while True:
        count, powers = schedule.temperature_count, schedule.inverse_temperatures
        update_step(f"annealing a pilot through {count} temperatures")
        runs = run_pilot(schedule)
        rate = np.mean([run.acceptance_rate for run in runs])
        if rate < MIN_ACCEPTANCE_RATE and len(leapfrog_counts) > 1:
            del leapfrog_counts[: 2 if rate < 0.4 and len(leapfrog_counts) > 2 else 1]
            schedule = AnnealingSchedule(powers, leapfrog_counts[0])
            continue
        variance = estimate_log_weight_variance(np.hstack([run.log_weights for run in runs]))
        limit = MAX_ANNEALED_VARIANCE if count > 1 else MAX_PLAIN_VARIANCE
        if variance <= limit and count >= min_temperature_count:
            rate = np.mean([run.divergence_rate for run in runs])
            if rate <= (MAX_DIVERGENCE_RATE if len(leapfrog_counts) > 1 else final_divergence_rate):
                return schedule
            if len(leapfrog_counts) == 1:
                details = f"{rate:.1%} of the annealing's moves diverge, as they do in a funnel"
                raise IntegrationError(FailureCause.ASSUMPTION_VIOLATED, details)
            del leapfrog_counts[0]
            schedule = AnnealingSchedule(powers, leapfrog_counts[0])
            continue
        required = COUNT_MARGIN * count * variance / MAX_ANNEALED_VARIANCE + 1
        if count >= MAX_TEMPERATURE_COUNT or (
            count > MAX_GROWTH and required > 5 * MAX_TEMPERATURE_COUNT
        ):
            details = (
                f"the posterior is far from Gaussian: its log weights have a variance of "
                f"{variance:.2g} after annealing through {count} temperatures"
            )
            raise IntegrationError(FailureCause.NOT_CONVERGED, details)
        log_ratios = np.concatenate([run.log_ratios for run in runs], axis=2)
        count = int(np.clip(required, min_temperature_count, MAX_GROWTH * count))
        powers = _space_temperatures(powers, log_ratios, min(count, MAX_TEMPERATURE_COUNT))
        schedule = AnnealingSchedule(powers, leapfrog_counts[0])


def _space_temperatures(
    powers: tuple[float, ...], log_ratios: Array, count: int
) -> tuple[float, ...]:
    """Return `count` inverse temperatures at equal thermodynamic lengths."""
    edges, sds = np.append(0, powers), np.sqrt([*map(estimate_log_weight_variance, log_ratios)])
    # The sd falls quickly within a step that is too long, so such a step counts for less.
    lengths = np.append(0, np.arcsinh(np.diff(edges) * (sds + 1e-9)).cumsum())
    grid = np.union1d(edges, 1 - np.geomspace(1e-5, 1, 200))
    lengths = np.interp(grid, edges, lengths / lengths[-1])
    # A tail that is heavier than a normal one opens only near 1, and too seldom to show in an sd.
    tail_lengths = np.log1p(-grid / (1 + TAIL_OFFSET)) / np.log1p(-1 / (1 + TAIL_OFFSET))
    lengths += TAIL_FRACTION * (tail_lengths - lengths)
    return (*np.interp(np.arange(1, count) / count, lengths, grid).tolist(), 1.0)


def estimate_log_weight_variance(log_weights: Array) -> float:
    """Return the variance within the rows. A few very low weights count as moderately low ones.

    Args:
        log_weights: Shape (particles, rows).
    """
    centred = np.nan_to_num(log_weights - np.median(log_weights, axis=0), nan=-np.inf)
    limit = 2 * np.quantile(np.minimum(np.abs(centred), MAX_LOG_WEIGHT_DEVIATION), 0.9) + 1
    return float(centred.clip(-limit, limit).var(axis=0, ddof=1).mean())
