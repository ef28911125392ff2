#!/usr/bin/env python3
"""Plants node and link faults in a real trace, and counts how often an incident's first suspect is the cause.

    root_cause.py TRACE --lacuna PROGRAM [--seed N]

The trace's nodes get a made-up topology, a ring with chords, and traffic takes its cheapest routes. From the
third day on, a node or a link fails every three hours for half an hour, in one direction or both. The first
incident that fires meanwhile and involves the failed traffic is judged. Beside it stands the largest-residual
rule, which is told the kind of fault and names the one whose pairs changed most in all since the bin before.

It prints one line of JSON.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import traces
from traces import Trace


@dataclass
class Fault:
    kind: str
    name: str
    bins: slice
    pairs: np.ndarray  # [origin, destination]: whether it is hit


def make_links(nodes: int, rng: np.random.Generator) -> dict[tuple[int, int], int]:
    """Costs by ends, too varied for routes to tie."""
    ring = rng.permutation(nodes).tolist()
    ends = {(min(pair), max(pair)) for pair in zip(ring, ring[1:] + ring[:1], strict=True)}
    while len(ends) < min(nodes * 3 // 2, nodes * (nodes - 1) // 2):
        one, other = sorted(rng.choice(nodes, 2, replace=False).tolist())
        ends.add((one, other))
    return {pair: int(rng.integers(100_000, 200_000)) for pair in sorted(ends)}


def reaches(names: list[str], links: dict[tuple[int, int], int]) -> dict[str, dict[str, np.ndarray]]:
    """By kind and name, the pairs that a suspect carries in one direction; the transpose is the other."""
    alone = np.eye(len(names), dtype=bool)
    distance = np.where(alone, 0, np.inf)
    for (one, other), cost in links.items():
        distance[one, other] = distance[other, one] = cost
    for via in range(len(names)):
        distance = np.minimum(distance, distance[:, via, None] + distance[via])
    return {
        "node": {name: alone[node, :, None] & ~alone for node, name in enumerate(names)},
        "link": {
            f"{names[one]} - {names[other]}": distance[:, one, None] + cost + distance[other] == distance
            for (one, other), cost in links.items()
        },
    }


def plant(trace: Trace, reach: dict[str, dict[str, np.ndarray]], rng: np.random.Generator) -> list[Fault]:
    faults = []
    for number, start in enumerate(range(48 * trace.hour, len(trace.values) - trace.hour, 3 * trace.hour)):
        kind = ("node", "link")[number % 2]
        name = str(rng.choice(list(reach[kind])))
        one_way = reach[kind][name]
        pairs = (one_way, one_way.T, one_way | one_way.T)[rng.integers(3)]
        bins = slice(start, start + max(trace.hour // 2, 2))
        trace.values[bins, pairs] *= rng.choice((0, 0.1, 0.3, 4) if kind == "node" else (0, 0.1, 0.3))
        faults.append(Fault(kind, name, bins, pairs))
    return faults


def replay(program: str, trace: Trace, links: dict[tuple[int, int], int]) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        table, config, events = (Path(folder, name) for name in ("trace.csv", "links.toml", "events.jsonl"))
        traces.write(trace, str(table))
        config.write_text(
            "".join(
                f"[[link]]\nbetween = {json.dumps([trace.nodes[end] for end in ends])}\ncost = {cost}\n"
                for ends, cost in links.items()
            )
        )
        command = [program, "replay", str(table), "--config", str(config), "--events", str(events)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return sorted(map(json.loads, events.read_text().splitlines()), key=lambda event: event["id"])


def judge(trace: Trace, fault: Fault, incidents: list[dict], reach: dict[str, np.ndarray]) -> dict[str, int]:
    def involves(incident: dict) -> bool:
        pairs = [[trace.nodes.index(pair[end]) for end in ("origin", "destination")] for pair in incident["pairs"]]
        return any(fault.pairs[origin, destination] for origin, destination in pairs)

    raised = [
        incident
        for incident in incidents
        if fault.bins.start <= trace.bin_of(incident["fired"]) < fault.bins.stop and involves(incident)
    ]
    if not raised:
        return {"planted": 1}
    change = np.nan_to_num(np.abs(trace.values[fault.bins.start] - trace.values[fault.bins.start - 1]))
    largest = max(reach, key=lambda name: change[reach[name] | reach[name].T].sum())
    first = [(suspect["kind"], suspect["name"]) for suspect in raised[0]["suspects"][:1]]
    return {
        "planted": 1,
        "noticed": 1,
        "one_incident": len(raised) == 1,
        "first_by_pagerank": first == [(fault.kind, fault.name)],
        "first_by_largest_residual": largest == fault.name,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trace")
    parser.add_argument("--lacuna", metavar="PROGRAM", required=True)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    trace, rng = traces.read(args.trace), np.random.default_rng(args.seed)
    links = make_links(len(trace.nodes), rng)
    reach = reaches(trace.nodes, links)
    faults = plant(trace, reach, rng)
    incidents = replay(args.lacuna, trace, links)
    counts: dict[str, Counter[str]] = {kind: Counter() for kind in reach}
    for fault in faults:
        verdict = judge(trace, fault, incidents, reach[fault.kind])
        counts[fault.kind].update({key: int(value) for key, value in verdict.items()})
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
