#!/usr/bin/env python3
"""Times the daemon's backfill from a real Prometheus, beside the same requests with their answers thrown away.

backfill.py --lacuna PROGRAM [--peers FOLDER] [--nodes 50] [--days 7]

Bins are a minute wide. The server holds a sample every ten minutes, so it has less to read than most would.
"""

import argparse
import contextlib
import json
import math
import random
import socket
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

SAMPLE_SECONDS = 600


def write_samples(path: Path, nodes: int, days: int) -> None:
    now, rng = int(time.time()), random.Random(1)
    with path.open("w") as file:
        for pair in range(nodes * nodes):
            series, level = f'load{{src="n{pair // nodes}",dst="n{pair % nodes}"}}', rng.lognormvariate(12, 1)
            for second in range(now - days * 86400 - SAMPLE_SECONDS, now, SAMPLE_SECONDS):
                value = level * (2 + math.sin(second / 86400 * math.tau)) * rng.uniform(0.9, 1.1)
                file.write(f"{series} {value} {second}\n")
        file.write("# EOF\n")


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def read(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url) as answer:
            return bytes(answer.read())
    except OSError:
        return b""


@contextlib.contextmanager
def running(log: Path, *command: str | Path) -> Iterator[Callable[[Callable[[], object]], float]]:
    """Yields a function that waits for a condition, and returns the seconds since the program began."""
    began = time.monotonic()

    def wait(condition: Callable[[], object]) -> float:
        while not condition():
            if process.poll() is not None:
                raise SystemExit(log.read_text())
            time.sleep(0.2)
        return time.monotonic() - began

    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
        try:
            yield wait
        finally:
            process.kill()


def backfill(lacuna: str, server: str, days: int, folder: Path) -> tuple[float, float]:
    address, config, log = free_address(), folder / "lacuna.toml", folder / "lacuna.log"
    config.write_text(
        f"listen.http = '{address}'\nstate.directory = 'state'\nwindow.length = '{days}d'\n"
        f"[[prometheus]]\nurl = '{server}'\nquery = 'avg_over_time(load[{SAMPLE_SECONDS}s])'\n"
        "origin_label = 'src'\ndestination_label = 'dst'\n"
    )
    with running(log, lacuna, "serve", "--config", config) as wait:
        fetched = wait(lambda: "the backfill is fetched" in log.read_text())
        return fetched, wait(lambda: b"\nlacuna_analysis_queue_length 0\n" in read(f"http://{address}/metrics"))


def repeat(server: str, query_log: Path) -> float:
    requests = [json.loads(line)["params"] for line in query_log.read_text().splitlines()]
    began = time.monotonic()
    for parameters in requests:
        if not read(f"{server}/api/v1/query_range?{urllib.parse.urlencode(parameters)}"):
            raise SystemExit("a request failed")
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lacuna", metavar="PROGRAM", required=True)
    parser.add_argument("--peers", type=Path, default=".tools/peers/usr/bin", help="has prometheus and promtool")
    parser.add_argument("--nodes", type=int, default=50)
    parser.add_argument("--days", type=int, default=7)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, address = Path(name), free_address()
        samples, store, config = folder / "samples", folder / "tsdb", folder / "prometheus.yml"
        write_samples(samples, args.nodes, args.days)
        create = ["tsdb", "create-blocks-from", "openmetrics", "--quiet", "--max-block-duration=162h"]
        subprocess.run([args.peers / "promtool", *create, samples, store], check=True)
        config.write_text(f"global: {{query_log_file: {folder / 'queries'}}}")
        flags = [f"--config.file={config}", f"--storage.tsdb.path={store}", f"--web.listen-address={address}"]
        with running(folder / "log", args.peers / "prometheus", "--storage.tsdb.retention.time=1y", *flags) as wait:
            wait(lambda: read(f"http://{address}/-/ready"))
            fetched, analysed = backfill(args.lacuna, f"http://{address}", args.days, folder)
            floor = repeat(f"http://{address}", folder / "queries")
    print("| Until the answers are | Seconds | Ratio |\n|---|--:|--:|")
    for stage, seconds in {"thrown away": floor, "stored as bins": fetched, "analysed": analysed}.items():
        print(f"| {stage} | {seconds:.1f} | {seconds / floor:.2f} |")


if __name__ == "__main__":
    main()
