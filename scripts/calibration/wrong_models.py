"""Worked examples whose PyMC model has a mistake, while the exact posterior is still right."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pymc as pm

import exactbayes
from exactbayes.problems.accidents import problem as accidents
from exactbayes.problems.accidents.model import build_model
from exactbayes.problems.paintball import problem as paintball


@dataclass(frozen=True)
class WrongAccidents(accidents.Accidents):
    events: tuple = (4, 3, 1, 2, 1, 5)
    shape: float = 1.6
    rate: float = 1.0

    def model(self, pointwise=False):
        periods = list(range(len(self.events)))
        return build_model(
            periods, np.array(self.events), np.ones(len(periods)), self.shape, self.rate
        )


@dataclass(frozen=True)
class WrongPaintball(paintball.Paintball):
    positions: tuple = (15, 16, 18, 21)
    last_mark: int = 30
    power: int = 2
    normalised: bool = True

    def model(self, pointwise=False):
        with pm.Model() as model:
            alpha, beta = pm.Uniform("alpha", 0, 30), pm.Uniform("beta", 1, 50)

            def dwell(x):
                return (
                    pm.math.cos(pm.math.arctan((np.array(x) - alpha) / beta)) ** self.power / beta
                )

            total = dwell(range(self.last_mark + 1)).sum() if self.normalised else 1
            pm.Potential("hits", pm.math.log(dwell(self.positions) / total).sum())
        return model


def run_wrong_accidents(seed, prior=accidents.EXAMPLE_PRIOR, **mistake):
    return exactbayes.run(WrongAccidents(accidents.EXAMPLE, prior, **mistake), seed=seed)


def run_wrong_paintball(seed, **mistake):
    return exactbayes.run(WrongPaintball(paintball.EXAMPLE, paintball.Room(), **mistake), seed=seed)


WRONG_MODELS = {
    "one count off by one": partial(run_wrong_accidents, events=(4, 3, 1, 2, 1, 4)),
    "a year dropped": partial(run_wrong_accidents, events=(4, 3, 1, 1, 5)),
    "prior shape 2.0": partial(run_wrong_accidents, shape=2.0),
    # The example's rate of 1 is also its scale, so this mistake needs another prior to show.
    "scale for rate": partial(run_wrong_accidents, prior=accidents.Gamma(1.6, 1.25), rate=1 / 1.25),
    "no normalisation over the wall": partial(run_wrong_paintball, normalised=False),
    "cos for cos^2": partial(run_wrong_paintball, power=1),
    "a wall of 0..29": partial(run_wrong_paintball, last_mark=29),
    "one hit moved by 1": partial(run_wrong_paintball, positions=(15, 16, 18, 22)),
}
