"""Opens what `lacuna replay --report` writes."""

import json
import re
from pathlib import Path
from urllib.parse import urlencode

from support import BINS, FLOOD, GAP, LINES, MARKUP, SCRIPT, SHOWN_LINES, PageTest, main, run, time_of, trace

DATA = re.compile(r'(?<=<script id="report" type="application/json">).*?(?=</script>)', re.DOTALL)
FLOODED = {"origin": SCRIPT, "destination": LINES}
FLOODED_LABEL = f"{SCRIPT} → {SHOWN_LINES}"


def data_of(report: Path):
    return json.loads(DATA.search(report.read_text())[0])


class ReportTest(PageTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.report = cls.replay("flood", trace(range(BINS)))

    @classmethod
    def replay(cls, name: str, text: str, *flags: str) -> Path:
        (cls.folder / f"{name}.csv").write_text(text)
        run("replay", cls.folder / f"{name}.csv", "--backend", "cpu", "--report", cls.folder / f"{name}.html", *flags)
        return cls.folder / f"{name}.html"

    def altered(self, data) -> Path:
        text = json.dumps(data).replace("<", "\\u003c")
        path = self.folder / "altered.html"
        path.write_text(DATA.sub(lambda _: text, self.report.read_text(), count=1))
        return path

    def open(self, report: Path, dark: bool = False, **place: str) -> None:
        self.browser.open(f"{report.as_uri()}#{urlencode(place)}", dark=dark)
        self.browser.wait_for("body[aria-busy=false]")

    def colours(self, across: float, down: float) -> set[tuple[int, ...]]:
        """Those in a few pixels of the heat map."""
        pixels = self.browser.evaluate(
            "{ const map = document.getElementById('map');"
            f"[...map.getContext('2d').getImageData(map.width * {across}, map.height * {down}, 6, 6).data] }}"
        )
        return {tuple(pixels[at : at + 3]) for at in range(0, len(pixels), 4)}

    def test_opens_on_the_worst_incident_and_loads_nothing(self) -> None:
        self.open(self.report)
        self.assertIn(FLOODED_LABEL, self.browser.texts("#subject")[0])
        self.assertEqual(self.figures("#facts")["Began"], "3 Jan 00:00")
        self.assertEqual(self.browser.texts("#pairs td")[:2], [FLOODED_LABEL, "800k"])
        self.assertEqual(self.browser.texts("#time"), ["2024-01-03 00:00"])
        self.assertEqual(len(self.browser.texts("#incidents a")), len(data_of(self.report)["incidents"]))
        for part in ("observed", "expected", "band", "estimated", "during"):
            width = self.browser.evaluate(f"document.querySelector('#plot .{part}').getBBox().width")
            self.assertGreater(width, 10, part)
        self.assertEqual(self.browser.texts("#warming, #accept, #problem, #empty"), [])
        self.assertEqual(self.browser.texts("#thinning"), [""])
        self.assertEqual([each.partition("#")[0] for each in self.browser.requests], [self.report.as_uri()])

    def test_names_stay_text(self) -> None:
        self.open(self.report, origin=MARKUP)
        self.assertIn(f"{MARKUP} → all", self.browser.texts("#subject")[0])
        expected = [f"{MARKUP} → {name}" for name in (SHOWN_LINES, MARKUP, SCRIPT, "ams")]
        self.assertEqual(self.browser.texts("#pairs a"), expected)
        self.browser.click("#pairs a")
        self.browser.wait_for("#subject", expected[0])
        self.assertIn("Observed", self.figures("#facts"))
        found = self.browser.evaluate("[document.title, document.scripts.length, document.images.length]")
        self.assertEqual(found, ["Lacuna report", 2, 0])

    def test_the_policy_refuses_markup_and_other_scripts(self) -> None:
        path = self.folder / "tampered.html"
        path.write_text(self.report.read_text().replace("</body>", "<script>window.ran = true</script></body>"))
        self.browser.open(path.as_uri())
        self.browser.wait_for_complaint("script-src")
        self.assertIsNone(self.browser.evaluate("window.ran"))
        with self.assertRaisesRegex(RuntimeError, "TrustedHTML"):
            self.browser.evaluate("document.body.innerHTML = '<b>'")
        self.browser.wait_for_complaint("TrustedHTML")

    def test_steps_through_time_and_marks_what_was_estimated(self) -> None:
        self.open(self.report, **FLOODED, time=time_of(GAP[-1]))
        self.browser.type("#origins", "</SCRIPT")
        self.browser.type("#destinations", "quoted")
        self.browser.wait_for("#map-note", "1 origin × 1 destination")
        cell = (0.3, 0.3)
        self.assertAlmostEqual(float(self.figures("#facts")["Estimated"].removesuffix("k")), 80, delta=8)
        self.assertGreater(len(self.colours(*cell)), 1, "it is hatched")

        self.browser.click("#later")
        self.browser.wait_for("#facts dt", "Observed")
        self.assertEqual(len(self.colours(*cell)), 1)
        self.assertIn(f"time={time_of(GAP[-1] + 1)}", self.browser.evaluate("location.hash"))

        self.browser.click("#shadings [value=Departure]")
        [(red, _, blue)] = self.colours(*cell)
        self.assertLess(abs(red - blue), 40)
        self.browser.evaluate(f"location.hash = {json.dumps(urlencode({**FLOODED, 'time': time_of(FLOOD[0])}))}")
        self.browser.wait_for("#facts dd", "800k")
        [(red, _, blue)] = self.colours(*cell)
        self.assertGreater(red - blue, 150)

    def test_the_pointer_reads_chooses_and_zooms(self) -> None:
        self.open(self.report, origin="*", time=time_of(FLOOD[0]))
        self.browser.type("#origins", "</script")
        self.browser.type("#destinations", "quoted")
        self.browser.hover("#map", 0.3, 0.3)
        self.browser.wait_for("#tooltip", f"{FLOODED_LABEL}Observed800k")
        self.browser.click("#map", 0.3, 0.3)
        self.browser.wait_for("#subject", FLOODED_LABEL)
        self.browser.drag("#plot", 0.45, 0.6)
        self.browser.wait_for("#plot text", "00:30")
        self.browser.click("#timeline", 0.01, 0.3)
        self.browser.wait_for("#time", "2024-01-01 00:00")
        self.browser.click("#timeline .marker.critical")
        self.browser.wait_for("#incidents [aria-current]", FLOODED_LABEL)

    def test_shows_suspects_talkers_and_each_measures_unit(self) -> None:
        for measure, worst, excess in (("bytes", "6.4 Mbit/s", "2.5 GB"), ("packets", "800k pkt/s", "2.5G packets")):
            data = json.loads(json.dumps(data_of(self.report)).replace('"value"', f'"{measure}"'))
            data["incidents"][0] |= {
                "observed": 800_000,
                "excess": 2.5e9,
                "suspects": [
                    {"kind": "link", "name": MARKUP, "score": 0.9},
                    {"kind": "node", "name": "ams", "score": 0.1},
                ],
                "talkers": [
                    {"kind": "source_port", "label": SCRIPT, "bytes_per_second": 125e6, "packets_per_second": 9e4}
                ],
            }
            self.open(self.altered(data), incident="1")
            facts = self.figures("#facts")
            self.assertEqual((facts["At its worst"], facts["Excess"]), (worst, excess))
            self.assertEqual(self.browser.texts("#suspects td"), [MARKUP, "link", "0.90", "ams", "node", "0.10"])
            self.assertEqual(self.browser.texts("#talkers td"), [f"{SCRIPT} Source port", "1 Gbit/s", "90k pkt/s"])

    def test_follows_the_systems_theme_until_told_otherwise(self) -> None:
        self.open(self.report, dark=True)
        background = "getComputedStyle(document.body).backgroundColor"
        dark = (self.browser.evaluate(background), self.colours(0.5, 0.5))
        self.assertLess(int(re.findall(r"\d+", dark[0])[0]), 50)
        self.browser.click("#theme")
        self.assertGreater(int(re.findall(r"\d+", self.browser.evaluate(background))[0]), 200)
        self.assertNotEqual(self.colours(0.5, 0.5), dark[1])
        self.browser.click("#theme")

    def test_says_when_a_link_leads_nowhere(self) -> None:
        self.open(self.report, incident="999", time="soon")
        self.assertEqual(self.browser.texts("#problem"), ["There is no incident 999 here."])
        self.open(self.report, origin="nowhere", time="99999999999999999999")
        self.browser.wait_for("#plot", "Nothing is kept")

    def test_one_bin_is_a_report_that_is_warming_up(self) -> None:
        self.open(self.replay("brief", trace(range(1)), "--bin", "5m"))
        self.assertEqual(self.browser.texts("#incidents, #problem"), ["No incidents."])
        self.browser.wait_for("#warming", "Warming up")
        self.browser.wait_for("#map-note", "4 origins × 4 destinations")

    def test_a_thousand_nodes_are_thinned_and_can_be_searched(self) -> None:
        bins = 300
        rows = ["time,origin,destination,value"]
        for bin_ in range(bins):
            time = time_of(bin_)
            for pair in range(4000):
                flooded = pair == 3999 and bin_ >= 251
                value = 5e9 if flooded else (4000 - pair) * (1000 + (bin_ * 7919 + pair * 104729) % 61)
                rows.append(f"{time},n{pair // 4},n{(pair // 4 + pair % 4 * 37) % 1000},{value}")
        report = self.replay("wide", "\n".join(rows), "--rank", "0")
        self.assertLess(report.stat().st_size, 12e6)

        self.open(report, origin="n999", destination="n110", time=time_of(251))
        self.assertRegex(self.browser.texts("#thinning")[0], rf"matrix for \d+ of {bins} bins")
        self.assertEqual(self.figures("#facts")["Observed"], "5G")
        self.browser.click("#incidents a.critical")
        self.browser.wait_for("#subject", "#")
        self.assertEqual(self.browser.texts("#plot-note"), [""], "an incident is plotted at every bin")
        self.browser.wait_for("#map-note", "1,000 origins × 1,000 destinations. A cell is the busiest of")
        self.browser.click("#zoom-in")
        self.browser.wait_for("#map-note", "500 origins × 500 destinations")
        self.browser.type("#origins", "n99, n500")
        self.browser.wait_for("#map-note", "12 origins × 500 destinations")
        self.browser.evaluate("location.hash = 'origin=n700&destination=n700'")
        self.browser.wait_for("#plot-note", "Thinned")


if __name__ == "__main__":
    main()
