#!/usr/bin/env python3
"""The program finds the same incidents, scores and filled values as the one that wrote results/."""

import json
import lzma
import unittest

from cases import CASES, RESULTS, complete, replay, rows_of
from compare import assert_same
from program import main

# These are shares of a number's size, and allow for the rounding of other processors and compilers. Ids and counts are
# too small to be let off by them. Scores differ by up to 1e-4. Training magnifies rounding, so estimates agree this
# well only among processors that fuse multiplication and addition, which those from before AVX2 do not.
REPLAY_TOLERANCE = 1e-3
FILL_TOLERANCE = 5e-3
MEASURED_TOLERANCE = 1e-9

# A lower score is not written, so one that is close to this may be in only one of two files.
LEAST_WRITTEN_SCORE = 1.0


def kept(case, name):
    return lzma.decompress((RESULTS / case / f"{name}.xz").read_bytes()).decode()


def incidents(text):
    return [json.loads(line) for line in text.splitlines()]


def by_cell(text, *columns):
    rows = rows_of(text)
    cells = {
        " ".join([row["time"], row["origin"], row["destination"], row.get("measure", "value")]): {
            column: float(row[column]) for column in columns
        }
        for row in rows
    }
    assert len(cells) == len(rows), "a cell is written twice"
    return cells


class Results(unittest.TestCase):
    def test_replay(self):
        for case in CASES:
            events, scores = replay(case)
            with self.subTest(case, output="events"):
                expected = incidents((RESULTS / case / "events.jsonl").read_text())
                assert_same(incidents(events), expected, REPLAY_TOLERANCE)
            with self.subTest(case, output="scores"):
                found, expected = by_cell(scores, "score"), by_cell(kept(case, "scores.csv"), "score")
                unwritten = dict.fromkeys(found | expected, {"score": LEAST_WRITTEN_SCORE})
                assert_same(unwritten | found, unwritten | expected, REPLAY_TOLERANCE)

    def test_complete(self):
        for case in CASES:
            estimates, measured = complete(case)
            with self.subTest(case, output="estimates"):
                found = by_cell(estimates, "value", "low", "high")
                expected = by_cell(kept(case, "estimates.csv"), "value", "low", "high")
                assert_same(found, expected, FILL_TOLERANCE)
                self.assertEqual(len(found), len(expected))
            with self.subTest(case, output="measured"):
                found, expected = json.loads(measured), json.loads(kept(case, "measured.json"))
                assert_same(found, expected, MEASURED_TOLERANCE)
                self.assertEqual(len(found), len(expected))


if __name__ == "__main__":
    main()
