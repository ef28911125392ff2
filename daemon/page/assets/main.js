// Joins the address, the source of data and the parts of the page.

import { byId, clamp, fill, showChoices } from "./dom.js";
import { ALL, DAY, HOUR, formatCount, formatTime, inWords, plural } from "./format.js";
import { HeatMap } from "./heat_map.js";
import { NETWORK, showFigures, showHeader, showIncident, showIncidents, showScope, worstFirst } from "./panels.js";
import { linkTo, readPlace } from "./place.js";
import { Plot } from "./plot.js";
import { LiveSource, ReportSource } from "./sources.js";
import { showVerdicts } from "./verdicts.js";

const POLL_MS = 2000;
const INCIDENT_MARGIN_BINS = 48;
const PAIR_SPAN_BINS = 288;
const SPANS = new Map([["1h", HOUR], ["6h", 6 * HOUR], ["1d", DAY], ["7d", 7 * DAY], ["All", Infinity]]);
const THEME_KEY = "lacuna-theme";

const report = JSON.parse(byId("report").textContent);
const source = report ? new ReportSource(report) : new LiveSource();
let shown = null;
let rendering = false;
let outdated = false;

// Changes to the address, from what is on show. Steps in time replace each other in the browser's history.
function go(changes, { replace = false } = {}) {
  const { place, incident } = shown;
  const link = linkTo({ ...place, incident: incident?.id, ...changes });
  if (replace) location.replace(link);
  else location.assign(link);
}

const goToTime = (time) => go({ time: source.live && time === source.status.last ? "latest" : time }, { replace: true });
const stepBy = (steps) => goToTime(source.step(timeOf(readPlace(), shown.incident), steps));
const plotActions = {
  pick: (time) => goToTime(source.step(time, 0)),
  zoom: ({ from, to }) => {
    const second = (time) => Math.round(time / 1000) * 1000;
    go({ from: second(from), to: second(to), span: null });
  },
};
const plot = new Plot(byId("plot"), plotActions);
const timeline = new Plot(byId("timeline"), { ...plotActions, open: ({ id }) => location.assign(linkTo({ incident: id })) });
const heatMap = new HeatMap((scope) =>
  go({ ...scope, incident: null, measure: shown.measure, time: shown.following ? null : shown.time }));

// With nothing chosen, the worst incident is shown: of the open ones, if the page is live.
async function incidentOf(place) {
  if (place.incident !== null) return source.incident(place.incident);
  if (place.origin !== null || place.destination !== null) return undefined;
  const candidates = source.incidents.filter(({ end }) => !source.live || end === null);
  return candidates.sort(worstFirst)[0];
}

const hasExpired = (incident) => source.live && incident?.end != null && incident.start < source.status.first;

function timeOf(place, incident) {
  const followsNewest = !incident || (source.live && incident.end === null) || hasExpired(incident);
  const time = place.time ?? (followsNewest ? "latest" : incident.fired);
  return source.step(time === "latest" ? source.status.last : time, 0);
}

// A span about this time, moved or cut to fit what is kept.
function spanAbout(time, wanted) {
  const { first, last, width } = source.status;
  const length = Math.max(2 * width, Math.min(wanted, last - first, source.longestSpan));
  const to = Math.min(last, Math.max(first + length, time + length / 2));
  return { from: to - length, to };
}

function rangeOf(place, incident, time) {
  const { last, width } = source.status;
  if (SPANS.has(place.span)) return spanAbout(time, SPANS.get(place.span));
  if (place.from !== null && place.to > place.from) return spanAbout((place.from + place.to) / 2, place.to - place.from);
  if (!incident) return spanAbout(time, Math.max(PAIR_SPAN_BINS * width, 48 * source.longestStep));
  const end = incident.end ?? last;
  const margin = Math.max(INCIDENT_MARGIN_BINS * width, (end - incident.start) / 2);
  const to = Math.min(last, end + margin);
  return { from: clamp(incident.start - margin, Math.max(to - source.longestSpan, Math.min(source.status.first, incident.start)), to - width), to };
}

async function gather() {
  const place = readPlace();
  const incident = await incidentOf(place);
  const measures = source.status.measures.map(({ measure }) => measure);
  const measure = measures.includes(place.measure) ? place.measure : (incident?.measure ?? measures[0] ?? "bytes");
  const named = place.origin !== null || place.destination !== null;
  const { origin, destination } = named ? place : (incident ?? NETWORK);
  const scope = { origin: origin ?? ALL, destination: destination ?? ALL };
  const time = timeOf(place, incident);
  const whole = spanAbout(time, Infinity);
  const [matrix, network] = await Promise.all([source.matrix(measure, time), source.series(measure, NETWORK, whole)]);
  const isEvidence = hasExpired(incident) && !named && measure === incident.measure && !place.span && place.from === null;
  let range = rangeOf(place, incident, time);
  const series = await (isEvidence ? source.evidence(incident.id) : source.series(measure, scope, range));
  if (isEvidence && series.time.length > 1) range = { from: series.time[0], to: series.time.at(-1) };
  const following = time === source.status.last;
  return { place, incident, measures, measure, scope, time, following, range, whole, matrix, network, series };
}

function touches(incident, scope) {
  return [incident, ...incident.pairs].some(({ origin, destination }) => origin === scope.origin && destination === scope.destination);
}

