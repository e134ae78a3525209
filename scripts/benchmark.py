"""Time whole processes, interleaved, against the plain PyMC script and NumPyro.

Prints the tables of docs/performance.md. It needs a Unix, for the peak memory.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from exactbayes.common.catalogue import PROBLEMS

HERE = Path(__file__).resolve().parent
PROGRAMS = {
    "exactbayes": [str(Path(sys.executable).with_name("exactbayes"))],
    "python": [sys.executable],
    "script": [sys.executable, "{here}/{0}.py"],
    "plain": [sys.executable, "{here}/benchmarks/plain.py"],
    "numpyro": [sys.executable, "{here}/benchmarks/plain_numpyro.py"],
}

# Each command, and the one that it is measured against. A leading "cold" empties the compilers'
# caches, and "cached" turns on that of JAX.
PLAIN = "plain accidents"
PAIRS = {
    **{f"exactbayes {p}": f"plain {p}" for p in PROBLEMS},
    "cold exactbayes accidents": "cold plain accidents",
    "cold exactbayes paintball": "cold plain paintball",
    "exactbayes paintball --integer": "plain integer 40000",  # still less ESS than ours
    "python -c 'import exactbayes; print(exactbayes.accidents())'": PLAIN,
    "python -c 'import exactbayes; print(exactbayes.paintball())'": "plain paintball",
    "script accidents": PLAIN,
    "script paintball": "plain paintball",
    "exactbayes accidents counts.csv": "exactbayes accidents",
    "exactbayes paintball hits.csv": "exactbayes paintball",
    "exactbayes lighthouse flashes.csv": "exactbayes lighthouse",
    "exactbayes regression table.csv": "exactbayes regression",
    "exactbayes proportions trials.csv": "exactbayes proportions",
    "exactbayes measurements values.csv": "exactbayes measurements",
    "exactbayes trend log.csv --per month": "exactbayes trend",
    "exactbayes changepoint days.csv": "exactbayes changepoint",
    "exactbayes sites sites10000.csv --table ranked.csv": "plain many_sites sites10000.csv",
    "exactbayes sites sites1000000.csv --table ranked.csv": "exactbayes sites",
    "exactbayes accidents --out accidents": "exactbayes accidents",
    "exactbayes paintball --out paintball": "exactbayes paintball",
    "exactbayes paintball --trace draws.csv": "plain paintball",
    "exactbayes paintball --trace cmdstan-*.csv": "plain paintball",
    "exactbayes check model.py": PLAIN,
    "exactbayes bench nutpie --problem accidents --problem paintball": PLAIN,
    "exactbayes all": PLAIN,
    "cold exactbayes all": PLAIN,
    "exactbayes all --out gallery": "exactbayes all",
    "exactbayes accidents --exact-only": PLAIN,
    "exactbayes paintball --exact-only": "plain paintball",
    "exactbayes accidents counts.csv --exact-only": PLAIN,
    "exactbayes --help": PLAIN,
    "exactbayes list": PLAIN,
    **{
        f"{cache}numpyro {p}": f"exactbayes {p}"
        for p in ("accidents", "paintball")
        for cache in ("", "cached ")
        if find_spec("numpyro")
    },
}
IN_PROCESS_PAIRS = {
    "accidents again": "plain accidents again",
    "paintball again": "plain paintball again",
    "judging 4 x 10,000 draws": "az.summary of them",
    "judging 1,000 parameters": "az.summary of those",
}


def measure(command, directory):
    """Seconds and peak megabytes."""
    words, environment = shlex.split(command), dict(os.environ)
    if words[0] == "cold":
        cache = mkdtemp(dir=directory)
        environment |= {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
    if words[0] == "cached":
        environment |= {
            "JAX_COMPILATION_CACHE_DIR": f"{directory}/jax",
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
    program, *arguments = words[words[0] not in PROGRAMS :]
    line = [word.format(*arguments, here=HERE) for word in PROGRAMS[program]] + arguments
    start = time.perf_counter()
    process = subprocess.Popen(
        line, cwd=directory, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        print(f"Status {os.waitstatus_to_exitcode(status)} from {command}", file=sys.stderr)
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="the commands that hold one of these"
    )
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    pairs = {
        actual: other for actual, other in PAIRS.items() if any(w in actual for w in options.only)
    }
    samples = {command: [] for pair in [(PLAIN,), *pairs.items()] for command in pair}
    with TemporaryDirectory() as directory:
        # In a process of its own: a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, HERE / "benchmarks/inputs.py"], cwd=directory, check=True)
        for _ in range(options.rounds):
            for command, measured in samples.items():
                measured.append(measure(command, directory))
    # The first round may have had to warm the caches.
    seconds = {command: min(s for s, _ in measured) for command, measured in samples.items()}

    def row(ours, other, memory=""):
        ratio = seconds[other] / seconds[ours]
        speed = f"{ratio:.1f}x faster" if ratio >= 1 else f"{1 / ratio:.2f}x as long"
        print(
            f"| `{ours}` | {seconds[ours]:.2f} | {memory} | "
            f"`{other}` | {seconds[other]:.2f} | {speed} |"
        )

    print("| work | seconds | MB | against | seconds | ratio |\n" + "|---" * 6 + "|")
    for actual, other in pairs.items():
        row(actual, other, f"{samples[actual][-1][1]:,.0f}")
    if any(word in "in process" for word in options.only):
        worker = [sys.executable, HERE / "benchmarks/in_process.py"]
        seconds |= json.loads(subprocess.run(worker, capture_output=True, check=True).stdout)
        for actual, other in IN_PROCESS_PAIRS.items():
            row(actual, other)


if __name__ == "__main__":
    main()
