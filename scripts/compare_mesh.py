#!/usr/bin/env python3
"""Says how close `lacuna complete` came to the pairs of a generated mesh that were never probed."""

import argparse
import csv
import statistics
from collections.abc import Iterator
from pathlib import Path


def rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open() as file:
        yield from csv.DictReader(file)


def pair_of(row: dict[str, str]) -> tuple[str, str]:
    return row["origin"], row["destination"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probed", type=Path, help="the trace that was filled")
    parser.add_argument("filled", type=Path)
    parser.add_argument("whole", type=Path, help="the same mesh with every pair probed")
    args = parser.parse_args()
    probed = set(map(pair_of, rows(args.probed)))
    truth = {(row["time"], pair_of(row)): float(row["value"]) for row in rows(args.whole) if pair_of(row) not in probed}
    errors = [
        abs(float(row["value"]) / true - 1)
        for row in rows(args.filled)
        if (true := truth.get((row["time"], pair_of(row))))
    ]
    pairs = len(probed) + len({pair for _, pair in truth})
    print(f"Probed {len(probed)} of {pairs} pairs ({len(probed) / pairs:.0%}).", end=" ")
    print(f"The median error on the rest is {statistics.median(errors):.1%}.")


if __name__ == "__main__":
    main()
