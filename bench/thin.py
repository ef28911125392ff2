#!/usr/bin/env python3
"""Scores the estimates for pairs that have hardly any history of their own. Needs only numpy.

    thin.py TRACE --lacuna PROGRAM [--seed N] [--rank N]

A fifth of the pairs at a time keep only three scattered values, or one hour of values, of the trace's first week,
and `complete` fills in the rest. For the daemon, they are measured for one hour of the second week, and the day
after it is scored. The five runs are scored together, as NMAE, beside each pair's median (`median`) and its nearest
values (`nearest`). `covered` is the share of true values inside the 90% interval. The last line printed is JSON.
"""

import argparse
import json
import subprocess
import tempfile
import warnings
from collections.abc import Callable

import baselines
import live
import numpy as np
import traces
from traces import Trace

FOLDS = 5
Estimator = Callable[[Trace], list[np.ndarray]]  # gives the values, and then any interval's ends


def completed(trace: Trace, program: str, rank: int | None) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        traces.write(trace, f"{folder}/trace.csv")
        options = [] if rank is None else ["--rank", str(rank)]
        line = [program, "complete", f"{folder}/trace.csv", "--output", f"{folder}/filled.csv", *options]
        subprocess.run(line, check=True, capture_output=True)
        return [traces.read_onto(trace, f"{folder}/filled.csv", column)[:, :-1, :-1] for column in (3, 5, 6)]


def score(
    trace: Trace, kept: np.ndarray, scored: np.ndarray, folds: np.ndarray, nearest: Estimator, lacuna: Estimator
) -> dict[str, float]:
    """`kept` and `scored` say, for every pair, which cells it keeps and is judged on when its turn comes."""
    truth = trace.values
    thin = trace.holding(np.where(kept, truth, np.nan))
    results = [lacuna(trace.holding(np.where(folds == fold, thin.values, truth))) for fold in range(FOLDS)]
    values, *ends = (np.choose(folds, grids) for grids in zip(*results, strict=True))
    scored = scored & ~kept & (truth == truth) & (thin.values == thin.values).any(0)
    with warnings.catch_warnings(action="ignore"):  # of pairs that the trace never measures
        guesses = {"median": np.nanmedian(thin.values, 0), "nearest": nearest(thin)[0], "lacuna": values}
    row = {
        name: np.abs(np.nan_to_num(guess) - truth)[scored].sum() / truth[scored].sum()
        for name, guess in guesses.items()
    }
    row["lacuna/best"] = row["lacuna"] / min(row["median"], row["nearest"])
    if ends:
        row["covered"] = ((ends[0] <= truth) & (truth <= ends[1]))[scored & (truth > 0)].mean()
    return {name: round(float(value), 3) for name, value in row.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trace")
    parser.add_argument("--lacuna", metavar="PROGRAM", required=True)
    parser.add_argument("--rank", type=int)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    trace, rng = traces.read(args.trace), np.random.default_rng(args.seed)
    week, hour, pairs = trace.week, trace.hour, trace.values.shape[1:]
    folds = rng.permutation(np.prod(pairs)).reshape(pairs) % FOLDS
    since = np.arange(2 * week)[:, None, None] - rng.integers(week - 25 * hour, size=pairs)
    first_week = {
        "three-values": (np.arange(week)[:, None, None, None] == rng.integers(week, size=(*pairs, 3))).any(3),
        "one-hour": ((since >= 0) & (since < hour))[:week],
    }
    results = {
        pattern: score(
            trace.cut(0, week),
            kept,
            ~kept,
            folds,
            lambda thin: [baselines.linear(thin)],
            lambda given: completed(given, args.lacuna, args.rank),
        )
        for pattern, kept in first_week.items()
    }
    settings = "" if args.rank is None else f"model.rank = {args.rank}"
    results["daemon"] = score(
        trace.cut(0, 2 * week),
        (since >= week) & (since < week + hour),
        (since >= week) & (since < week + 25 * hour),
        folds,
        lambda thin: [live.carried(thin.values, 1)],
        lambda given: [live.served(given, args.lacuna, settings)["observed"]],
    )
    for pattern, row in results.items():
        print(f"{pattern:14}" + "  ".join(f"{name} {value:.3f}" for name, value in row.items()))
    print(json.dumps(results))


if __name__ == "__main__":
    main()
