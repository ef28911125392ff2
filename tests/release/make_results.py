#!/usr/bin/env python3
"""Writes results/ with the given program, and first any recording that is not in recordings/."""

import gzip
import lzma
import math
import random
from datetime import datetime

import ipfix
from cases import CASES, RECORDINGS, RESULTS, complete, replay, rows_of
from program import require_program, run

START = int(datetime.fromisoformat("2025-01-06T00:00:00Z").timestamp())


def generate(flags):
    """The rows of a generated trace, as (minutes from its start, origin, destination, value)."""
    return [
        ((int(datetime.fromisoformat(time).timestamp()) - START) // 60, origin, destination, float(value))
        for time, origin, destination, value in map(dict.values, rows_of(run("generate", *flags.split())))
    ]


def trace(rows, header="time,origin,destination,value"):
    """Values keep three digits, so that the file is small."""
    lines = [
        ",".join([str(START + 60 * minute), origin, destination, f"{value:.3g}", *rest])
        for minute, origin, destination, value, *rest in rows
    ]
    return "\n".join([header, *lines, ""]).encode()


def gaps():
    """Every kind of incident, with a tenth of the cells missing."""
    return trace(generate("--nodes 6 --duration 4d --bin 15m --calm 2d --incidents-per-day 4 --gaps 0.1 --seed 1"))


def measures():
    """Sampled bytes and packets. For half an hour, what one node receives comes in very small packets."""
    sizes = random.Random(2)
    rows = generate("--nodes 4 --duration 36h --calm 12h --incidents-per-day 4 --sampling 1000 --seed 2")
    victim = rows[0][2]
    both = []
    for minute, origin, destination, value in rows:
        packet_bytes = 60 if destination == victim and 600 <= minute < 630 else sizes.uniform(750, 850)
        both.append((minute, origin, destination, value, "bytes"))
        both.append((minute, origin, destination, value / packet_bytes, "packets"))
    return trace(both, "time,origin,destination,value,measure")


def topology():
    """The ring of topology.toml. A link fails, and later a node."""
    rows = generate("--nodes 9 --duration 10h --incidents-per-day 0 --seed 3")
    names = sorted({origin for _, origin, _, _ in rows})
    changed = []
    for minute, origin, destination, value in rows:
        ends = names.index(origin), names.index(destination)
        crosses_from_last_to_first = abs(ends[0] - ends[1]) > len(names) / 2
        is_hit = (360 <= minute < 400 and crosses_from_last_to_first) or (480 <= minute < 520 and 4 in ends)
        changed.append((minute, f"r{ends[0]}", f"r{ends[1]}", value * (0.1 if is_hit else 1)))
    return trace(changed)


def sampled_flows(origin, minute, noise):
    """What one node sends in a minute. Node 0 floods one host, and later all of them flood another."""
    span = START + 60 * minute, START + 60 * (minute + 1)
    source = f"10.{origin}.0.1"
    for destination in sorted({0, 1, 2, 3} - {origin}):
        usual = 100 * (1 + origin + destination) * (1 + 0.2 * math.sin(minute / 100))
        packets = round(usual * noise.uniform(0.9, 1.1))
        if (origin, destination) != (3, 1) or not 270 <= minute < 285:
            yield ipfix.Flow(
                source, f"10.{destination}.0.2", ipfix.TCP, 443, 50000, ipfix.ACK, 800 * packets, packets, *span
            )
    if origin == 0 and 20 <= minute < 26:
        yield ipfix.Flow(source, "10.2.0.7", ipfix.UDP, 123, 40000, 0, 468 * 30_000, 30_000, *span)
    if origin != 3 and 230 <= minute < 240:
        yield ipfix.Flow(source, "10.3.0.9", ipfix.TCP, 40000, 80, ipfix.SYN, 40 * 8_000, 8_000, *span)


def flows():
    """Five hours from two exporters, with two floods, a black hole, a silent exporter and lost datagrams."""
    noise = random.Random(4)
    origins_of = {"192.0.2.1": (0, 1), "192.0.2.2": (2, 3)}
    lost_minutes = {"192.0.2.1": (100, 150), "192.0.2.2": range(200, 215)}
    records_sent = dict.fromkeys(origins_of, 0)
    datagrams = []
    for minute in range(310):
        time = START + 60 * (minute + 1)
        for exporter, origins in origins_of.items():
            sent = [flow for origin in origins for flow in sampled_flows(origin, minute, noise)]
            message = ipfix.message(time, records_sent[exporter], ipfix.templates(100) + ipfix.records(sent))
            records_sent[exporter] += 1 + len(sent)
            if minute not in lost_minutes[exporter]:
                datagrams.append((time, exporter, message))
    return ipfix.capture(datagrams)


def main():
    require_program()
    makers = {"gaps.csv.gz": gaps, "measures.csv.gz": measures, "topology.csv.gz": topology, "flows.pcap.gz": flows}
    for name, make in makers.items():
        if not (RECORDINGS / name).exists():
            (RECORDINGS / name).write_bytes(gzip.compress(make(), mtime=0))
    for case in CASES:
        folder = RESULTS / case
        folder.mkdir(parents=True, exist_ok=True)
        events, scores = replay(case)
        estimates, measured = complete(case)
        (folder / "events.jsonl").write_text(events)
        for name, text in {"scores.csv": scores, "estimates.csv": estimates, "measured.json": measured}.items():
            (folder / f"{name}.xz").write_bytes(lzma.compress(text.encode()))


if __name__ == "__main__":
    main()
