#!/usr/bin/env python3
"""Fails if detection or gap filling gets worse on small generated networks.

    quality_test.py PATH/TO/lacuna [FLAG...]

Flags go to `replay` and to `complete`, so that another setting can be tried with `--config`.
"""

import bisect
import csv
import io
import json
import subprocess
import sys
import tempfile
import unittest
from collections import defaultdict
from datetime import datetime
from pathlib import Path

SEEDS = range(1, 7)

# The traffic is twice as noisy as Abilene's, so that there are both misses and false alarms to count.
DETECTION_NETWORK = "--nodes 8 --duration 10d --calm 2d --incidents-per-day 4 --noise 2"
FILLING_NETWORK = "--nodes 8 --duration 4d --incidents-per-day 0"
GAP_SHARE = 0.3

# Each limit is a little short of what was measured, which is given beside it. Tighten it when the figure improves.
LEAST_RECALL = 0.81  # 0.823, or 158 of 192
MOST_FALSE_ALARMS = 62  # 58 in 60 days
MOST_FILL_ERROR = 0.0975  # 0.0969
MOST_ERROR_OVER_INTERPOLATION = 0.928  # 0.923
COVERAGE_RANGE = (0.88, 0.92)  # 0.890


def lacuna(*arguments, text=None):
    outcome = subprocess.run([sys.argv[1], *map(str, arguments)], input=text, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout


def generate(network, seed, *flags):
    return lacuna("generate", *network.split(), "--seed", seed, *flags)


def analyse(command, output_flag, trace):
    return lacuna(command, "-", output_flag, "-", "--backend=cpu", "--threads=1", *sys.argv[2:], text=trace)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def finds(incident, label):
    """It fired while the planted incident lasted, and at the same origin or destination."""
    ends = ("origin", "destination")
    nodes = {(end, label[end]) for end in ends if label[end] != "*"}
    if "shifted_to" in label:
        nodes.add(("destination", label["shifted_to"]))
    is_there = not nodes or any((end, incident[end]) in nodes for end in ends)
    return is_there and label["start"] <= incident["fired"] < label["end"]


def series_by_pair(text):
    """Each pair's rows, by their time in seconds."""
    series = defaultdict(dict)
    for row in csv.DictReader(io.StringIO(text)):
        series[row["origin"], row["destination"]][datetime.fromisoformat(row["time"]).timestamp()] = row
    return series


def interpolate(measured, times, time):
    """A straight line between the measurements on either side, or the nearest one at either end."""
    after = bisect.bisect(times, time)
    left, right = times[max(after - 1, 0)], times[min(after, len(times) - 1)]
    share = (time - left) / (right - left) if left < right else 0
    return (1 - share) * float(measured[left]["value"]) + share * float(measured[right]["value"])


def hidden_cells(seed):
    """Yields the true value of each, the row that `complete` wrote for it, and its linear interpolation."""
    with_gaps = generate(FILLING_NETWORK, seed, "--gaps", GAP_SHARE)
    measured, filled = series_by_pair(with_gaps), series_by_pair(analyse("complete", "--output", with_gaps))
    for pair, truth in series_by_pair(generate(FILLING_NETWORK, seed, "--gaps", 0)).items():
        times = sorted(measured[pair])
        for time in truth.keys() - measured[pair].keys():
            yield float(truth[time]["value"]), filled[pair][time], interpolate(measured[pair], times, time)


class Quality(unittest.TestCase):
    def test_detection(self):
        planted = found = false_alarms = 0
        labels_file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "labels.jsonl"
        for seed in SEEDS:
            trace = generate(DETECTION_NETWORK, seed, "--labels", labels_file)
            labels = json_lines(labels_file.read_text())
            incidents = json_lines(analyse("replay", "--events", trace))
            planted += len(labels)
            found += sum(any(finds(incident, label) for incident in incidents) for label in labels)
            false_alarms += sum(not any(finds(incident, label) for label in labels) for incident in incidents)
        print(f"found {found} of {planted} planted incidents ({found / planted:.3f}), with {false_alarms} false alarms")
        self.assertGreaterEqual(found / planted, LEAST_RECALL)
        self.assertLessEqual(false_alarms, MOST_FALSE_ALARMS)

    def test_filling(self):
        cells = [cell for seed in SEEDS for cell in hidden_cells(seed)]
        volume = sum(truth for truth, _, _ in cells)
        error = sum(abs(float(row["value"]) - truth) for truth, row, _ in cells) / volume
        share = error / (sum(abs(line - truth) for truth, _, line in cells) / volume)
        coverage = sum(float(row["low"]) <= truth <= float(row["high"]) for truth, row, _ in cells) / len(cells)
        print(f"filled {len(cells)} cells with an error of {error:.4f} of their volume, which is {share:.3f} of")
        print(f"linear interpolation's; the 90% interval covered {coverage:.3f}")
        self.assertLessEqual(error, MOST_FILL_ERROR)
        self.assertLessEqual(share, MOST_ERROR_OVER_INTERPOLATION)
        self.assertTrue(COVERAGE_RANGE[0] <= coverage <= COVERAGE_RANGE[1], coverage)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    unittest.main(argv=sys.argv[:1])
