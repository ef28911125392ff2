#!/usr/bin/env python3
"""Reproduces the figures of docs/benchmarks/quality.md, as Markdown. Needs only numpy.

    quality_table.py --lacuna build/lacuna TRACE...

Each trace needs four weeks. It is scored by quality.py with each seed, by the whole model and with its tensor
turned off; the figures are means. False alarms are counted on generated traffic with nothing planted.
"""

import argparse
import json
import os
import subprocess
import tempfile
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache

import numpy as np
import quality
import traces
from traces import Trace

MODELS = {"Lacuna": [], "Lacuna, `--rank 0`": ["--rank", "0"]}
QUIET_NETWORKS = {
    "12 nodes": (4, []),
    "200 nodes": (1, ["--nodes", "200"]),
    "12 nodes, 1-minute bins sampled at 1 in 4000": (2, ["--bin", "1m", "--sampling", "4000"]),
}
Row = dict[str, float]


@cache
def read(path: str) -> Trace:
    return traces.read(path)


def right_kinds(trace: Trace, events: list[quality.Event], path: str) -> float:
    """Of the planted events that an incident found, the share whose first incident ends up with their kind."""
    names = [*trace.nodes, traces.ANY]
    with open(path) as file:
        incidents = sorted(map(json.loads, file), key=lambda incident: incident["fired"])
    right = []
    for event in events:
        kinds = [
            incident["kind"]
            for incident in incidents
            if event.bins.start <= trace.bin_of(incident["fired"]) < event.bins.stop
            and event.scopes[names.index(incident["origin"]), names.index(incident["destination"])]
        ]
        right += [kind == event.kind for kind in kinds[:1]]
    return float(np.mean(right))


def score(lacuna: str, options: list[str], task: str, path: str, seed: int) -> dict[str, Row]:
    trace = read(path)
    with tempfile.TemporaryDirectory() as folder:

        def program(command: str, part: Trace, *outputs: str) -> None:
            traces.write(part, f"{folder}/trace.csv")
            subprocess.run(
                [lacuna, command, f"{folder}/trace.csv", *outputs, *options], check=True, capture_output=True
            )

        if task == "completion":
            return quality.completion(trace, np.random.default_rng(seed), program, folder)
        results = quality.detection(trace, np.random.default_rng(seed), program, folder)
        events = quality.plant(trace, np.random.default_rng(seed))[1]
        results["its incidents"]["right kind"] = right_kinds(trace, events, f"{folder}/events.jsonl")
    for row in results.values():
        row["bins"] = row.pop("minutes") * 60 / trace.step
    return results


def false_alarms(lacuna: str, weeks: int, network: list[str], seed: int) -> float:
    """Incidents a week, from a cold start."""
    with tempfile.TemporaryDirectory() as folder:
        generate = ["generate", *network, "--duration", f"{weeks}w", "--seed", str(seed), "--incidents-per-day", "0"]
        replay = ["replay", f"{folder}/trace.csv", "--events", f"{folder}/events.jsonl"]
        for arguments in ([*generate, "--output", f"{folder}/trace.csv"], replay):
            subprocess.run([lacuna, *arguments], check=True, capture_output=True)
        with open(f"{folder}/events.jsonl") as file:
            return len(file.readlines()) / weeks


def mean(runs: list[Future[dict[str, Row]]], name: str) -> Row:
    rows = [run.result()[name] for run in runs]
    return {column: float(np.mean([row[column] for row in rows])) for column in rows[0]}


def print_table(title: str, rows: dict[str, Row]) -> None:
    columns = list(next(iter(rows.values())))
    print(f"| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{row[column]:.3f}' for column in columns)} |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("traces", nargs="+", metavar="TRACE")
    parser.add_argument("--lacuna", required=True, metavar="PROGRAM")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    common = ["--backend", "cpu", "--threads", "1"]
    with ProcessPoolExecutor(args.jobs) as pool:
        quiet = {
            name: [pool.submit(false_alarms, args.lacuna, weeks, network, seed) for seed in args.seeds]
            for name, (weeks, network) in QUIET_NETWORKS.items()
        }
        found, filled = (
            {
                name: [
                    pool.submit(score, args.lacuna, common + options, task, path, seed)
                    for path in args.traces
                    for seed in args.seeds
                ]
                for name, options in MODELS.items()
            }
            for task in ("detection", "completion")
        )
        baselines = {name: mean(found["Lacuna"], name) for name in ("bands", "ewma")}
        print_table("At five alarms a day", baselines | {name: mean(runs, "lacuna") for name, runs in found.items()})
        print_table("Its incidents", {name: mean(runs, "its incidents") for name, runs in found.items()})
        print_table("NMAE", {name: mean(filled["Lacuna"], name) for name in ("linear", "plain CP", "lacuna")})
        print_table("NMAE over linear's", {name: mean(runs, "lacuna/linear") for name, runs in filled.items()})
        print_table("Covered by the 90% interval", {name: mean(runs, "covered") for name, runs in filled.items()})
        rates = {
            name: {"incidents a week": float(np.mean([run.result() for run in runs]))} for name, runs in quiet.items()
        }
        print_table("Nothing planted", rates)


if __name__ == "__main__":
    main()
