"""Measure the verdict's false alarms and power, and the coverage of the answers.

Prints the tables of docs/calibration.md. `--share 0.1` runs a smaller version, and 5 a larger.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import pandas as pd
from scipy import stats

from calibration.assumptions import ASSUMPTIONS, MISSED_MODES
from calibration.baselines import BASELINES
from calibration.correct import EXAMPLES, RANDOM
from calibration.counts import COUNTS
from calibration.evidence import EVIDENCE
from calibration.headlines import CASES as HEADLINES
from calibration.latent import ANNEALED, LATENT, LATENT_FAULTS, LONG_SERIES
from calibration.own_samplers import SAMPLERS
from calibration.references import FAULTS, REFERENCES
from calibration.score import NARROW_BLOCKS, RIGHT_DRAWS
from calibration.stages import STAGE_ABLATIONS
from calibration.wrong_draws import WRONG_DRAWS
from calibration.wrong_models import WRONG_MODELS
from exactbayes import InputError

# Each suite's cases, and how many runs each case gets.
SUITES = {
    "references": (REFERENCES, 50),
    "annealed": (ANNEALED, 8),
    "assumptions": (ASSUMPTIONS, 20),
    "modes": (MISSED_MODES, 20),
    "stages": (STAGE_ABLATIONS, 21),
    "evidence": (EVIDENCE, 30),
    "faults": (FAULTS, 10),
    "latent": (LATENT, 40),
    "series": (LONG_SERIES, 2),
    "latent-faults": (LATENT_FAULTS, 20),
    "score": (RIGHT_DRAWS, 250),
    "score-faults": (NARROW_BLOCKS, 20),
    "examples": (EXAMPLES, 40),
    "random": (RANDOM, 20),
    "models": (WRONG_MODELS, 2),
    "draws": (WRONG_DRAWS, 20),
    "samplers": (SAMPLERS, 20),
    "counts": (COUNTS, 400),
    "headlines": (HEADLINES, 100),
}
FIRST_SEED = 5_000_000  # thresholds are chosen on seeds below this


def run_trial(suite, case, seed):
    """What held in one run. An error is compared with its bound only where it is known."""
    try:
        outcome = SUITES[suite][0][case](seed=seed)
    except InputError as error:
        print(f"{suite}, {case}, seed {seed}: refused, {error}", file=sys.stderr)
        return {"disagree": False, "agree": False}
    if isinstance(outcome, dict):
        return outcome
    if suite == "counts":
        return {"share": outcome}
    result, error = outcome if isinstance(outcome, tuple) else (outcome, None)
    if suite in ("examples", "random", "references", "assumptions") and result.verdict != "agree":
        print(f"{suite}, {case}, seed {seed}:", *result.comparison.reasons[:2], file=sys.stderr)
    flags = {"disagree": result.verdict == "disagree", "agree": result.verdict == "agree"}
    if error is not None and error > 0:
        stated = result.comparison.cdf_error_bound if suite == "draws" else result.exact.cdf_error
        flags["error covered"] = error <= stated
    if suite in ("examples", "draws") and len(result.draws) <= 12:
        flags |= {name: baseline(result) for name, baseline in BASELINES.items()}
    return flags


def format_rate(flags):
    flags = flags.dropna().astype(bool)
    if flags.name not in ("disagree", "agree", "share"):
        return f"{flags.mean():.1%}"
    lower, upper = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci()
    return f"{flags.mean():.1%} ({100 * lower:.1f} to {100 * upper:.1f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", choices=list(SUITES), help="all by default")
    parser.add_argument(
        "--case", nargs="+", default=[""], help="only the cases whose name holds one of these"
    )
    parser.add_argument("--share", type=float, default=1.0, help="of the full number of runs")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        for suite in options.suites or SUITES:
            (cases, runs), rows = SUITES[suite], {}
            seeds = range(
                options.first_seed, options.first_seed + max(1, round(options.share * runs))
            )
            for case in (case for case in cases if any(word in case for word in options.case)):
                flags = pd.DataFrame(pool.map(partial(run_trial, suite, case), seeds))
                rows[case] = {
                    "runs": f"{len(seeds):,}",
                    **{name: format_rate(x) for name, x in flags.items()},
                }
                print(case, *rows[case].values(), file=sys.stderr)
            table = pd.DataFrame(rows).T.fillna("")
            print(f"\n| {' | '.join([suite, *table])} |\n{'|---' * (table.shape[1] + 1)}|")
            print(*(f"| {' | '.join(row)} |" for row in table.itertuples()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
