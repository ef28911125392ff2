#!/usr/bin/env python3
"""Posts a large, thinly probed latency mesh to a daemon, and prints its time for a bin, its memory and its error.

mesh_scale.py --lacuna PROGRAM [--hosts 10000] [--peers 100] [--bins 48]

Hosts lie in sites on a plane. A pair's latency is its sites' distance times a detour, plus both access links.
"""

import argparse
import json
import math
import random
import statistics
import tempfile
import time
from pathlib import Path

from footprint import OPENER, await_analysis, metric, peak_bytes, serving

FIRST_SECOND = 1_704_067_200
BIN_SECONDS = 300


class Mesh:
    def __init__(self, hosts: int, rng: random.Random) -> None:
        places = [(rng.uniform(0, 160), rng.uniform(0, 60)) for _ in range(math.isqrt(hosts))]
        self.routes = [[math.dist(a, b) * rng.uniform(1.05, 1.45) for b in places] for a in places]
        self.access = [rng.uniform(0.3, 3) for _ in range(hosts)]

    def latency(self, origin: int, destination: int) -> float:
        one, other = sorted(host % len(self.routes) for host in (origin, destination))
        return self.routes[one][other] + self.access[origin] + self.access[destination]


def estimate(url: str, origin: int, destination: int) -> float:
    query = f"measure=latency&origin=h{origin}&destination=h{destination}&from={FIRST_SECOND}"
    return float(json.load(OPENER.open(f"{url}/api/v1/series?{query}"))["observed"][-1])


def measure(options: argparse.Namespace, url: str, pid: int) -> dict[str, float]:
    rng, hosts = random.Random(1), range(options.hosts)
    mesh = Mesh(options.hosts, rng)
    probed = {(a, b): mesh.latency(a, b) for a in hosts for b in rng.sample(hosts, options.peers) if a != b}
    whole, analysis = [], []
    for second in range(FIRST_SECOND, FIRST_SECOND + options.bins * BIN_SECONDS, BIN_SECONDS):
        rows = (f"{second},h{a},h{b},{ms + rng.expovariate(5):.3f},latency\n" for (a, b), ms in probed.items())
        body = "".join(["time,origin,destination,value,measure\n", *rows]).encode()
        began, before = time.monotonic(), metric(url, "analysis_seconds_total")
        OPENER.open(f"{url}/api/v1/measurements", body).read()
        await_analysis(url)
        whole.append(time.monotonic() - began)
        analysis.append(metric(url, "analysis_seconds_total") - before)

    unprobed = [(a, b) for a, b in (rng.sample(hosts, 2) for _ in range(200)) if (a, b) not in probed]
    began = time.monotonic()
    estimate(url, *unprobed[0])
    fit_seconds = time.monotonic() - began
    errors = [abs(estimate(url, *pair) / mesh.latency(*pair) - 1) for pair in unprobed]
    return {
        "pairs": len(probed),
        "entries": metric(url, "window_entries"),
        "post_to_report_s": round(statistics.median(whole), 2),
        "analysis_s": round(statistics.median(analysis), 2),
        "first_estimate_s": round(fit_seconds, 1),
        "median_error_unprobed": round(statistics.median(errors), 3),
        "peak_gib": round(peak_bytes(pid) / 2**30, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lacuna", metavar="PROGRAM", required=True)
    parser.add_argument("--hosts", type=int, default=10_000)
    parser.add_argument("--peers", type=int, default=100, help="that each host probes")
    parser.add_argument("--bins", type=int, default=48, help="of 5 minutes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, serving(options.lacuna, "5m", Path(folder)) as (url, pid):
        print(json.dumps(measure(options, url, pid)))


if __name__ == "__main__":
    main()
