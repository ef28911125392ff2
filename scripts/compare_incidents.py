#!/usr/bin/env python3
"""Lists the incidents that `lacuna replay --events` found beside those that `lacuna generate --labels` planted."""

import argparse
import json
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

Incident = dict[str, Any]


def read(path: Path) -> list[Incident]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def finds(found: Incident, planted: Incident) -> bool:
    """It fired while the planted one lasted, and their scopes share a pair."""

    def meet(one: str, other: str) -> bool:
        return one == "*" or fnmatch(one, other)

    scopes = [(planted["origin"], planted["destination"]), (planted["origin"], planted.get("shifted_to", ""))]
    if "added" in planted:  # a fault in a mesh hits both directions
        scopes.append((planted["destination"], planted["origin"]))
    return planted["start"] <= found["fired"] < planted["end"] and any(
        meet(found["origin"], origin) and meet(found["destination"], destination) for origin, destination in scopes
    )


def describe(incident: Incident, time: str) -> str:
    when = incident[time][5:16].replace("T", " ")
    scope = f"{incident['origin']} -> {incident['destination']}"
    if "origins" in incident:
        scope = f"{len(incident['origins'])} hosts <-> {len(incident['destinations'])} hosts"
    is_mesh = "added" in incident or "unit" in incident
    if is_mesh:
        scope += f"  +{incident.get('added') or incident['observed'] - incident['expected']:.3g}"
    return f"{when}  {incident['kind']:{14 if is_mesh else 12}}  {scope}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("planted", type=Path)
    parser.add_argument("found", type=Path)
    args = parser.parse_args()
    planted, others = read(args.planted), read(args.found)

    rows, hits = [], 0
    for incident in planted:
        match = next((found for found in others if finds(found, incident)), None)
        rows.append((incident["start"], describe(incident, "start"), describe(match, "fired") if match else "(missed)"))
        if match:
            others.remove(match)
            hits += 1
    rows += [(found["fired"], "(nothing planted)", describe(found, "fired")) for found in others]

    width = max((len(left) for _, left, _ in rows), default=0)
    print(f"{'PLANTED':{width}}  |  FOUND")
    for _, left, right in sorted(rows):
        print(f"{left:{width}}  |  {right}")
    print(f"\nFound {hits} of {len(planted)} planted incidents; others raised: {len(others)}.")


if __name__ == "__main__":
    main()
