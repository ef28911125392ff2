#!/usr/bin/env python3
"""Times `--solver tucker` beside the program of FastTuckerPlus's authors, at J = R = 16.

    tucker_peer.py FILE --peer PROGRAM [--lacuna-bench build/lacuna-bench] [--epochs 30] [--steps 0.001 ...]

FILE is what `torch_als.py --dump` writes, and PROGRAM is a build of ZixuanLi-China/cuFastTuckerPlus. The
peer's speed and error depend on the order of its entries and on its step size, so it is run in each order
with each step, and Lacuna is compared with its best of each. Each program times its own epochs, without
the evaluation of errors. The exit status is 1 if Lacuna is less than twice as fast or ends with a larger error.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

RANK = 16
RECORD = np.dtype([("index", "<u4", 3), ("value", "<f4")])
# The authors' own settings, which go with a step of 0.001.
DECAY, RIDGE = 0.05, 0.01


@dataclass
class Result:
    name: str
    ms_per_epoch: float
    errors: list[float]  # held-out RMSE after each epoch; infinite once it has diverged

    def __str__(self) -> str:
        return (
            f"{self.name:<28} {self.ms_per_epoch:7.3f} ms/epoch, "
            f"held-out RMSE {self.errors[-1]:.4f} at the end, {min(self.errors):.4f} at best"
        )


def write_text(records: NDArray[Any], path: Path) -> None:
    """Tab-separated lines with indices from 1. Fixed widths let numpy write the digits a column at a time."""
    columns: list[NDArray[np.uint8]] = []

    def text(character: str) -> None:
        columns.append(np.full(len(records), ord(character), np.uint8))

    def digits(numbers: NDArray[np.uint32]) -> None:
        for place in reversed(range(len(str(numbers.max())))):
            columns.append((numbers // 10**place % 10 + ord("0")).astype(np.uint8))

    for mode in range(3):
        digits(records["index"][:, mode] + 1)
        text("\t")
    columns.append(np.where(records["value"] < 0, ord("-"), ord("+")).astype(np.uint8))
    digits(np.rint(np.abs(records["value"]) * 1e5).astype(np.uint32))
    for character in "e-5\n":
        text(character)
    path.write_bytes(np.stack(columns).T.tobytes())


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def run_peer(program: Path, folder: Path, order: str, step: float, epochs: int) -> Result:
    settings = (step, DECAY, RIDGE)
    output = output_of(program, folder / "train", folder / "test", RANK, 3, RANK, epochs, *settings, *settings)
    rows = [line.split("\t") for line in output.splitlines() if line[:1].isdigit()]
    if len(rows) != epochs:
        sys.exit(f"{program} reported {len(rows)} epochs, not {epochs}")
    errors = [float(row[2]) if math.isfinite(float(row[2])) else math.inf for row in rows]
    return Result(f"peer, {order}, step {step}", 1e3 * statistics.median(float(row[7]) for row in rows), errors)


def run_lacuna(program: Path, file: Path, epochs: int) -> Result:
    options = f"--solver tucker --backend cuda --rank {RANK} --sweeps {epochs} --json"
    report = json.loads(output_of(program, "solvers", "--entries", file, *options.split()))
    errors = [math.inf if error is None else error for error in report["held_out_rmse_by_sweep"]]
    return Result("lacuna", report["ms_per_sweep"], errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--peer", type=Path, required=True)
    parser.add_argument("--lacuna-bench", type=Path, default=Path("build/lacuna-bench"))
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--steps", type=float, nargs="+", default=[0.001, 0.01])
    parser.add_argument("--orders", nargs="+", choices=("sorted", "shuffled"), default=["sorted", "shuffled"])
    args = parser.parse_args()
    ours = run_lacuna(args.lacuna_bench.resolve(), args.file, args.epochs)
    print(ours, flush=True)
    training = np.fromfile(args.file, RECORD)
    peers = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_text(np.fromfile(f"{args.file}.test", RECORD), folder / "test")
        for order in args.orders:
            shuffle = np.random.default_rng(1).permutation
            write_text(training if order == "sorted" else training.take(shuffle(len(training))), folder / "train")
            for step in args.steps:
                peers.append(run_peer(args.peer.resolve(), folder, order, step, args.epochs))
                print(peers[-1], flush=True)
    ratio = min(peer.ms_per_epoch for peer in peers) / ours.ms_per_epoch
    best_error = min(min(peer.errors) for peer in peers)
    print(
        f"{ratio:.2f} times as fast as the peer's fastest; RMSE {ours.errors[-1]:.4f} against its best {best_error:.4f}"
    )
    sys.exit(0 if ratio >= 2 and ours.errors[-1] <= best_error else 1)


if __name__ == "__main__":
    main()
