#!/usr/bin/env python3
"""Measures the GPU figures of docs/benchmarks/als.md, prints their tables and draws the chart.

    performance.py [--bench build/lacuna-bench] [--output build/performance] [--splatt PROGRAM]

Needs PyTorch with CUDA, Matplotlib, a card with 48 GB and 8 GB in the temporary folder. Leaves results.json and
performance.svg in the output folder. With --splatt, it also prints the CPU's table (see splatt_als.py).
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import performance_report
import torch
import torch_als

RANK, SWEEPS = 32, 10
WINDOWS = [(1024, 10**7), (1024, 10**8), (1024, 10**9)]
DRIFTS = ["carrier", "wide"]
CPU_WORKLOADS = ["backbone", "metro", "carrier"]


def run_bench(bench: Path, *arguments: object) -> list[dict[str, Any]]:
    command = [str(part) for part in (bench.resolve(), *arguments)]
    print("running", *command[1:], file=sys.stderr, flush=True)
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{bench} ended with status {done.returncode}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def median_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(11):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def measure_card() -> dict[str, Any]:
    """The ceilings: a large copy, counting bytes read and written, and a large product in half precision."""
    source = torch.randn(1 << 30, device="cuda")
    target = torch.empty_like(source)
    side = 8192
    matrix = torch.randn(side, side, device="cuda", dtype=torch.half)
    return {
        "name": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "bytes_per_second": 2 * source.nbytes / median_seconds(lambda: target.copy_(source)),
        "flops_per_second": 2 * side**3 / median_seconds(lambda: matrix @ matrix),
    }


def measure_torch(name: str, entries: Path) -> dict[str, Any]:
    train, test = torch_als.generate(name)
    torch_als.dump_problem(train, test, RANK, str(entries))
    ms, rmse = min(torch_als.measure(strategy, train, test, RANK, SWEEPS) for strategy in torch_als.strategies(train))
    return {"shape": train.shape, "entries": len(train.value), "torch_ms": ms, "torch_rmse": rmse}


def measure_all(bench: Path, folder: Path) -> dict[str, Any]:
    results: dict[str, Any] = {"card": measure_card(), "workloads": {}, "drifts": {}, "windows": []}
    for name in torch_als.WORKLOADS:
        workload = results["workloads"][name] = measure_torch(name, folder / name)
        torch.cuda.empty_cache()
        variants = run_bench(bench, "ablations", "--entries", folder / name, "--sweeps", SWEEPS)
        workload["variants"] = {variant["variant"]: variant for variant in variants}
    for name in DRIFTS:
        nodes, _, size, skew = torch_als.WORKLOADS[name]
        results["drifts"][name] = run_bench(
            bench, "window", "--nodes", nodes, "--size", size, "--skew", skew, "--drift"
        )
    for nodes, size in WINDOWS:
        results["windows"] += run_bench(bench, "window", "--nodes", nodes, "--size", size)
    results["banks"] = run_bench(bench, "banks")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bench", type=Path, default=Path("build/lacuna-bench"))
    parser.add_argument("--output", type=Path, default=Path("build/performance"))
    parser.add_argument("--splatt", type=Path, metavar="PROGRAM")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    if not args.bench.is_file():
        sys.exit(f"{args.bench} is missing; scripts/build makes it")
    torch.backends.cuda.matmul.allow_tf32 = True
    args.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        results = measure_all(args.bench, Path(folder))
        (args.output / "results.json").write_text(json.dumps(results, indent=1))
        performance_report.report(results, args.output / "performance.svg")
        if args.splatt:
            script = Path(__file__).with_name("splatt_als.py")
            files = [Path(folder) / name for name in CPU_WORKLOADS]
            sys.exit(subprocess.call([sys.executable, script, args.splatt, *files, "--bench", args.bench]))


if __name__ == "__main__":
    main()
