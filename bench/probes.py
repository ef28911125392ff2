#!/usr/bin/env python3
"""Scores the probes that `lacuna complete --suggest-probes` asks for, beside as many random ones.

    probes.py MESH.npz --lacuna PROGRAM [--seed N] [--options="--rank 0"]

It starts from 16 fixed peers for each node, as mesh.py does, and adds 2 and then 4 probed pairs for each node. The
errors are those of mesh.py, over every pair that was not probed at the start, so a pair that is added has none.
The last line printed is JSON.
"""

import argparse
import csv
import json
import tempfile

import mesh
import numpy as np

ADDED_PER_NODE = (2, 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mesh")
    parser.add_argument("--lacuna", metavar="PROGRAM", required=True)
    parser.add_argument("--options", default="", help="more arguments for PROGRAM")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    trace, rng = mesh.load(args.mesh), np.random.default_rng(args.seed)
    truth, start = trace.values, mesh.probed(trace, rng)["fixed-peers"][0]
    symmetric = bool((start == start.T).all())
    scored = ~start & (truth == truth)

    def errors_with(pairs: np.ndarray, options: str = "") -> dict[str, float]:
        kept = start.copy()
        kept[pairs[:, 0], pairs[:, 1]] = True
        holed = trace.holding(np.where(kept | kept.T if symmetric else kept, truth, np.nan))
        filled, _, _ = mesh.complete(holed, args.lacuna, f"--measure latency {args.options} {options}")
        return mesh.errors(filled, truth, scored)

    with tempfile.TemporaryDirectory() as folder:
        results = {"none": errors_with(np.zeros((0, 2), int), f"--suggest-probes {folder}/probes.csv")}
        with open(f"{folder}/probes.csv") as file:
            rows = [(row["origin"], row["destination"]) for row in csv.DictReader(file)]
    suggested = np.array([[trace.nodes.index(end) for end in row] for row in rows])
    random = rng.permutation(np.argwhere(~start & ~np.eye(len(start), dtype=bool)))
    for per_node in ADDED_PER_NODE:
        for name, pairs in (("random", random), ("suggested", suggested)):
            results[f"{per_node} {name}"] = errors_with(pairs[: per_node * len(start)])
    for name, figures in results.items():
        print(f"{name:13}" + "  ".join(f"{key} {value:.3f}" for key, value in figures.items()))
    print(json.dumps(results))


if __name__ == "__main__":
    main()
