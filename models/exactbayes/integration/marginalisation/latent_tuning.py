"""Set up the proposal of a latent field: its coordinates, its tilt and its annealing schedule.

All of it is chosen on pilot draws, which never enter an estimate.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from exactbayes.common.arrays import Array, map_in_threads
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.common.progress import update_step
from exactbayes.integration.importance.annealing import AnnealedParticles, AnnealingSchedule
from exactbayes.integration.importance.annealing_schedule import (
    choose_schedule,
    estimate_log_weight_variance,
)
from exactbayes.integration.marginalisation.latent_field import (
    PARTICLE_COUNT,
    LatentField,
    Partition,
)
from exactbayes.numerics.modes import Mode
from exactbayes.numerics.sparsity import (
    MAX_ENTRIES,
    analyse_pattern,
    find_hessian_pattern,
    probe_columns,
)

MIN_WALK_LENGTH = 20  # a shorter one is as quick in its dense form
MAX_WALK_NEIGHBOUR_FRACTION = 0.3  # of those that it had as increments
PROBE_OFFSET_SD = 0.05  # moves the probe off special values, at which entries vanish
INITIAL_DIFFERENCE_STEP = 2.0**-17
DIFFERENCE_STEP = 1e-3  # in conditional sds
TILT_PAIR_COUNT = 96  # of antithetic draws, in each round
MAX_TILT_ROUNDS = 6
MIN_TILT_GAIN = 0.9  # the ratio of the variances at which another round is worthwhile
NEGLIGIBLE_VARIANCE = 0.02  # of the log weights
PILOT_POINT_COUNT = 24  # values of the hyperparameters
MIN_HEAVY_TAIL_TEMPERATURE_COUNT = 4
DRAWS_PER_ANNEALED_PARTICLE = 4


def build_latent_field(
    partition: Partition, blocks: Sequence[Array], hypers: Array, point: Array
) -> LatentField:
    """Find the structure of a field, and its mode at typical hyperparameters.

    Args:
        partition: With the field in the model's order.
        blocks: The indices in the field of each variable, in the variable's shape.
        hypers: Typical values, shape (h,).
        point: A point of the model at which to start, shape (size,).

    Returns:
        The proposal, not yet tilted.

    Raises:
        IntegrationError: The Hessian is too large, or Newton's method finds no mode.
    """
    update_step("finding the structure of the latent field")
    point = point + np.random.default_rng(0).normal(0, PROBE_OFFSET_SD, len(point))
    partition = _integrate_random_walks(partition, blocks, hypers, point)
    start = partition.extract_fields(point[None])[0]
    pattern = find_hessian_pattern(
        lambda x: partition.compute_gradients(hypers[None], x[:, None])[1][:, 0], start
    )
    if pattern is None:
        details = (
            f"the Hessian of the {len(start):,} latent values has over {MAX_ENTRIES:,} entries"
        )
        raise IntegrationError(FailureCause.TOO_LARGE, details)
    structure = analyse_pattern(pattern, [block.ravel() for block in blocks])
    field = LatentField(
        partition.reorder(structure.order),
        structure,
        difference_steps=np.full(len(start), INITIAL_DIFFERENCE_STEP),
        tilt=np.zeros(len(start)),
        centre=hypers,
        start=start[structure.order],
        whitening=np.eye(len(hypers)),
        sensitivities=np.zeros((len(hypers), len(start))),
        schedule=AnnealingSchedule(),
    )
    return move_centre(field, hypers)


def _integrate_random_walks(
    partition: Partition, blocks: Sequence[Array], hypers: Array, point: Array
) -> Partition:
    """A walk's increments have a dense Hessian, and their cumulative sums a sparse one."""
    size = len(partition.latent_indices)

    def count_neighbours(trial: Partition, index: int) -> int:
        start = trial.extract_fields(point[None])[0]
        return int(
            probe_columns(
                lambda x: trial.compute_gradients(hypers[None], x[:, None])[1][:, 0],
                start,
                np.array([index]),
            ).sum()
        )

    for block in blocks:
        for axis in (k for k, length in enumerate(block.shape) if length >= MIN_WALK_LENGTH):
            index, walks = (
                block[tuple(np.floor_divide(block.shape, 2))],
                np.moveaxis(block, axis, 0),
            )
            if (neighbour_count := count_neighbours(partition, index)) < len(walks) / 2:
                continue
            lags = sparse.coo_array(
                (np.ones(walks[1:].size), (walks[1:].ravel(), walks[:-1].ravel())), (size, size)
            )
            previous = (
                sparse.eye_array(size) if partition.differences is None else partition.differences
            )
            trial = replace(partition, differences=sparse.csr_array(previous - lags))
            if count_neighbours(trial, index) < MAX_WALK_NEIGHBOUR_FRACTION * neighbour_count:
                partition = trial
                break
    return partition


