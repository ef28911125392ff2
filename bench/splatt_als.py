#!/usr/bin/env python3
"""Times the CPU back end beside SPLATT's ALS completion, on the same entries with the same threads.

    splatt_als.py SPLATT ENTRIES... [--threads 2 16] [--sweeps 10]

SPLATT is the path of a `splatt` program that has the `complete` command. Each ENTRIES file is what
`torch_als.py WORKLOAD --dump ENTRIES` writes. The result is a Markdown table of median milliseconds a sweep.
SPLATT's time is the sum of the three it prints for the modes, each to the millisecond, and so leaves out its
evaluation of the loss. It draws its own starting factors.
"""

import argparse
import json
import os
import re
import statistics
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

RIDGE = 0.1
MODES = 3
# Huber's threshold is three times the planted noise.
ROBUST = ["--huber", "0.3", "--smoothness", "1", "--smoothing-rounds", "6"]
COLUMNS = ["Workload", "Threads", "SPLATT ms", "Lacuna ms", "Speed-up", "Robust ms", "Robust / plain"]
COLUMNS += ["SPLATT RMSE", "Lacuna RMSE"]


@dataclass
class Timing:
    ms_per_sweep: float
    held_out_rmse: float


@dataclass
class Workload:
    entries: Path
    shape: list[int]
    rank: int

    @staticmethod
    def read(entries: Path) -> "Workload":
        with open(f"{entries}.start", "rb") as file:
            *shape, rank = struct.unpack("<4I", file.read(16))
        return Workload(entries, shape, rank)


def output_of(command: list[str | Path], threads: int) -> str:
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} ended with status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def write_coordinates(entries: Path, shape: list[int], target: Path) -> None:
    """SPLATT's binary form: a tag, the bytes in an index and in a value, the sizes, then each column."""
    records = np.memmap(entries, dtype="<u4", mode="r").reshape(-1, MODES + 1)
    with target.open("wb") as file:
        file.write(struct.pack("<iQQ5I", 0, 4, 4, MODES, *shape, len(records)))
        for column in records.T:
            file.write(column.copy().data)


def time_splatt(program: Path, tensors: list[Path], rank: int, threads: int, sweeps: int) -> Timing:
    options = f"-a als -r {rank} -t {threads} -i {sweeps} --reg {RIDGE} --tol 0 --seed 1 --nowrite"
    output = output_of([program, "complete", *options.split(), *tensors], threads)
    seconds = [float(time) for time in re.findall(r"mode: \d time: ([\d.]+)s", output)]
    errors = re.findall(r"RMSE-vl: (\S+)", output)
    if not seconds or not errors:
        sys.exit(f"{program} printed no times for its modes:\n{output}")
    sweep_seconds = [sum(seconds[first : first + MODES]) for first in range(0, len(seconds), MODES)]
    return Timing(1e3 * statistics.median(sweep_seconds), float(errors[-1]))


def time_lacuna(program: Path, workload: Workload, threads: int, sweeps: int, extra: list[str]) -> Timing:
    options = f"--backend cpu --rank {workload.rank} --threads {threads} --sweeps {sweeps} --json"
    command: list[str | Path] = [program, "als", "--entries", workload.entries, *options.split(), *extra]
    result = json.loads(output_of(command, threads))
    return Timing(result["ms_per_sweep"], result["held_out_rmse"])


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def compare(workload: Workload, args: argparse.Namespace, scratch: Path) -> None:
    tensors = [scratch / "train.bin", scratch / "test.bin"]
    for source, target in zip([workload.entries, Path(f"{workload.entries}.test")], tensors, strict=True):
        write_coordinates(source, workload.shape, target)
    for threads in args.threads:
        peer = time_splatt(args.splatt, tensors, workload.rank, threads, args.sweeps)
        plain = time_lacuna(args.bench, workload, threads, args.sweeps, [])
        robust = time_lacuna(args.bench, workload, threads, args.sweeps, ROBUST)
        print_row(
            [
                workload.entries.name,
                str(threads),
                f"{peer.ms_per_sweep:.0f}",
                f"{plain.ms_per_sweep:.2f}",
                f"{peer.ms_per_sweep / plain.ms_per_sweep:.1f}",
                f"{robust.ms_per_sweep:.2f}",
                f"{robust.ms_per_sweep / plain.ms_per_sweep:.2f}",
                f"{peer.held_out_rmse:.4f}",
                f"{plain.held_out_rmse:.4f}",
            ]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splatt", type=Path)
    parser.add_argument("entries", type=Path, nargs="+")
    parser.add_argument("--threads", type=int, nargs="+", default=[2, 16])
    parser.add_argument("--sweeps", type=int, default=10)
    parser.add_argument("--bench", type=Path, default=Path(__file__).parents[1] / "build" / "lacuna-bench")
    args = parser.parse_args()
    args.splatt, args.bench = args.splatt.absolute(), args.bench.absolute()
    try:
        workloads = [Workload.read(entries) for entries in args.entries]
        print_row(COLUMNS)
        print_row(["---"] * len(COLUMNS))
        for workload in workloads:
            with tempfile.TemporaryDirectory() as scratch:
                compare(workload, args, Path(scratch))
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
