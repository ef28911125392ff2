#!/usr/bin/env python3
"""Writes states/VERSION/ with the given program. It refuses to replace a folder that is there."""

import json
import socket
import struct
import tempfile
import time
from pathlib import Path

import ipfix
import network
from program import require_program, run
from servers import Broker, Daemon, Webhook


def keep_state(folder, path):
    log = folder / "state/lacuna.db-wal"
    assert not log.exists() or log.stat().st_size == 0, "the state is not all in one file"
    network.keep(path, (folder / "state/lacuna.db").read_bytes())


def make_daemon(scratch, fixtures):
    with Webhook() as webhook:
        # A datagram sets the daemon going by the wall clock, so the templates are sent in a run of their own.
        with Daemon(scratch, network.SETTINGS) as daemon:
            daemon.send_datagram(ipfix.message(int(time.time()), 0, ipfix.templates(network.SAMPLING_RATE)))
            daemon.wait_for_metric("lacuna_flow_datagrams_total", 1)
        with Daemon(scratch, network.SETTINGS) as daemon:
            for bins in network.MAINTENANCE_OF_NODE_0:
                span = {"from": network.time_of(bins.start), "until": network.time_of(bins.stop)}
                daemon.api(
                    "maintenance", json.dumps({"node": f"AS{network.FIRST_AS_NUMBER}", "comment": "line card"} | span)
                )
            network.feed(daemon, 0, network.WEBHOOK_FAILS_AT)
            daemon.wait_for_metric("lacuna_notifications_total", 3, "delivered")
            webhook.is_down = True
            network.feed(daemon, network.WEBHOOK_FAILS_AT, network.SAVED_AT)
            view, window = network.view(daemon), network.window_size(daemon)
        assert webhook.told == [("firing", 1), ("resolved", 1), ("firing", 2)], webhook.told
    assert [incident["end"] is None for incident in view["incidents"]["incidents"]] == [False, True, False]
    keep_state(scratch, fixtures / "daemon.db.xz")
    network.keep(fixtures / "daemon.json.xz", json.dumps(view | {"window": window}).encode())


def bin_of(message):
    (number,) = struct.unpack_from("<q", message[1], 32)
    return number - network.START // network.BIN_SECONDS


def make_spools(scratch):
    """The edges' broker is a port that is held here, and that takes no connection."""
    with socket.socket() as absent_broker:
        absent_broker.bind(("127.0.0.1", 0))
        for name, exporter in network.EDGES.items():
            with Daemon(scratch / name, network.edge_settings(name, absent_broker.getsockname()[1])) as edge:
                edge.api("measurements", network.flow_log(network.CLUSTER_BINS, exporter))
                edge.wait_for_metric("lacuna_cluster_spool_bins", len(network.CLUSTER_BINS))


def publish_spools(scratch):
    with Broker(scratch / "edges-broker", network.MOST_MESSAGE_BYTES) as broker:
        for name in network.EDGES:
            with Daemon(scratch / name, network.edge_settings(name, broker.port)) as edge:
                edge.wait_for_metric("lacuna_cluster_published_bins_total", len(network.CLUSTER_BINS))
        return sorted(broker.take_heard(), key=bin_of)


def make_analyser(scratch, messages):
    """Returns the readings."""
    scratch.mkdir()
    with (
        Broker(scratch / "broker", network.MOST_MESSAGE_BYTES) as broker,
        Daemon(scratch, network.analyser_settings(broker.port)) as analyser,
    ):
        network.publish_until_closed(broker, analyser, messages, network.CLUSTER_BINS[-1])
        return network.readings(analyser, network.WHOLE_CLUSTER_BINS)


def make_cluster(scratch, fixtures):
    make_spools(scratch)
    keep_state(scratch / "east", fixtures / "edge.db.xz")
    messages = publish_spools(scratch)
    cluster = {
        "messages": [(subject, data.hex()) for subject, data in messages],
        "readings": make_analyser(scratch / "whole", messages),
    }
    network.keep(fixtures / "cluster.json.xz", json.dumps(cluster).encode())
    late_from = network.WHOLE_CLUSTER_BINS[-1]
    in_time = [message for message in messages if message[0].endswith(".east") or bin_of(message) < late_from]
    make_analyser(scratch / "waiting", in_time)
    keep_state(scratch / "waiting", fixtures / "analyser.db.xz")


def main():
    require_program()
    fixtures = network.STATES / run("--version").split()[-1]
    fixtures.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        make_daemon(Path(scratch) / "daemon", fixtures)
        make_cluster(Path(scratch), fixtures)


if __name__ == "__main__":
    main()
