#!/usr/bin/env python3
"""Posts nine days of generated traffic to a daemon, and prints its peak memory and its disk for each entry.

footprint.py --lacuna PROGRAM [--nodes N] [--bin 5m]
"""

import argparse
import contextlib
import itertools
import json
import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

CONFIG = """
listen.http = "127.0.0.1:0"
state.directory = "state"
model.backend = "{backend}"
window = {{bin = "{bin}", lateness = "0s"}}
"""
ROWS_A_BODY = 50_000
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def metric(url: str, name: str) -> float:
    text = OPENER.open(f"{url}/metrics").read().decode()
    return sum(map(float, re.findall(rf"^lacuna_{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)))


def await_analysis(url: str) -> None:
    while metric(url, "analysis_queue_length") > 0:
        time.sleep(0.01)


def post_trace(url: str, options: argparse.Namespace) -> None:
    generate = [
        options.lacuna,
        "--quiet",
        "generate",
        "--duration",
        "9d",
        "--nodes",
        options.nodes,
        "--bin",
        options.bin,
    ]
    with subprocess.Popen(generate, stdout=subprocess.PIPE) as generator:
        assert generator.stdout is not None
        header = generator.stdout.readline()
        # A body holds whole bins, or the rest of its last one would be late.
        body = [header]
        for _, rows in itertools.groupby(generator.stdout, lambda row: row[: row.index(b",")]):
            body.extend(rows)
            if len(body) >= ROWS_A_BODY:
                OPENER.open(f"{url}/api/v1/measurements", b"".join(body)).read()
                await_analysis(url)
                body = [header]


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


@contextlib.contextmanager
def serving(lacuna: str, width: str, folder: Path, *flags: str, backend: str = "cpu") -> Iterator[tuple[str, int]]:
    """Yields the URL and the process id of a daemon whose state is in the folder."""
    (folder / "lacuna.toml").write_text(CONFIG.format(bin=width, backend=backend))
    command = [lacuna, "serve", "--config", str(folder / "lacuna.toml"), *flags]
    log = folder / "log"
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as daemon:
        try:
            while not (found := re.search(r"serving on (http://\S+)", log.read_text())):
                if daemon.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.1)
            yield found[1], daemon.pid
        finally:
            daemon.terminate()


def measure(options: argparse.Namespace, folder: Path) -> dict[str, float]:
    with serving(options.lacuna, options.bin, folder) as (url, pid):
        post_trace(url, options)
        entries, peak = metric(url, "window_entries"), peak_bytes(pid)
    disk = sum(file.stat().st_size for file in (folder / "state").iterdir())
    return {
        "entries": entries,
        "peak_mb": round(peak / 1e6),
        "peak_bytes_an_entry": round(peak / entries, 1),
        "disk_mb": round(disk / 1e6),
        "disk_bytes_an_entry": round(disk / entries, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lacuna", metavar="PROGRAM", required=True)
    parser.add_argument("--nodes", default="100")
    parser.add_argument("--bin", default="5m")
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(parser.parse_args(), Path(folder))))


if __name__ == "__main__":
    main()
