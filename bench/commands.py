#!/usr/bin/env python3
"""Times whole commands on a generated trace of 56 million rows, beside Apache Arrow's read of it if that is installed.

commands.py --lacuna PROGRAM [--backends cuda,cpu] [--folder DIR]
"""

import argparse
import importlib
import importlib.util
import os
import subprocess
import tempfile
import time
from pathlib import Path

TRACE = "--nodes 400 --duration 10d --calm 5d --incidents-per-day 10"


def run(program: str, *arguments: str | Path) -> str:
    began = time.monotonic()
    process = subprocess.Popen([program, "--quiet", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{arguments[0]} failed")
    return f"{time.monotonic() - began:.1f} | {usage.ru_utime + usage.ru_stime:.0f} | {usage.ru_maxrss / 2**20:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lacuna", metavar="PROGRAM", required=True)
    parser.add_argument("--backends", default="cuda,cpu")
    parser.add_argument("--folder", help="where 6 GB of files may be put for a while")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        trace = Path(folder, "trace.csv")
        run(args.lacuna, "generate", *TRACE.split(), "--output", trace)
        print("| Command | Seconds | CPU seconds | Peak GiB |\n|---|--:|--:|--:|")
        if importlib.util.find_spec("pyarrow"):
            read_csv, began = importlib.import_module("pyarrow.csv").read_csv, time.monotonic()
            read_csv(trace)
            print(f"| Arrow's `read_csv` | {time.monotonic() - began:.1f} | | |")
        commands = [
            f"{name} --backend {backend}" for name in ("replay", "complete") for backend in args.backends.split(",")
        ]
        for command in ["replay --backend cpu --rank 0", *commands]:
            output = ["--output", f"{folder}/filled.csv"] if command.startswith("complete") else []
            print(f"| `{command}` | {run(args.lacuna, *command.split(), trace, *output)} |", flush=True)


if __name__ == "__main__":
    main()
