// The parts of the page that are words and tables.

import { byId, element, fill, fillIfChanged } from "./dom.js";
import { inScope, rowsWhere } from "./excerpt.js";
import {
  ALL, describeReading, formatChange, formatClock, formatCount, formatDay, formatDuration, formatRate, formatScore,
  formatShare, formatTime, formatVolume, inWords, isTraffic, nameLabel, plural, scopeLabel, 
} from "./format.js";
import { linkTo } from "./place.js";

const MOST_TABLE_ROWS = 20;

export const NETWORK = { origin: ALL, destination: ALL };

export const worstFirst = (one, other) =>
  (other.severity === "critical") - (one.severity === "critical") || other.score - one.score;

const quietly = (...text) => element("span", { class: "quiet" }, text);
const pill = (text, tone = "") => element("span", { class: `pill ${tone}` }, text);
const dayAndClock = (time) => `${formatDay(time)} ${formatClock(time)}`;

const labelTexts = ({ labels }) => Object.entries(labels).map(([name, value]) => `${name}=${value}`);
const marksOf = ({ false_alarm, acknowledged, recurring }) =>
  [false_alarm && "false alarm", acknowledged && "acknowledged", recurring && "recurring"].filter(Boolean);

function figure([label, value, aside, tone]) {
  return element("div", {}, element("dt", {}, label), element("dd", { class: tone }, value, aside && element("span", {}, aside)));
}

function tableOf(id, titles, rows) {
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return rows.length > 0 && element("div", {}, element("table", { id }, line("th", titles), rows.map((cells) => line("td", cells))));
}

export function showHeader({ live, status, thinning }) {
  const { first, last, width } = status;
  fill("span", !status.empty && `${formatTime(first)} to ${formatTime(last + width)} UTC · ${formatDuration(width)} bins`);
  fill("thinning", thinning);
  fill("version", `Lacuna ${status.version}`);
  fill("empty-reason", live
    ? "The page fills in when the first bin closes. If it stays empty, check that your exporters reach Lacuna."
    : "The recording held no traffic.");
  byId("empty").hidden = !status.empty;
  byId("main").hidden = status.empty;
  byId("warming").hidden = !status.measures.some((measure) => measure.warming_up);
}

export function showFigures({ matrix, measure }, { live, incidents }) {
  const [total] = rowsWhere(matrix, inScope(matrix, NETWORK));
  const pairs = rowsWhere(matrix, (row) => matrix.origin[row] >= 0 && matrix.destination[row] >= 0);
  const estimated = pairs.filter((row) => matrix.estimated[row] > 0);
  const open = incidents.filter(({ end }) => end === null);
  const counted = live ? open : incidents;
  const critical = counted.filter(({ severity }) => severity === "critical").length;
  const tone = counted.length === 0 ? "good" : critical > 0 ? "critical" : "warning";
  fill("figures", [
    [isTraffic(measure) ? "Traffic" : `Mean ${measure}`, formatRate(matrix.observed[total], measure), `expected ${formatRate(matrix.expected[total], measure)}`],
    [live ? "Open incidents" : "Incidents", formatCount(counted.length), critical > 0 && `${formatCount(critical)} critical`, live && tone],
    ["Estimated", formatShare(estimated.length / (pairs.length || 1)), `of ${plural(pairs.length, "pair")}`],
  ].map(figure));
}

function incidentLink(incident) {
  const { id, kind, severity, start, end, measure } = incident;
  return element("a", { href: linkTo({ incident: id }), class: incident.false_alarm ? "dismissed" : severity, title: `Incident ${id}, ${severity}` },
    element("b", {}, scopeLabel(incident)),
    element("span", {}, formatChange(incident.observed, incident.expected, measure)),
    quietly(`${inWords(kind)}${["bytes", "value"].includes(measure) ? "" : ` (${measure})`} · ${dayAndClock(start)}`),
    incident.false_alarm ? pill("false alarm")
      : end === null ? pill(incident.acknowledged ? "seen" : "open", severity) : quietly(formatDuration(end - start)));
}

