#!/usr/bin/env python3
"""Prints the tables of docs/benchmarks/als.md, and draws its chart, from what performance.py has measured.

performance_report.py RESULTS.json CHART.svg
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

Results = dict[str, Any]

# Multiplications and additions for one entry in one mode at rank 32: a triangle and a right-hand side.
FLOPS_PER_ENTRY = 2 * (32 * 33 // 2 + 32)
ABLATIONS = {
    "no-shared-cache": "No shared-memory cache",
    "no-bank-order": "No bank order",
    "stored-products": "Stored products",
    "no-tensor-cores": "No tensor cores",
}
BALANCINGS = {
    "heat": "Heat conduction",
    "equal-entries": "Equal entry counts",
    "row-per-block": "One block for each row",
}


def print_table(title: str, head: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    head = list(head)
    print(f"\n{title}\n")
    for cells in [head, ["---"] + ["--:"] * (len(head) - 1), *rows]:
        print("|", " | ".join(cells), "|")


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def ms(workload: Results, variant: str = "plain") -> float:
    return float(workload["variants"][variant]["ms_per_sweep"])


def dense_share(workload: Results) -> float:
    return float(workload["variants"]["plain"]["dense_entries"] / workload["entries"])


def speed_row(name: str, workload: Results) -> list[str]:
    plain = workload["variants"]["plain"]
    return [
        name,
        figure(workload["torch_ms"]),
        figure(ms(workload)),
        figure(workload["torch_ms"] / ms(workload)) + "×",
        f"{plain['held_out_rmse'] / workload['torch_rmse']:.4f}",
        f"{plain['setup_ms']:.0f}",
        f"{plain['peak_bytes'] / 1e9:.2f}",
    ]


def limits_row(name: str, workload: Results, card: Results) -> list[str]:
    origins, destinations, bins = workload["shape"]
    # The cheaper of three passes over 8-byte entries, and two over 2-byte cells.
    cells = origins * destinations * bins
    bytes_moved = min(3 * 8 * workload["entries"], 2 * 2 * cells)
    flops = FLOPS_PER_ENTRY * min(3 * workload["entries"], 2 * cells)
    floors = [1e3 * bytes_moved / card["bytes_per_second"], 1e3 * flops / card["flops_per_second"]]
    return [name, *map(figure, floors), f"{ms(workload) / max(floors):.1f}×"]


def balance_cell(variant: Results) -> str:
    return f"{figure(variant['ms_per_sweep'])} ms, {figure(variant['measured_imbalance'])}"


def print_sweep_tables(results: Results) -> None:
    workloads = results["workloads"].items()
    head = ["Workload", "PyTorch ms", "Lacuna ms", "Speed-up", "RMSE / PyTorch's", "Set-up ms", "Peak GB"]
    print_table("One sweep at rank 32", head, (speed_row(*workload) for workload in workloads))
    ranks = ["rank-8", "rank-16", "rank-64", "robust"]
    print_table(
        "Other ranks, and the daemon's sweep",
        ["Workload", "Rank 8", "Rank 16", "Rank 64", "Robust, rank 32", "Robust / plain"],
        ([name, *(figure(ms(w, v)) for v in ranks), f"{ms(w, 'robust') / ms(w):.2f}"] for name, w in workloads),
    )
    card = results["card"]
    print_table(
        f"Limits: {card['bytes_per_second'] / 1e12:.2f} TB/s and {card['flops_per_second'] / 1e12:.0f} TFLOP/s",
        ["Workload", "Memory ms", "Arithmetic ms", "Sweep / the larger"],
        (limits_row(name, workload, card) for name, workload in workloads),
    )


def print_idea_tables(results: Results) -> None:
    workloads = results["workloads"]
    dense_rows = [["Entries in the dense layout", *(f"{dense_share(w):.0%}" for w in workloads.values())]]
    for variant, label in [("sparse", "No dense layout"), ("no-wgmma", "No `wgmma`")]:
        dense_rows.append([label, *(f"{ms(w, variant) / ms(w):.2f}×" for w in workloads.values())])
    print_table("The dense layout", ["", *workloads], dense_rows)

    rows = [["Sparse layout, all on (ms)", *(figure(ms(w, "sparse")) for w in workloads.values())]]
    for variant, label in ABLATIONS.items():
        rows.append([label, *(f"{ms(w, variant) / ms(w, 'sparse'):.2f}×" for w in workloads.values())])
    print_table("Each technique turned off", ["", *workloads], rows)

    loads = {name: w["variants"] for name, w in workloads.items()}
    loads |= {f"{name}, drifting": {v["variant"]: v for v in drift} for name, drift in results["drifts"].items()}
    print_table(
        "Balancing: the sweep, and the slowest block over the mean",
        ["Load", *BALANCINGS.values()],
        ([name, *(balance_cell(variants[b]) for b in BALANCINGS)] for name, variants in loads.items()),
    )


def print_other_tables(results: Results) -> None:
    print_table(
        "A sliding window",
        ["Entries", "Sweep ms", "Append, evict and robust sweep, ms", "RMSE", "Peak GB"],
        (
            [
                f"{window['entries'] / 1e6:,.0f} M",
                figure(window["ms_per_sweep"]),
                figure(window["ms_per_step"]),
                f"{window['rmse']:.4f}",
                figure(window["peak_bytes"] / 1e9),
            ]
            for window in results["windows"]
        ),
    )
    rows = []
    for label, broadcast in [("Every lane its own element", False), ("Four lanes to an element", True)]:
        patterns = [pattern for pattern in results["banks"] if (pattern["column_step"] == 0) == broadcast]
        ratios = [pattern["measured_cycles"] / pattern["predicted_cycles"] for pattern in patterns]
        rows.append([label, str(len(ratios)), f"{min(ratios):.2f} to {max(ratios):.2f}"])
    print_table("The bank-conflict model", ["Patterns", "Count", "Measured / predicted cycles"], rows)


def draw_chart(results: Results, path: Path) -> None:
    workloads = results["workloads"]
    chart = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = chart.subplots()
    for row, workload in enumerate(workloads.values()):
        ours, theirs = ms(workload), workload["torch_ms"]
        axes.plot([ours, theirs], [row, row], color="#c9ced4", linewidth=3, zorder=1)
        axes.annotate(f"{figure(theirs / ours)}×", ((ours * theirs) ** 0.5, row - 0.14), ha="center", weight="bold")
        for value, colour, label, side in [(ours, "#0b6bcb", "Lacuna", -1), (theirs, "#6b7580", "PyTorch", 1)]:
            axes.scatter(value, row, s=70, color=colour, label=None if row else label, zorder=2)
            place: dict[str, Any] = {
                "xytext": (9 * side, 0),
                "textcoords": "offset points",
                "ha": "left" if side > 0 else "right",
            }
            axes.annotate(figure(value), (value, row), va="center", color=colour, **place)
    axes.set_xscale("log")
    axes.margins(x=0.15)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(workloads)), list(workloads))
    axes.set_ylim(len(workloads) - 0.5, -0.7)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_xlabel("milliseconds (logarithmic; further left is faster)")
    axes.set_title(f"One ALS sweep at rank 32, {results['card']['name']}", loc="left")
    axes.legend(frameon=False, loc="upper right")
    with rc_context({"svg.hashsalt": "lacuna", "svg.fonttype": "none"}):
        chart.savefig(path, metadata={"Date": None})


def report(results: Results, chart: Path) -> None:
    print(f"{results['card']['name']}, PyTorch {results['card']['torch']}")
    print_sweep_tables(results)
    print_idea_tables(results)
    print_other_tables(results)
    print(flush=True)
    draw_chart(results, chart)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path)
    args = parser.parse_args()
    report(json.loads(args.results.read_text()), args.chart)


if __name__ == "__main__":
    main()
