# %%
"""Where is the paintball shooter? (Downey, *Think Bayes*.) Figures go to figures/paintball."""

import arviz as az
import numpy as np
import pymc as pm

import exactbayes

# %% The model, and the usual way to fit it.
hits, marks = [15, 16, 18, 21], np.arange(31)


def strafing_speed(x, alpha, beta):
    return beta / np.cos(np.arctan((x - alpha) / beta)) ** 2


with pm.Model() as model:
    alpha, beta = pm.Uniform("alpha", 0, 30), pm.Uniform("beta", 1, 50)
    dwell = 1 / strafing_speed(marks, alpha, beta)
    pm.Categorical("hits", dwell / dwell.sum(), observed=hits)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior on the book's grid of whole feet.
# Multiply the hits' chances, and normalise.
alphas, betas = np.meshgrid(marks, np.arange(1, 51), indexing="ij")
dwells = 1 / strafing_speed(marks[:, None, None], alphas, betas)
posterior = (dwells / dwells.sum(axis=0))[hits].prod(axis=0)
print(f"On the grid, the mean of beta is {np.average(betas, weights=posterior):.6f}")

# %% Hold the draws against the exact posterior.
result = exactbayes.paintball(hits, trace=trace)
print(result)

# %% The hazard. Without normalising over the wall, shots that miss count against standing back.
print(
    f"Unnormalised, the mean of beta is {np.average(betas, weights=dwells[hits].prod(axis=0)):.2f}"
)
with pm.Model():
    alpha, beta = pm.Uniform("alpha", 0, 30), pm.Uniform("beta", 1, 50)
    pm.Potential("hits", -np.log(strafing_speed(np.array(hits), alpha, beta)))
    unnormalised = pm.sample(chains=4, random_seed=1)
caught = exactbayes.paintball(hits, trace=unnormalised)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% Three variants, each with its own posterior. The figures below are of the book's.
result = exactbayes.paintball(hits, integer=True, seed=1)
variants = {
    "The book's grid": result,
    "A continuous shooter": exactbayes.paintball(hits, exact_only=True),
    "Measured hits": exactbayes.paintball([15.5, 16.2, 18, 21.75], exact_only=True),
}
for title, variant in variants.items():
    figures = (
        f"{name} {m.mean:.6f} (sd {m.sd:.6f})" for name, m in variant.exact.marginals.items()
    )
    print(f"{title}: {', '.join(figures)}, log evidence {variant.exact.log_evidence:.6f}")

grid = result.exact
print("50% intervals:", {name: grid.credible_interval(name, 0.5) for name in ("alpha", "beta")})
print("Mode:", grid.mode)
for prob in 0.25, 0.5, 0.75:
    print(f"The {prob:.0%} region holds {grid.highest_density_region(prob).sum():d} cells")
for distance in 10, 20, 40:
    spread = grid.conditional("alpha", beta=distance).sd
    chance = result.problem.room.hit_chance(10, alpha=10, beta=distance)
    print(
        f"beta = {distance}: sd of alpha {spread:.6f}; from alpha = 10, P(hit at 10) = {chance:.6f}"
    )

# %% The prior matters: four hits cannot rule out a shooter who is far away.
for depth in 50, 100, 200:
    deeper = exactbayes.paintball(integer=True, depth=depth, exact_only=True)
    print(
        f"In a room {depth} ft deep, the mean of beta is {deeper.exact.marginal('beta').mean:.1f}"
    )

# %% The figures.
result.save_figures("figures/paintball")
result.plot("regions")
