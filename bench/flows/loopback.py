#!/usr/bin/env python3
"""Sends the same flows over loopback to `lacuna serve` and to nfcapd; compares loss and CPU time per record."""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import suppress
from itertools import product
from pathlib import Path
from random import uniform

# One-second bins and a short window make the model refit many times in a run.
CONFIG = """
[listen]
flows = ["127.0.0.1:{port}"]
http = "127.0.0.1:0"
[flows]
sockets = {sockets}
[window]
bin = "1s"
length = "3m"
lateness = "3s"
[model]
backend = "cpu"
threads = 1
rank = 8
[mapping]
prefix_file = "prefixes.csv"
"""


def free_port() -> int:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def cpu_seconds(task: Path) -> float:
    """User and system time of a process or a thread, given its folder in /proc."""
    fields = (task / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def receiving_seconds(pid: int) -> float:
    """The time of Lacuna's threads that receive, decode, map and count."""
    seconds = 0.0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):  # a refit's thread may end meanwhile
            if "receive" in (task / "comm").read_text():
                seconds += cpu_seconds(task)
    return seconds


def wait_for(log: Path, pattern: str) -> str:
    for _ in range(600):
        if found := re.search(pattern, log.read_text()):
            return found[1]
        time.sleep(0.1)
    raise SystemExit(f"it did not start:\n{log.read_text()}")


def send(options: argparse.Namespace, port: int, pid: int) -> tuple[dict[str, float], float]:
    """What was sent, and the CPU time that the receiver took meanwhile."""
    before = cpu_seconds(Path(f"/proc/{pid}"))
    rate = options.rate / options.senders
    command = [options.build / "lacuna-flow-bench", "send", options.protocol, port, rate, options.seconds]
    senders = [
        subprocess.Popen([str(word) for word in (*command, sender)], stdout=subprocess.PIPE)
        for sender in range(options.senders)
    ]
    parts = [json.loads(sender.communicate()[0]) for sender in senders]
    sent = {"records": sum(part["records"] for part in parts), "seconds": max(part["seconds"] for part in parts)}
    time.sleep(1)
    return sent, cpu_seconds(Path(f"/proc/{pid}")) - before


def result(sent: dict[str, float], received: float, cpu: float) -> dict[str, float]:
    return {
        "records_per_second": round(sent["records"] / sent["seconds"]),
        "lost": sent["records"] - received,
        "cpu_ns_per_record": round(1e9 * cpu / received, 1),
    }


def history(options: argparse.Namespace) -> bytes:
    """Enough of a past, at about the level of what will be sent, for the model to be fitted from the start."""
    packets = options.rate * 10_500 / options.nodes**2
    rows = ["time,origin,destination,measure,value"]
    now = int(time.time())
    for second, origin, destination in product(range(now - 120, now - 5), *[range(options.nodes)] * 2):
        for measure, level in ("packets", packets), ("bytes", 764 * packets):
            rows.append(f"{second},node-{origin},node-{destination},{measure},{level * uniform(0.9, 1.1):.0f}")
    return "\n".join(rows).encode()


def run_lacuna(options: argparse.Namespace, folder: Path) -> dict[str, float]:
    port, log = free_port(), folder / "lacuna.log"
    prefixes = subprocess.check_output([options.build / "lacuna-flow-bench", "prefixes", str(options.nodes)])
    (folder / "prefixes.csv").write_bytes(prefixes)
    (folder / "lacuna.toml").write_text(CONFIG.format(port=port, sockets=options.sockets or '"auto"'))
    command = [options.build / "lacuna", "serve", "--config", folder / "lacuna.toml"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def total(name: str) -> float:
        metrics = opener.open(f"{url}/metrics").read().decode()
        return sum(map(float, re.findall(rf"^lacuna_{name}(?:{{.*}})? (\S+)$", metrics, re.MULTILINE)))

    with log.open("w") as output, subprocess.Popen(command, stderr=output) as daemon:
        try:
            url = wait_for(log, r"serving on (http://127\.0\.0\.1:\d+)")
            opener.open(f"{url}/api/v1/measurements", history(options)).read()
            while total("bins_total") < 115:
                time.sleep(0.2)
            refits = total("refits_total")
            sent, cpu = send(options, port, daemon.pid)
            return result(sent, total("flow_records_total"), cpu) | {
                "receiving_ns_per_record": round(1e9 * receiving_seconds(daemon.pid) / sent["records"], 1),
                "refits": total("refits_total") - refits,
            }
        finally:
            daemon.terminate()


def run_nfcapd(options: argparse.Namespace, folder: Path) -> dict[str, float]:
    port, log = free_port(), folder / "nfcapd.log"
    (folder / "flows").mkdir()
    command = ["nfcapd", "-b", "127.0.0.1", "-p", str(port), "-w", str(folder / "flows"), "-B", str(32 << 20)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as daemon:
        try:
            wait_for(log, "(Startup)")
            sent, cpu = send(options, port, daemon.pid)
        finally:
            daemon.terminate()
    return result(sent, sum(map(int, re.findall(r"Flows: (\d+)", log.read_text()))), cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=lambda name: Path(name).resolve(), default="build")
    parser.add_argument("--protocol", choices=["netflow5", "netflow9", "ipfix"], default="netflow9")
    parser.add_argument("--rate", type=int, default=1_000_000, help="records a second")
    parser.add_argument("--senders", type=int, default=1, help="processes that share that rate, with 16 exporters each")
    parser.add_argument("--sockets", type=int, help="of the daemon, if not its default")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--nodes", type=int, default=32)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ours = run_lacuna(options, Path(folder))
        if shutil.which("nfcapd") is None:
            print(json.dumps({"lacuna": ours}))
            return
        theirs = run_nfcapd(options, Path(folder))
    ratio = round(ours["cpu_ns_per_record"] / theirs["cpu_ns_per_record"], 2)
    print(json.dumps({"lacuna": ours, "nfcapd": theirs, "cpu_ratio": ratio}))


if __name__ == "__main__":
    main()
