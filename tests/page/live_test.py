"""Opens the page that a running Lacuna serves."""

import json
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

from support import FLOOD, GAP, LINES, MARKUP, SCRIPT, SHOWN_LINES, PageTest, lacuna, main, time_of, trace

TOKEN = "a-token-for-this-test-only"
CONFIGURATION = """
listen.http = '127.0.0.1:0'
listen.token_file = 'token'
state.directory = 'state'
model.backend = 'cpu'
window.bin = '5m'
window.lateness = '0s'
"""


class LiveTest(PageTest):
    def start(self, *arguments: str | Path) -> None:
        self.process = self.enterContext(subprocess.Popen(lacuna(*arguments), stderr=subprocess.PIPE, text=True))
        self.addCleanup(self.process.kill)
        log = ""
        for line in self.process.stderr:
            log += line
            if found := re.search(r"serving on (http://127.0.0.1:\d+)", line):
                self.address = found[1] + "/"
                return
        self.fail(log)

    def serve(self, more: str = "") -> None:
        site = Path(tempfile.mkdtemp(dir=self.folder))
        (site / "token").touch(0o600)
        (site / "token").write_text(TOKEN)
        (site / "lacuna.toml").write_text(CONFIGURATION + more)
        self.start("serve", "--config", site / "lacuna.toml")

    def api(self, path: str, body: bytes | None = None):
        request = urllib.request.Request(f"{self.address}api/v1/{path}", body, {"Authorization": f"Bearer {TOKEN}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    def feed(self, bins: range) -> None:
        self.api("measurements", trace(bins).encode())
        while self.api("status")["last"] != time_of(bins[-1]):
            time.sleep(0.05)

    def enter_token(self, token: str) -> None:
        self.browser.wait_for("#token")
        self.browser.type("#token", token)
        self.browser.click("#use-token")

    def test_shows_an_open_incident_and_accepts_it_as_normal(self) -> None:
        self.serve()
        self.feed(range(FLOOD[6]))
        self.browser.open(f"{self.address}#incident=1")
        self.browser.wait_for("#subject", f"{SCRIPT} → {SHOWN_LINES}")
        self.assertEqual(self.figures("#facts")["Open for"], "30m")
        self.assertEqual(self.browser.texts("#mode, #time"), ["Live", "2024-01-03 00:25"])
        self.assertEqual(self.browser.evaluate("document.title"), "(1) Lacuna")
        self.assertGreater(self.browser.evaluate("document.querySelector('#plot .estimated').getBBox().width"), 10)

        self.browser.click("#accept")
        self.browser.click("#confirm [autofocus]")
        self.browser.click("#accept")
        self.assertFalse(any(each.endswith("/accept") for each in self.browser.requests))
        self.browser.click("#confirm-accept")
        self.enter_token(TOKEN)
        self.browser.wait_for("#facts dt", "Lasted")
        self.assertIsNotNone(self.api("incidents/1")["end"])
        self.assertEqual(self.browser.texts("#accept, #problem"), [])

        place = urlencode({"origin": SCRIPT, "destination": LINES, "time": time_of(GAP[0])})
        self.browser.evaluate(f"location.hash = {json.dumps(place)}")
        self.browser.wait_for("#time", time_of(GAP[0])[11:16])
        self.assertNotIn("Observed", self.figures("#facts"))
        self.browser.click("#latest")
        self.browser.wait_for("#facts", "Observed800k")
        self.assertEqual([each for each in self.browser.requests if not each.startswith(self.address)], [])

    def test_takes_verdicts_and_keeps_the_plot_of_an_old_incident(self) -> None:
        self.serve("state.history = '1d'\nwindow.length = '1d'\npolicy = [{labels = {team = '<noc>'}}]")
        self.feed(range(FLOOD[6]))
        self.browser.open(f"{self.address}#incident=1")
        self.browser.wait_for("#subject .label", "team=<noc>")
        self.browser.click("#acknowledge")
        self.enter_token(TOKEN)
        self.browser.wait_for("#incidents .pill", "seen")
        self.browser.click("#add-note")
        self.browser.type("#note-text", MARKUP)
        self.browser.click("#save-note")
        self.browser.wait_for("#notes", MARKUP)

        self.browser.click("#mute")
        self.browser.click("#confirm-mute")
        self.browser.wait_for("#mute", "Muted until")
        window = self.api("maintenance")["windows"][0]
        self.assertEqual((window["origin"], window["destination"]), (SCRIPT, LINES))
        self.browser.click("#mute")
        self.browser.wait_for("#mute", "Mute pair")

        self.browser.click("#false-alarm")
        self.browser.click("#confirm-mark")
        self.browser.wait_for("#incidents .pill", "false alarm")
        self.assertEqual(self.browser.texts("#verdicts button"), ["Add a note", "Undo false alarm", "Mute pair"])
        self.browser.click("#false-alarm")
        self.browser.wait_for("#false-alarm", "False alarm")
        self.assertNotIn("false_alarm", self.api("incidents/1"))

        self.feed(range(FLOOD[6], 1200))
        self.browser.wait_for("#plot-note", "Kept with the incident")
        self.assertGreater(self.browser.evaluate("document.querySelector('#plot .observed').getBBox().height"), 100)
        self.assertEqual(self.browser.texts("#problem"), [])

    def test_waits_for_traffic_follows_it_and_says_when_lacuna_is_gone(self) -> None:
        self.serve()
        self.browser.open(self.address)
        self.browser.wait_for("#empty", "first bin closes")
        self.assertEqual(self.browser.texts("#map"), [])
        for bins in (range(3), range(3, 5)):
            self.feed(bins)
            self.browser.wait_for("#time", time_of(bins[-1])[11:16])
            dots = self.browser.evaluate("document.querySelector('#plot .dots').getAttribute('d')")
            self.assertEqual(dots.count("M"), bins.stop)
        self.browser.wait_for("#warming")
        self.process.kill()
        self.browser.wait_for("#mode", "Offline")
        self.browser.wait_for("#problem", "does not answer")
        self.assertEqual(len(self.browser.texts("#map")), 1)

    def test_asks_for_the_token_and_keeps_it_for_the_tab(self) -> None:
        self.serve("listen.token_to_read = true")
        self.feed(range(3))
        self.browser.open(self.address)
        self.enter_token("wrong")
        self.browser.wait_for("#sign-in-reason", "refused")
        self.enter_token(TOKEN)
        self.browser.wait_for("#map-note", "4 origins")
        self.browser.evaluate("document.body.id = 'old'; location.reload()")
        self.browser.wait_for("body:not(#old) #map-note", "4 origins")
        self.browser.open(self.address)
        self.browser.wait_for("#token")

    def test_a_replay_serves_it_too(self) -> None:
        (self.folder / "trace.csv").write_text(trace(range(400)))
        self.start("replay", self.folder / "trace.csv", "--backend", "cpu", "--listen", "127.0.0.1:0")
        self.browser.open(self.address)
        self.browser.wait_for("#map-note", "4 origins")


if __name__ == "__main__":
    main()