def move_centre(field: LatentField, hypers: Array) -> LatentField:
    """Return the field with its start and its difference steps set at these hyperparameters.

    Args:
        field: The proposal so far.
        hypers: Shape (h,).

    Raises:
        IntegrationError: Newton's method finds no mode there.
    """
    for _ in range(2):  # the first steps may suit another scale
        fit, is_converged = field.fit(hypers[None], field.start[None])
        factor = fit.factor
        precisions = np.append(
            factor.bands[0, :, 0] ** 2,
            (factor.couplings[0] ** 2).sum(axis=1) + factor.inverses[0].diagonal() ** -2.0,
        )
        steps = 2.0 ** np.round(np.log2(DIFFERENCE_STEP / np.sqrt(precisions)))
        field = replace(field, centre=hypers, start=fit.modes[0], difference_steps=steps)
    if not is_converged[0]:
        details = "Newton's method found no smooth mode of the latent field"
        raise IntegrationError(FailureCause.ASSUMPTION_VIOLATED, details)
    return field


def fit_tilt(field: LatentField) -> tuple[LatentField, float]:
    """Return the field with the tilt that makes the mean gradient 0, and its log weights' variance.

    Args:
        field: The proposal so far. The tilt is fitted at its centre.
    """
    scores = np.random.default_rng(0).standard_normal((TILT_PAIR_COUNT, 1, len(field.start)))
    best, best_variance, hypers = field, np.inf, field.centre[None]
    for _ in range(MAX_TILT_ROUNDS):
        fit, is_converged = field.fit(hypers, field.start[None])
        fields = fit.transform(np.vstack([scores, -scores]))
        values, gradients = field.partition.compute_gradients(hypers, fields)
        variance = estimate_log_weight_variance(
            values + np.tile(np.vecdot(scores, scores), (2, 1)) / 2
        )
        is_gain = variance < MIN_TILT_GAIN * best_variance
        if is_converged[0] and variance < best_variance:
            best, best_variance = replace(field, start=fit.modes[0]), variance
        if not is_gain or variance < NEGLIGIBLE_VARIANCE:
            break
        # At the tilted mode the gradient is minus the tilt.
        field = replace(field, start=fit.modes[0], tilt=field.tilt + gradients.mean(axis=(0, 1)))
    return best, best_variance


def fit_sensitivities(field: LatentField, mode: Mode) -> LatentField:
    """Return the field with a linear prediction of its mode, which saves Newton steps.

    Args:
        field: The proposal, centred near the mode.
        mode: Of the hyperparameters.
    """
    field, axes = move_centre(field, mode.position), mode.covariance_factor.T
    hypers = mode.position + np.vstack([axes, -axes])
    fit, is_converged = field.fit(hypers, np.tile(field.start, (len(hypers), 1)))
    forward, backward = np.split(np.where(is_converged[:, None], fit.modes, field.start), 2)
    return replace(
        field,
        whitening=np.linalg.inv(mode.covariance_factor),
        sensitivities=(forward - backward) / 2,
    )


def fit_schedule(field: LatentField, mode: Mode, has_heavy_tails: bool) -> LatentField:
    """Return the field with the least annealing under which its weights vary little.

    Args:
        field: The proposal.
        mode: Of the hyperparameters, around which the pilot draws lie.
        has_heavy_tails: Whether some coordinates need moves to reach their tails.

    Raises:
        IntegrationError: No affordable annealing is enough.
    """
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(PILOT_POINT_COUNT, len(mode.position)))
    chunks = field.split_into_chunks(mode.position + scores @ mode.covariance_factor.T)

    def run_pilot(schedule: AnnealingSchedule) -> list[AnnealedParticles]:
        trial = replace(field, schedule=schedule)
        seeded = list(zip(chunks, rng.spawn(len(chunks)), strict=True))
        return map_in_threads(lambda pair: trial.anneal(*pair)[1], seeded)

    schedule = choose_schedule(
        run_pilot, MIN_HEAVY_TAIL_TEMPERATURE_COUNT if has_heavy_tails else 1
    )
    # Where annealing costs more than a Hessian, few particles give several draws each.
    is_costly = PARTICLE_COUNT * schedule.gradient_count > field.structure.colour_count
    if schedule.move_count and is_costly:
        schedule = replace(schedule, draw_count=DRAWS_PER_ANNEALED_PARTICLE)
    return replace(field, schedule=schedule)
