"""What the page's tests share: a browser, a scratch folder, and a trace whose every value is known."""

import csv
import io
import os
import random
import shutil
import subprocess
import sys
import tempfile
import unittest
from datetime import UTC, datetime, timedelta
from pathlib import Path

from browser import Browser

SKIPPED = 77

SCRIPT = "</script><script>document.title='ran'</script>"
MARKUP = "<img src=x onerror=\"document.title='ran'\">&amp;{{script}}<!--"
LINES = "two\nlines\u202e \"quoted\" '=1+1' #&%"
SHOWN_LINES = "two\\x0alines\\u202e \"quoted\" '=1+1' #&%"
NODES = ["ams", SCRIPT, MARKUP, LINES]

BINS = 720
FLOOD = range(576, 588)  # SCRIPT sends LINES 800,000, where 80,000 is usual
GAP = range(560, 568)  # nothing is measured for that pair


def time_of(bin_: int) -> str:
    return (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=5 * bin_)).strftime("%Y-%m-%dT%H:%M:%SZ")


def trace(bins: range) -> str:
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(["time", "origin", "destination", "value"])
    for bin_ in bins:
        noise = random.Random(bin_)
        for pair in range(16):
            origin, destination = NODES[pair // 4], NODES[pair % 4]
            value = (pair + 1) * noise.randint(9700, 10300)
            if (origin, destination) == (SCRIPT, LINES):
                if bin_ in GAP:
                    continue
                value = 800_000 if bin_ in FLOOD else value
            rows.writerow([time_of(bin_), origin, destination, value])
    return text.getvalue()


def lacuna(*arguments: str | Path) -> list[str | Path]:
    return [os.environ["LACUNA_PROGRAM"], *arguments]


def run(*arguments: str | Path) -> None:
    outcome = subprocess.run(lacuna(*arguments), capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stderr


class PageTest(unittest.TestCase):
    folder: Path
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        cls.browser = Browser("chromium", cls.folder / "profile")
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self) -> None:
        complaints, self.browser.complaints = self.browser.complaints, []
        self.assertEqual(complaints, [])

    def figures(self, selector: str) -> dict[str, str]:
        return dict(zip(self.browser.texts(f"{selector} dt"), self.browser.texts(f"{selector} dd"), strict=True))


def main() -> None:
    if shutil.which("chromium") is None:
        print("chromium is not installed; scripts/setup peers installs it")
        sys.exit(1 if "peers" in os.environ.get("LACUNA_REQUIRE", "") else SKIPPED)
    unittest.main()
