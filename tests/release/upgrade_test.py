#!/usr/bin/env python3
"""The program takes over the state of each release, with nothing lost and nothing told twice."""

import json
import tempfile
import time
import unittest
from pathlib import Path

import ipfix
import network
from compare import assert_same
from program import main
from servers import Broker, Daemon, Webhook

RELEASES = sorted(network.STATES.iterdir())
assert RELEASES

# A rate that is worked out again may be rounded otherwise.
RATE_TOLERANCE = 1e-6


def for_each_release(test):
    """Gives the test a release's fixtures and an empty folder."""

    def each(self):
        for release in RELEASES:
            with self.subTest(release.name), tempfile.TemporaryDirectory() as folder:
                test(self, release, Path(folder))

    return each


def summary(incident):
    return {
        name: incident[name] for name in ("id", "origin", "destination", "kind", "severity", "fired", "start", "end")
    }


class UpgradeCase(unittest.TestCase):
    def check_upgrade(self, release, folder, settings=""):
        saved = json.loads(network.kept(release / "daemon.json.xz"))
        saved_window = saved.pop("window")
        first, second, third = map(summary, saved["incidents"]["incidents"])
        missed = [("firing", 3), ("resolved", 3)]
        with Webhook() as webhook:
            with Daemon(folder, settings + network.SETTINGS) as daemon:
                assert_same(network.view(daemon), saved, RATE_TOLERANCE)
                daemon.wait_for(lambda: daemon.metric("lacuna_notifications_total", "delivered") >= len(missed))
                self.assertEqual(webhook.told, missed)
            # The second start reads what the program itself has saved.
            with Daemon(folder, settings + network.SETTINGS) as daemon:
                assert_same(network.view(daemon), saved, RATE_TOLERANCE)
                network.feed(daemon, network.SAVED_AT, network.RECOVERS_AT)
                incidents = daemon.api("incidents")["incidents"]
                self.assertEqual(list(map(summary, incidents)), [first, second, third])
                self.assertGreater(incidents[1]["excess"], saved["incidents"]["incidents"][1]["excess"])
                entries = saved_window["entries"] + network.entries_fed(network.SAVED_AT, network.RECOVERS_AT)
                self.assertEqual(network.window_size(daemon), {"bins": network.RECOVERS_AT, "entries": entries})

                network.feed(daemon, network.RECOVERS_AT, network.ENDS_AT)
                *old, new = map(summary, daemon.api("incidents")["incidents"])
                self.assertEqual(old, [first, second | {"end": network.time_of(network.RECOVERS_AT)}, third])
                self.assertEqual((new["id"], new["start"]), (4, network.time_of(network.FAULTS[-1][2].start)))
                daemon.wait_for(lambda: ("resolved", 4) in webhook.told)
        self.assertEqual(webhook.told, [*missed, ("resolved", 2), ("firing", 4), ("resolved", 4)])


class Single(UpgradeCase):
    @for_each_release
    def test_everything_is_kept_and_the_open_incident_goes_on(self, release, folder):
        network.unpack_state(release / "daemon.db.xz", folder)
        self.check_upgrade(release, folder)

    @for_each_release
    def test_flows_are_decoded_and_scaled_without_a_fresh_template(self, release, folder):
        network.unpack_state(release / "daemon.db.xz", folder)
        now = int(time.time())
        flow = ipfix.Flow("10.0.0.1", "10.1.0.2", ipfix.TCP, 443, 50000, ipfix.ACK, 2400, 3, now, now)
        with Webhook(), Daemon(folder, network.SETTINGS) as daemon:
            daemon.send_datagram(ipfix.message(now, 1, ipfix.records([flow])))
            daemon.wait_for_metric("lacuna_flow_datagrams_total", 1)
            self.assertEqual(daemon.metric("lacuna_flow_records_total"), 1)
            self.assertEqual(daemon.metric("lacuna_exporter_bytes_total"), flow.bytes * network.SAMPLING_RATE)


def kept_cluster(release):
    """Returns the messages that its edges published, and the readings that its analyser made of them."""
    cluster = json.loads(network.kept(release / "cluster.json.xz"))
    return [(subject, bytes.fromhex(data)) for subject, data in cluster["messages"]], cluster["readings"]


def observed(readings):
    """Leaves out forecasts and scores, which are the model's."""
    return [
        [[pair["origin"], pair["destination"], pair["estimated"], pair["observed"]] for pair in matrix["pairs"]]
        for matrix in readings
    ]


def merged(analyser):
    return observed(network.readings(analyser, network.WHOLE_CLUSTER_BINS))


class Cluster(unittest.TestCase):
    @for_each_release
    def test_an_edge_publishes_its_spool(self, release, folder):
        network.unpack_state(release / "edge.db.xz", folder)
        messages, _ = kept_cluster(release)
        with (
            Broker(folder / "broker", network.MOST_MESSAGE_BYTES) as broker,
            Daemon(folder, network.edge_settings("east", broker.port)) as edge,
        ):
            edge.wait_for_metric("lacuna_cluster_spool_bins", 0)
            self.assertEqual(broker.take_heard(), [message for message in messages if message[0].endswith(".east")])

    @for_each_release
    def test_a_new_analyser_merges_the_messages(self, release, folder):
        messages, readings = kept_cluster(release)
        with (
            Broker(folder / "broker", network.MOST_MESSAGE_BYTES) as broker,
            Daemon(folder, network.analyser_settings(broker.port)) as analyser,
        ):
            network.publish_until_closed(broker, analyser, messages, network.CLUSTER_BINS[-1])
            assert_same(merged(analyser), observed(readings), RATE_TOLERANCE)

    @for_each_release
    def test_an_analyser_merges_a_late_bin_with_what_it_had_stored(self, release, folder):
        network.unpack_state(release / "analyser.db.xz", folder)
        messages, readings = kept_cluster(release)
        with (
            Broker(folder / "broker", network.MOST_MESSAGE_BYTES) as broker,
            Daemon(folder, network.analyser_settings(broker.port)) as analyser,
        ):
            before = merged(analyser)
            self.assertNotEqual(before, observed(readings))
            analyser.wait_for_metric("lacuna_cluster_connected", 1)
            broker.publish(message for message in messages if message[0].endswith(".west"))
            analyser.wait_for(lambda: merged(analyser)[-1] != before[-1])
            assert_same(merged(analyser), observed(readings), RATE_TOLERANCE)


if __name__ == "__main__":
    main()
