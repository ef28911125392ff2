"""Compares what a program gave with what a release gave."""

import math


def differences(found, expected, tolerance=0.0, path=""):
    """Yields a line for each difference between two JSON values.

    An object may have gained members. A number may differ by `tolerance` of its size.
    """
    if isinstance(expected, dict) and isinstance(found, dict):
        for name, member in expected.items():
            yield from differences(found.get(name, "(absent)"), member, tolerance, f"{path}/{name}")
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, tolerance, f"{path}/{index}")
    elif isinstance(expected, int | float) and isinstance(found, int | float):
        if not math.isclose(found, expected, rel_tol=tolerance):
            yield f"{path}: {found}, not {expected}"
    elif found != expected:
        yield f"{path}: {found!r:.2000}, not {expected!r:.2000}"


def assert_same(found, expected, tolerance=0.0):
    lines = list(differences(found, expected, tolerance))
    assert not lines, "\n".join([f"{len(lines)} differences, beginning with:", *lines[:10]])
