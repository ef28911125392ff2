"""The network whose state is kept in states/: its traffic, its settings, and how a daemon's view of it is read.

Every kept state depends on this traffic and these settings, so they must not change. Bins are five minutes wide and
are counted from START. They are posted as a backfill, in which the wall clock plays no part.
"""

import json
import lzma
import random
from datetime import UTC, datetime
from itertools import permutations

from program import HERE
from servers import Webhook

STATES = HERE / "states"

START = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())
BIN_SECONDS = 300
NODES = range(4)
FIRST_AS_NUMBER = 64496
SAMPLING_RATE = 100

# The daemon is left to pick its nodes, so that it has a mapping to save.
SETTINGS = "listen.flows = ['127.0.0.1:0']\n" + Webhook.SETTINGS

# Each fault is an origin, a destination, its bins, and what their traffic is multiplied by.
FAULTS = [
    (0, 1, range(40, 43), 20),  # Incident 1.
    (0, 2, range(49, 51), 20),  # Under maintenance.
    (2, 3, range(56, 78), 20),  # Incident 2, which is open when the state is saved.
    (1, 0, range(61, 64), 20),  # Incident 3, which the webhook misses.
    (0, 2, range(84, 87), 20),  # Under maintenance.
    (3, 1, range(94, 97), 20),  # Incident 4.
]
MAINTENANCE_OF_NODE_0 = [range(48, 52), range(83, 88)]
WEBHOOK_FAILS_AT, SAVED_AT, RECOVERS_AT, ENDS_AT = 60, 72, 78, 104

# In the cluster, each edge sees half of every pair's traffic.
EDGES = {"east": "192.0.2.1", "west": "192.0.2.2"}
CLUSTER_BINS = range(6)
WHOLE_CLUSTER_BINS = CLUSTER_BINS[:-1]  # The last bin of a posted flow log is only a lower bound.
MOST_MESSAGE_BYTES = 800  # Less than a bin, so that bins are split.
CLUSTER_MAPPING = "".join(f"[[node]]\nname = 'n{node}'\nprefixes = ['10.{node}.0.0/16']\n" for node in NODES)


def start_of(bin_):
    return START + BIN_SECONDS * bin_


def time_of(bin_):
    return datetime.fromtimestamp(start_of(bin_), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def flow_log(bins, exporter="192.0.2.1"):
    """One flow for each pair and bin, as GoFlow2 writes them."""
    lines = []
    for bin_ in bins:
        noise = random.Random(f"{exporter} {bin_}")
        for origin, destination in permutations(NODES, 2):
            factor = next((fault[3] for fault in FAULTS if fault[:2] == (origin, destination) and bin_ in fault[2]), 1)
            packets = int(factor * 30_000 * (2 + origin + destination) * (0.95 + 0.1 * noise.random()))
            flow = {
                "type": "IPFIX",
                "sampler_address": exporter,
                "time_received_ns": start_of(bin_ + 1) * 10**9,
                "time_flow_start_ns": start_of(bin_) * 10**9,
                "time_flow_end_ns": start_of(bin_ + 1) * 10**9,
                "sampling_rate": 1,
                "src_addr": f"10.{origin}.0.1",
                "dst_addr": f"10.{destination}.0.2",
                "src_as": FIRST_AS_NUMBER + origin,
                "dst_as": FIRST_AS_NUMBER + destination,
                "bytes": 800 * packets,
                "packets": packets,
            }
            lines.append(json.dumps(flow))
    return "\n".join(lines)


def feed(daemon, first_bin, end_bin):
    daemon.api("measurements", flow_log(range(first_bin, end_bin)))
    daemon.wait_for_metric("lacuna_last_bin_timestamp_seconds", start_of(end_bin - 1))


def entries_fed(first_bin, end_bin):
    """Bytes and packets for each pair. A feed's first and last bins are lower bounds, which the window leaves out."""
    return 2 * len(NODES) * (len(NODES) - 1) * (end_bin - first_bin - 2)


def edge_settings(name, broker_port):
    return cluster_settings("edge", broker_port, f"cluster.name = '{name}'")


def analyser_settings(broker_port):
    return cluster_settings("analyser", broker_port, "cluster.patience = '2s'")


def cluster_settings(role, broker_port, more):
    return f"cluster.role = '{role}'\ncluster.brokers = ['nats://127.0.0.1:{broker_port}']\n{more}\n{CLUSTER_MAPPING}"


def publish_until_closed(broker, analyser, messages, last_bin):
    """An analyser closes bins only when a message comes after its patience, so the last one is repeated."""
    analyser.wait_for_metric("lacuna_cluster_connected", 1)
    broker.publish(messages)

    def has_closed():
        broker.publish(messages[-1:])
        return analyser.metric("lacuna_last_bin_timestamp_seconds") == start_of(last_bin)

    analyser.wait_for(has_closed)


def readings(daemon, bins):
    return [daemon.api(f"matrix?time={time_of(bin_)}&measure={unit}") for bin_ in bins for unit in ("bytes", "packets")]


def view(daemon):
    """What the API and the metrics show of the state as it is saved."""
    counts = ["lacuna_flow_nodes", "lacuna_incidents_active"]
    return {
        "incidents": daemon.api("incidents"),
        "maintenance": daemon.api("maintenance"),
        "readings": readings(daemon, range(SAVED_AT)),
        "metrics": {name: daemon.metric(name) for name in counts},
    }


def window_size(daemon):
    """The metrics have it only after a bin has been analysed."""
    return {"bins": daemon.metric("lacuna_window_bins", "bytes"), "entries": daemon.metric("lacuna_window_entries")}


def keep(path, data):
    path.write_bytes(lzma.compress(data))


def kept(path):
    return lzma.decompress(path.read_bytes())


def unpack_state(path, folder):
    """Makes a state directory for a daemon in `folder`, and returns its file."""
    (folder / "state").mkdir(parents=True)
    (folder / "state/lacuna.db").write_bytes(kept(path))
    return folder / "state/lacuna.db"
