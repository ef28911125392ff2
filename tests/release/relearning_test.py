#!/usr/bin/env python3
"""An upgrade loses nothing and tells nothing twice, even when the model must be learnt again from the stored bins."""

import contextlib
import sqlite3

import network
from program import main
from upgrade_test import UpgradeCase, for_each_release


def read_record(file, name):
    with contextlib.closing(sqlite3.connect(file)) as database:
        return database.execute("SELECT packed FROM records WHERE name = ?", [name]).fetchone()[0]


def replace_record(file, name, packed):
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        assert database.execute("UPDATE records SET packed = ? WHERE name = ?", [packed, name]).rowcount == 1


class Relearning(UpgradeCase):
    @for_each_release
    def test_when_the_rank_has_changed(self, release, folder):
        network.unpack_state(release / "daemon.db.xz", folder)
        self.check_upgrade(release, folder, "model.rank = 3\n")

    @for_each_release
    def test_when_the_snapshot_holds_something_else(self, release, folder):
        file = network.unpack_state(release / "daemon.db.xz", folder)
        replace_record(file, "analyser", read_record(file, "maintenance"))
        self.check_upgrade(release, folder)

    @for_each_release
    def test_when_the_snapshot_is_cut_short(self, release, folder):
        file = network.unpack_state(release / "daemon.db.xz", folder)
        replace_record(file, "analyser", read_record(file, "analyser")[:-100])
        self.check_upgrade(release, folder)


if __name__ == "__main__":
    main()
