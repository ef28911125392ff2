#!/usr/bin/env python3
"""Primes a daemon with a week of minutes, posts more bins, and prints its time for a bin and its memory.

traffic_scale.py --lacuna PROGRAM [--nodes 2048] [--backend cuda] [--bins 20]

The week is one generated day, repeated. By default it has a billion values, and needs 30 GB of temporary files.
"""

import argparse
import fcntl
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from footprint import OPENER, await_analysis, metric, peak_bytes, serving

HEADER = b"time,origin,destination,value\n"
FIRST = datetime(2025, 1, 6)
DAY, WEEK = 1440, 7 * 1440


def time_of(minute: int) -> bytes:
    return (FIRST + timedelta(minutes=minute)).isoformat().encode() + b"Z"


def generate_day(options: argparse.Namespace) -> list[bytes]:
    """The rows of each minute, with one byte for the time, which is much quicker to replace."""
    flags = f"--nodes {options.nodes} --bin 1m --duration 1d --gaps 0.01 --incidents-per-day 0 --start".split()
    text = subprocess.check_output([options.lacuna, "--quiet", "generate", *flags, time_of(0).decode()])
    starts = [0]
    for minute in range(DAY):
        starts.append(text.index(time_of(minute), starts[-1]))
    spans = enumerate(pairwise([*starts[1:], len(text)]))
    return [text[start:end].replace(time_of(minute), b"@") for minute, (start, end) in spans]


def rows_of(day: list[bytes], minute: int) -> bytes:
    return day[minute % DAY].replace(b"@", time_of(minute))


def write_week(day: list[bytes], path: Path) -> None:
    with path.open("wb") as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        pipe.write(HEADER)
        pipe.writelines(rows_of(day, minute) for minute in range(WEEK))


def measure(options: argparse.Namespace, folder: Path) -> dict[str, float]:
    day, week = generate_day(options), folder / "week.csv"
    os.mkfifo(week)
    threading.Thread(target=write_week, args=(day, week), daemon=True).start()
    began = time.monotonic()
    with serving(options.lacuna, "1m", folder, "--prime", str(week), backend=options.backend) as (url, pid):
        primed = time.monotonic() - began
        whole, analysis = [], []
        for minute in range(WEEK, WEEK + options.bins):
            body = HEADER + rows_of(day, minute)
            began, before = time.monotonic(), metric(url, "analysis_seconds_total")
            OPENER.open(f"{url}/api/v1/measurements", body).read()
            await_analysis(url)
            whole.append(time.monotonic() - began)
            analysis.append(metric(url, "analysis_seconds_total") - before)
        return {
            "entries": metric(url, "window_entries"),
            "priming_s": round(primed),
            "post_to_report_s": round(statistics.median(whole), 3),
            "analysis_s": round(statistics.median(analysis), 3),
            "peak_gib": round(peak_bytes(pid) / 2**30, 1),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lacuna", metavar="PROGRAM", required=True)
    parser.add_argument("--nodes", type=int, default=2048, help="of about 50 pairs each")
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--bins", type=int, default=20, help="to post and time")
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(parser.parse_args(), Path(folder))))


if __name__ == "__main__":
    main()
