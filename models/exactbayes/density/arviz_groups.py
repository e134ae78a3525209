"""The groups that ArviZ needs beside the posterior, for `az.loo` and predictive checks."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.logprob.basic import conditional_logp
from pytensor.graph import vectorize_graph
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.random.op import RandomVariable

from exactbayes.common.arrays import Array, Columns
from exactbayes.compiler.functions import NUMPY
from exactbayes.density.target import Target

MAX_GROUP_ELEMENTS = 2_500_000  # draws times observations, in one group
MAX_OBSERVATIONS = 5_000
PRIOR_DRAWS = 500
UNBATCHED_DRAW_COUNT = 100  # for each chain, where a distribution cannot draw in batches
GROUPS = "prior", "posterior_predictive", "log_likelihood"


def add_arviz_groups(
    trace: xr.DataTree, draws: Columns, target: Target, pointwise: bool, seed: int
) -> xr.DataTree:
    """Return the trace with its other groups; its `note` says what was thinned or left out.

    Args:
        trace: With a `posterior` group.
        draws: By parameter, each of shape (chains, draws).
        target: The model with its data.
        pointwise: Whether the target has every observation.
        seed: Of the random generator.
    """
    # The groups must describe the same observations, so either all are the trace's or none is.
    full = trace.copy()
    if not {"observed_data", *GROUPS} <= set(trace.children):
        groups = {}
        # A Potential may be part of the prior, and forward draws would ignore it.
        if not (pointwise and target.model.potentials) and (
            prior := draw_prior(target, PRIOR_DRAWS, seed)
        ):
            groups["prior"] = target.build_dataset({name: x[None] for name, x in prior.items()})
        if pointwise and target.model.observed_RVs:
            with target.use_target_data():
                groups |= _build_observation_groups(target, trace, draws, seed)
        full = full.drop_nodes(["observed_data", "constant_data", *GROUPS], errors="ignore")
        full = full.assign({name: xr.DataTree(x) for name, x in groups.items()})

    sizes = {name: group.sizes.get("draw") for name, group in full.children.items()}
    notes = [
        f"{name} is thinned to {sizes[name]:,} draws for each chain."
        for name in GROUPS[1:]
        if sizes.get(name, sizes["posterior"]) != sizes["posterior"]
    ]
    if absent := ", ".join(name for name in GROUPS if name not in sizes):
        too_many = f"there are over {MAX_OBSERVATIONS:,} observations"
        notes.append(
            f"Left out: {absent}, as {'this model or trace has none' if pointwise else too_many}."
        )
    full.attrs = full.attrs | {"note": " ".join(notes)}
    return full


def draw_prior(target: Target, draws: int, seed: int) -> dict[str, Array]:
    """Return a batch of each free variable; nothing if one cannot be drawn.

    Args:
        target: The model with its data.
        draws: Their number.
        seed: Of the random generator.
    """
    with _suppress_draw_errors(), target.use_target_data() as model, np.errstate(all="ignore"):
        values = pm.draw(model.free_RVs, draws, random_seed=seed, mode=NUMPY)
        return {rv.name: x for rv, x in zip(model.free_RVs, values, strict=True)}
    return {}


@contextmanager
def _suppress_draw_errors() -> Iterator[None]:
    """Not a flat or a vast prior, nor a CustomDist whose `random` is absent or takes no batches."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with (
            suppress(ArithmeticError, TypeError, ValueError, IndexError, RuntimeError),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        logger.setLevel(level)


def _build_observation_groups(
    target: Target, trace: xr.DataTree, columns: Columns, seed: int
) -> dict[str, xr.Dataset]:
    model, posterior = target.model, trace["posterior"].to_dataset()
    data = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    observed = {rv.name: np.asarray(pm.draw(value, mode=NUMPY)) for rv, value in data.items()}
    one_draw = target.build_dataset({name: x[None, None] for name, x in observed.items()})
    groups = {"observed_data": one_draw.isel(chain=0, draw=0, drop=True)}
    if not all(name in columns and np.isfinite(columns[name]).all() for name in target.scalars):
        return groups

    cells = (
        posterior.sizes["chain"] * posterior.sizes["draw"] * sum(map(np.size, observed.values()))
    )
    stride = math.ceil(cells / MAX_GROUP_ELEMENTS)
    coords = {"chain": posterior["chain"].values, "draw": posterior["draw"].values[::stride]}
    batches = target.stack_columns(
        {name: columns[name][:, ::stride].ravel() for name in target.scalars}
    )
    given = {model[name]: pt.as_tensor(batch) for name, batch in batches.items()}
    chains, draws = map(len, coords.values())

    def build_group(values: dict[str, Array]) -> xr.Dataset:
        by_chain = {name: x.reshape(chains, draws, *x.shape[1:]) for name, x in values.items()}
        return target.build_dataset(by_chain).assign_coords(coords)

    def evaluate_group(outputs: list[Tensor]) -> xr.Dataset:
        with np.errstate(all="ignore"):
            return build_group(
                dict(zip(observed, pm.draw(outputs, random_seed=seed, mode=NUMPY), strict=True))
            )

    with _suppress_draw_errors():
        values = {rv: rv.type() for rv in model.basic_RVs}
        by_value = conditional_logp(values)
        terms = [by_value[values[rv]] for rv in data]
        known = {values[rv]: pt.as_tensor(x).astype(rv.dtype) for rv, x in (given | data).items()}
        batched = zip(vectorize_graph(terms, known), terms, strict=True)
        groups["log_likelihood"] = evaluate_group(
            [b if b.ndim > t.ndim else pt.repeat(b[None], chains * draws, 0) for b, t in batched]
        )
    with _suppress_draw_errors():
        if len(data) == 1 and isinstance((rv := model.observed_RVs[0]).owner.op, RandomVariable):
            replicas = evaluate_group(
                [_vectorise_variable(rv, given, (chains * draws, *observed[rv.name].shape))]
            )
        else:
            subset = build_group(batches).isel(
                draw=slice(None, None, math.ceil(draws / UNBATCHED_DRAW_COUNT))
            )
            drawn = pm.sample_posterior_predictive(
                subset,
                model,
                random_seed=seed,
                progressbar=False,
                return_inferencedata=False,
                compile_kwargs={"mode": NUMPY},
            )
            replicas = target.build_dataset(drawn).assign_coords(
                chain=subset["chain"], draw=subset["draw"]
            )
        groups["posterior_predictive"] = replicas
    return groups


def _vectorise_variable(rv: Tensor, given: dict[Tensor, Tensor], shape: tuple[int, ...]) -> Tensor:
    """PyTensor cannot add a batch to a variable whose size is that of a named dimension."""
    rng, _, *parameters = rv.owner.inputs
    size = shape[: len(shape) - rv.owner.op.ndim_supp]
    return rv.owner.op.make_node(rng, size, *vectorize_graph(parameters, given)).default_output()