function matchesFilter(incident, words) {
  const { id, kind, severity, end, pairs } = incident;
  const names = [incident, ...pairs].flatMap(({ origin, destination }) => [origin, destination]);
  const hosts = [incident.origins ?? [], incident.destinations ?? []].flat();
  const details = [incident.address, ...labelTexts(incident), ...marksOf(incident)];
  const text = [`#${id}`, kind, severity, end === null ? "open" : "", ...names, ...hosts, ...details].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

export function showIncidents(incidents, chosen) {
  const words = byId("incident-filter").value.toLowerCase().split(/\s+/);
  const newest = (one, other) => (other.end === null) - (one.end === null) || other.id - one.id;
  const listed = incidents.filter((incident) => matchesFilter(incident, words));
  listed.sort(byId("incident-order").value === "score" ? worstFirst : newest);
  fill("incident-count", listed.length < incidents.length && `${formatCount(listed.length)} of `, formatCount(incidents.length));

  const list = byId("incidents");
  const { scrollTop } = list;
  const before = list.querySelector("[aria-current]");
  const nothing = incidents.length ? "No incident matches." : "No incidents.";
  fillIfChanged("incidents", [listed, nothing], () =>
    listed.length ? listed.map(incidentLink) : element("p", { class: "blank" }, nothing));
  list.scrollTop = scrollTop;
  before?.removeAttribute("aria-current");
  const current = list.children[listed.findIndex(({ id }) => id === chosen?.id)];
  if (!current) return;
  current.setAttribute("aria-current", "true");
  const inView = current.offsetTop >= scrollTop && current.offsetTop + current.offsetHeight <= scrollTop + list.clientHeight;
  if (current.hash !== before?.hash && !inView) list.scrollTop = current.offsetTop - 2 * current.offsetHeight;
}

function incidentFacts(incident, { last, width }) {
  const { start, end, measure, excess, estimated_share } = incident;
  return [
    ["Began", dayAndClock(start)],
    [end === null ? "Open for" : "Lasted", formatDuration((end ?? last + width) - start)],
    ["At its worst", formatRate(incident.observed, measure)],
    ["Expected", formatRate(incident.expected, measure)],
    ["Score", formatScore(incident.score)],
    // A trace's own unit may not be a rate, so its sum over time means nothing sure.
    ["bytes", "packets"].includes(measure) && [excess < 0 ? "Short by" : "Excess", formatVolume(Math.abs(excess), measure)],
    estimated_share >= 0.005 && ["Estimated", formatShare(estimated_share)],
  ].filter(Boolean);
}

function pairTable(title, pairs, measure, link) {
  return tableOf("pairs", [title, "Observed", "Expected", "Change", "Score"], pairs.map((pair) => [
    element("a", { href: link({ origin: pair.origin, destination: pair.destination }) }, scopeLabel(pair)),
    formatRate(pair.observed, measure),
    formatRate(pair.expected, measure),
    formatChange(pair.observed, pair.expected, measure),
    formatScore(pair.score),
  ]));
}

function incidentEvidence({ id, measure, pairs, pair_count, suspects, talkers, origins, destinations, notes }) {
  const title = pair_count > pairs.length ? `Worst ${pairs.length} of ${plural(pair_count, "pair")}` : "Pairs involved";
  const suspectLabel = ({ kind, name }) =>
    kind === "node" ? element("a", { href: linkTo({ incident: id, origin: name }) }, nameLabel(name)) : nameLabel(name);
  return [
    tableOf("notes", ["Notes", "Written"],
      notes.map(({ time, text }) => [element("bdi", {}, text), dayAndClock(Date.parse(time)).replace(/(:\d\d):\d\d$/, "$1")])),
    pairTable(title, pairs, measure, (scope) => linkTo({ incident: id, ...scope })),
    tableOf("groups", ["Hosts on each side"],
      (origins ? [origins, destinations] : []).map((hosts) => [hosts.flatMap((host) => [", ", nameLabel(host)]).slice(1)])),
    tableOf("suspects", ["Suspects", "Kind", "Score"],
      suspects.map((suspect) => [suspectLabel(suspect), suspect.kind, (suspect.score ?? 0).toFixed(2)])),
    tableOf("talkers", ["Top talkers", "Traffic", "Packets"], talkers.map((talker) => [
      [nameLabel(talker.label), " ", quietly(inWords(talker.kind))],
      formatRate(talker.bytes_per_second, "bytes"),
      formatRate(talker.packets_per_second, "packets"),
    ])),
  ];
}

function busiestPairs(matrix, { origin, destination }) {
  const within = (node, name) => node >= 0 && (name === ALL || matrix.nodes[node] === name);
  return rowsWhere(matrix, (row) => within(matrix.origin[row], origin) && within(matrix.destination[row], destination))
    .sort((one, other) => matrix.observed[other] - matrix.observed[one])
    .slice(0, MOST_TABLE_ROWS)
    .map((row) => ({
      origin: matrix.nodes[matrix.origin[row]],
      destination: matrix.nodes[matrix.destination[row]],
      observed: matrix.observed[row],
      expected: matrix.expected[row],
      score: matrix.score[row],
    }));
}

export function showIncident({ incident, scope }, status) {
  const { id, kind, severity, origin, destination } = incident;
  const own = !incident.address && scope.origin === origin && scope.destination === destination;
  fill("subject", element("a", { href: linkTo({ incident: id }) }, scopeLabel(incident)),
    pill(`${inWords(kind)}, ${severity}`, severity),
    marksOf(incident).map((mark) => pill(mark)), labelTexts(incident).map((label) => pill(nameLabel(label), "label")),
    quietly(`#${id}`, !own && [" · plot of ", scopeLabel(scope)]));
  fill("facts", incidentFacts(incident, status).map(figure));
  fillIfChanged("evidence", incident, () => incidentEvidence(incident));
}

// A total is shown with its busiest pairs, and a pair with the others from its origin.
export function showScope({ scope, matrix, measure, time, place }) {
  const [row] = rowsWhere(matrix, inScope(matrix, scope));
  fill("subject", scopeLabel(scope), quietly(`at ${dayAndClock(time)}`));
  fill("facts", row === undefined ? quietly("No reading at this time.") : describeReading(matrix, row, measure).map(figure));
  const isPair = scope.origin !== ALL && scope.destination !== ALL;
  const pairs = busiestPairs(matrix, isPair ? { ...scope, destination: ALL } : scope);
  const title = `${isTraffic(measure) ? "Busiest" : "Highest"} ${isPair ? "from this origin" : "pairs"}`;
  fillIfChanged("evidence", [title, pairs, place], () =>
    pairTable(title, pairs, measure, (pair) => linkTo({ ...place, incident: null, ...pair })));
}
