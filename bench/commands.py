#!/usr/bin/env python3
"""Measures the headline figures of docs/benchmarks/speed.md.

commands.py [--build build] [--backends cuda,cpu] [--folder DIR] [--parts commands,step,footprint,flows,sweeps]

`commands` times whole commands on a generated trace of 56 million rows, beside Apache Arrow's read of it if that is
installed. The other parts run the benchmarks of one bin, of memory and disk, of flows, and of the sweep beside PyTorch.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRACE = "--nodes 400 --duration 10d --calm 5d --incidents-per-day 10"
FLOWS = "--rate 15000000 --senders 6 --seconds 10"
ARROW = """
import sys, time, pyarrow.csv
began = time.monotonic()
pyarrow.csv.read_csv(sys.argv[1])
print(f"| Arrow's `read_csv` | {time.monotonic() - began:.1f} | | |")
"""


def run(program: Path, *arguments: str | Path) -> str:
    began = time.monotonic()
    process = subprocess.Popen([program, "--quiet", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{arguments[0]} failed")
    return f"{time.monotonic() - began:.1f} | {usage.ru_utime + usage.ru_stime:.0f} | {usage.ru_maxrss / 2**20:.1f}"


def time_commands(lacuna: Path, backends: list[str], folder: str) -> None:
    trace = Path(folder, "trace.csv")
    run(lacuna, "generate", *TRACE.split(), "--output", trace)
    print("| Command | Seconds | CPU seconds | Peak GiB |\n|---|--:|--:|--:|", flush=True)
    if importlib.util.find_spec("pyarrow"):
        # In a process of its own, or its memory would count as that of every later child.
        subprocess.run([sys.executable, "-c", ARROW, trace], check=True)
    commands = [f"{name} --backend {backend}" for name in ("replay", "complete") for backend in backends]
    for command in ["replay --backend cpu --rank 0", *commands]:
        output = ["--output", f"{folder}/filled.csv"] if command.startswith("complete") else []
        print(f"| `{command}` | {run(lacuna, *command.split(), trace, *output)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--build", type=Path, default="build")
    parser.add_argument("--backends", default="cuda,cpu")
    parser.add_argument("--folder", help="where 6 GB of files may be put for a while")
    parser.add_argument("--parts", default="commands,step,footprint,flows,sweeps")
    args = parser.parse_args()
    bench, backends = Path(__file__).parent, args.backends.split(",")
    others: dict[str, list[str | Path]] = {
        "step": [args.build / "lacuna-bench-step", "--backend", backends[0]],
        "footprint": [sys.executable, bench / "footprint.py", "--lacuna", args.build / "lacuna"],
        "flows": [sys.executable, bench / "flows/loopback.py", "--build", args.build, *FLOWS.split()],
        "sweeps": [sys.executable, bench / "performance.py", "--bench", args.build / "lacuna-bench"],
    }
    for part in args.parts.split(","):
        if part == "commands":
            with tempfile.TemporaryDirectory(dir=args.folder) as folder:
                time_commands(args.build / "lacuna", backends, folder)
        else:
            subprocess.run(others[part], check=True)


if __name__ == "__main__":
    main()