function showPlots({ place, incident, measure, scope, time, range, whole, network, series }) {
  const { status: { first, last, width }, incidents, longestStep } = source;
  const common = { measure, width, longestStep, cursor: time };
  timeline.show({ ...common, ...whole, series: network, incidents });
  const others = incidents.filter((each) => each.id !== incident?.id && each.measure === measure && touches(each, scope));
  plot.show({ ...common, ...range, series, chosen: incident, incidents: incident ? [incident, ...others] : others });
  byId("incident-key").className = `key during ${incident?.severity ?? ""}`;

  const useful = [...SPANS].filter(([, span]) => span === Infinity || (span >= 24 * width && span < last - first));
  const chosen = SPANS.has(place.span) ? place.span : place.from === null && "Auto";
  showChoices("ranges", ["Auto", ...useful.map(([label]) => label)], chosen, (label) =>
    go({ span: label === "Auto" ? null : label, from: null, to: null }));
  const times = series.time.filter((each) => each >= range.from && each <= range.to);
  const bins = Math.round((times.at(-1) - times[0]) / width) + 1;
  const thinned = longestStep > width && times.length < bins;
  const beginsLate = times[0] - Math.max(range.from, first) > longestStep;
  fill("plot-note", thinned
    ? `Thinned: ${formatCount(times.length)} of ${plural(bins, "bin")}`
    : beginsLate && `No readings before ${formatTime(times[0])}`);
}

function showView(view) {
  const { status } = source;
  const { place, incident, measures, measure, time } = view;
  showChoices("measures", measures.length > 1 ? measures.map(inWords) : [], inWords(measure), (label) =>
    go({ measure: measures.find((name) => inWords(name) === label) }));
  fill("time", formatTime(time));
  byId("earlier").disabled = time === source.step(status.first, 0);
  byId("later").disabled = view.following;
  byId("latest").setAttribute("aria-pressed", view.following);
  showVerdicts(view, source, send);
  showFigures(view, source);
  if (incident) showIncident(view, status);
  else showScope(view);
  showIncidents(source.incidents, incident);
  showPlots(view);
  heatMap.show({ ...view, threshold: status.threshold ?? 1 });
  if (place.incident !== null && !incident) showProblem(`There is no incident ${place.incident} here.`);
  else if (hasExpired(incident)) fill("plot-note", "Kept with the incident; the matrix of that time has expired");
}

function showProblem(text) {
  fill("problem", text);
  byId("problem").hidden = !text;
}

function showMode(answering) {
  const open = source.incidents.filter(({ end }) => end === null).length;
  document.title = source.live ? `${open ? `(${open}) ` : ""}Lacuna` : "Lacuna report";
  fill("mode", source.live ? (answering ? "Live" : "Offline") : "Report");
  byId("mode").className = `pill ${source.live ? (answering ? "good" : "critical") : ""}`;
}

// One at a time: what is asked for meanwhile is shown next, and the steps in between are skipped.
async function render() {
  outdated = true;
  if (rendering || !source.status) return;
  rendering = true;
  document.body.ariaBusy = true;
  try {
    while (outdated) {
      outdated = false;
      const view = source.status.empty ? null : await gather();
      showProblem("");
      showHeader(source);
      showMode(true);
      if (view) showView((shown = view));
    }
  } catch (error) {
    outdated = true;
    showProblem(error.message);
  }
  rendering = false;
  document.body.ariaBusy = false;
}

async function poll() {
  try {
    if (!(document.hidden && source.status) && ((await source.refresh()) || outdated)) await render();
  } catch (error) {
    outdated = true;
    showProblem(error.message);
    showMode(false);
  }
  setTimeout(poll, POLL_MS);
}

// The incident stays on show, though the verdict may have closed it.
async function send({ place, incident }, method, path, body) {
  try {
    await source.command(method, path, body);
    location.assign(linkTo({ ...place, incident: incident?.id }));
    await render();
  } catch (error) {
    showProblem(error.message);
  }
}

function followTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (dark) => {
    document.documentElement.classList.toggle("dark", dark);
    heatMap.draw();
    return dark;
  };
  // A browser may deny storage to a file, or to a page in a frame; the choice then lasts until a reload.
  const stored = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const choice = stored((storage) => storage.getItem(THEME_KEY));
  let dark = apply(choice ? choice === "dark" : system.matches);
  system.onchange = () => (dark = apply(system.matches));
  byId("theme").onclick = () => {
    dark = apply(!dark);
    stored((storage) => storage.setItem(THEME_KEY, dark === system.matches ? "" : dark ? "dark" : "light"));
  };
}

byId("earlier").onclick = () => stepBy(-1);
byId("later").onclick = () => stepBy(1);
byId("latest").onclick = () => goToTime(source.status.last);
byId("widen").onclick = () => byId("widen").setAttribute("aria-pressed", byId("main").classList.toggle("wide"));
byId("incident-filter").oninput = byId("incident-order").onchange = () => showIncidents(source.incidents, shown.incident);
addEventListener("hashchange", render);
addEventListener("keydown", ({ key, target }) => {
  if (shown && !target.matches("input, select, textarea") && (key === "," || key === ".")) stepBy(key === "," ? -1 : 1);
});
followTheme();
if (source.live) poll();
else render();
