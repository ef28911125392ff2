"""The recordings, the settings with which each is run, and what is kept of a run."""

import csv
import io
import json
import tempfile
from pathlib import Path

from program import HERE, run

RECORDINGS = HERE / "recordings"
RESULTS = HERE / "results"

CASES = {
    "gaps": ["gaps.csv.gz"],
    "rank-0": ["gaps.csv.gz", "--rank", "0"],
    "tucker": ["gaps.csv.gz", "--solver", "tucker"],
    "sgd": ["gaps.csv.gz", "--solver", "sgd"],
    "measures": ["measures.csv.gz", "--config", "measures.toml"],
    "topology": ["topology.csv.gz", "--config", "topology.toml"],
    "flows": ["flows.pcap.gz", "--config", "flows.toml"],
}


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def replay(case):
    """Returns the texts of the events and of the scores."""
    with tempfile.TemporaryDirectory() as folder:
        scores = Path(folder) / "scores.csv"
        events = run("replay", *CASES[case], "--backend=cpu", "--events=-", "--scores", scores, folder=RECORDINGS)
        return events, scores.read_text()


def complete(case):
    """Returns the texts of the estimated rows, and of the count and sum of each pair's measured rows."""
    text = run("complete", *CASES[case], "--backend=cpu", "--output=-", folder=RECORDINGS)
    header, *lines = text.splitlines(keepends=True)
    estimates, measured = [header], {}
    for line, row in zip(lines, rows_of(text), strict=True):
        if row["estimated"] == "1":
            estimates.append(line)
            continue
        pair = measured.setdefault(f"{row['origin']} {row['destination']} {row.get('measure', 'value')}", [0, 0.0])
        pair[0] += 1
        pair[1] += float(row["value"])
    return "".join(estimates), json.dumps(measured)
