"""Runs the program that is named first on the command line."""

import subprocess
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent


def command(*arguments):
    return [Path(sys.argv[1]).resolve(), *map(str, arguments)]


def run(*arguments, folder=None):
    """Returns what the program wrote to its standard output."""
    outcome = subprocess.run(command(*arguments), cwd=folder, capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout


def require_program():
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_file():
        sys.exit(f"usage: {sys.argv[0]} PATH/TO/lacuna")


def main():
    """Runs the tests. Arguments after the program go to unittest."""
    require_program()
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
