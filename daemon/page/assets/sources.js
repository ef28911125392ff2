// Where the data comes from: the daemon, or the report's own file. Both answer the same questions.

import { ask, byId, clamp } from "./dom.js";
import { SERIES_COLUMNS, inScope, nearest, readTable, selectRows } from "./excerpt.js";
import { formatCount, formatDuration, isoTime, noteMeasure, plural } from "./format.js";

const TOKEN_KEY = "lacuna-token";
const REQUEST_TIMEOUT_MS = 30_000;
const MOST_LISTED_INCIDENTS = 1000;
const MOST_PLOTTED_BINS = 20_160;
const MOST_CACHED_SERIES = 8;

function readStatus(status) {
  for (const { measure, kind, unit } of status.measures) noteMeasure(measure, kind, unit);
  const [first, last] = [status.first, status.last].map(Date.parse);
  return { ...status, first, last, width: status.bin_seconds * 1000, empty: !status.last };
}

function readIncident(incident) {
  if (incident.measure_kind) noteMeasure(incident.measure, incident.measure_kind, incident.unit);
  const [fired, start] = [incident.fired, incident.start].map(Date.parse);
  return { suspects: [], labels: {}, notes: [], ...incident, fired, start, end: incident.end ? Date.parse(incident.end) : null };
}

const readSeries = (series) => ({ ...series, time: series.time.map(Date.parse) });

export class ReportSource {
  live = false;
  longestSpan = Infinity;
  #report;
  #times;
  #tables = new Map();

  constructor(report) {
    this.#report = report;
    this.#times = report.matrices.map(Date.parse);
    this.status = readStatus(report.status);
    this.incidents = report.incidents.map(readIncident);
    // Readings further apart than this have a true gap between them.
    this.longestStep = report.stride * this.status.width;
  }

  get thinning() {
    const { bin_count, incident_count, quiet_pairs_dropped, stride } = this.#report;
    return [
      stride > 1 &&
        `Thinned to keep this file small: it has the matrix for ${formatCount(this.#times.length)} of ` +
          `${plural(bin_count, "bin")} (every ${formatDuration(this.longestStep)}, and when the worst incidents ` +
          "fired). Incidents, the whole network and the busiest pairs and nodes are plotted more finely.",
      quiet_pairs_dropped && "The quietest pairs are left out of the matrix.",
      incident_count > this.incidents.length &&
        `The worst ${formatCount(this.incidents.length)} of ${plural(incident_count, "incident")} are listed.`,
    ].filter(Boolean).join(" ");
  }

  // The time of the matrix that is `steps` after the one nearest to `time`.
  step(time, steps) {
    return this.#times[clamp(nearest(this.#times, time) + steps, 0, this.#times.length - 1)];
  }

  async incident(id) {
    return this.incidents.find((incident) => String(incident.id) === id);
  }

  async matrix(measure, time) {
    const table = await this.#table(measure);
    return selectRows(table, (row) => table.time[row] === time);
  }

  async series(measure, scope) {
    const table = await this.#table(measure);
    return selectRows(table, inScope(table, scope));
  }

  #table(measure) {
    if (!this.#tables.has(measure)) this.#tables.set(measure, readTable(this.#report.readings, measure));
    return this.#tables.get(measure);
  }
}

export class LiveSource {
  live = true;
  status = null;
  incidents = [];
  windows = [];
  #series = new Map();
  #matrix = {};
  #question = null;
  #declined = false;

  get longestStep() {
    return this.status.width;
  }

  get longestSpan() {
    return MOST_PLOTTED_BINS * this.status.width;
  }

  get thinning() {
    const { first, last } = this.status;
    return [
      last - first > this.longestSpan && `A plot spans ${formatDuration(this.longestSpan)} at most.`,
      this.incidents.length >= MOST_LISTED_INCIDENTS &&
        `Open incidents and the newest ${formatCount(MOST_LISTED_INCIDENTS)} are listed.`,
    ].filter(Boolean).join(" ");
  }

  // Resolves to whether anything has changed.
  async refresh({ force = false } = {}) {
    const status = readStatus(await this.#request("api/v1/status"));
    if (!force && JSON.stringify(status) === JSON.stringify(this.status)) return false;
    if (status.can_accept) this.windows = (await this.#request("api/v1/maintenance")).windows;
    let { incidents } = await this.#request("api/v1/incidents", { limit: MOST_LISTED_INCIDENTS });
    if (incidents.length >= MOST_LISTED_INCIDENTS) {
      const open = await this.#request("api/v1/incidents", { state: "open" });
      incidents = [...open.incidents.filter(({ id }) => id < incidents[0].id), ...incidents];
    }
    // The daemon has begun anew, or a replay has started over.
    if (!(status.last >= this.status?.last) || status.width !== this.status.width) {
      this.#series.clear();
      this.#matrix = {};
    }
    this.status = status;
    this.incidents = incidents.map(readIncident);
    return true;
  }

  step(time, steps) {
    const { first, last, width } = this.status;
    return clamp(first + (Math.round((time - first) / width) + steps) * width, first, last);
  }

  async incident(id) {
    const listed = this.incidents.find((incident) => String(incident.id) === id);
    if (listed || !/^\d{1,15}$/.test(id)) return listed;
    try {
      return readIncident(await this.#request(`api/v1/incidents/${id}`));
    } catch (error) {
      if (error.cause !== 404) throw error;
    }
  }

  async matrix(measure, time) {
    const key = `${measure} ${time}`;
    if (this.#matrix.key !== key) {
      const excerpt = await this.#request("page/matrix", { measure, time: isoTime(time) });
      this.#matrix = { key, table: await readTable(excerpt, measure) };
    }
    return this.#matrix.table;
  }

  // A closed bin never changes, so only the bins since the last call are asked for.
  async series(measure, { origin, destination }, range) {
    const key = JSON.stringify([measure, origin, destination]);
    const [from, to] = [this.step(range.from, -1), this.step(range.to, 1)];
    let held = this.#series.get(key);
    if (!held || from < held.from || from > held.to || to - held.from > 2 * this.longestSpan) {
      held = { from, to: from - this.status.width, ...Object.fromEntries(SERIES_COLUMNS.map((name) => [name, []])) };
    }
    if (to > held.to) {
      const span = { from: isoTime(held.to + this.status.width), to: isoTime(to) };
      const more = readSeries(await this.#request("api/v1/series", { measure, origin, destination, ...span }));
      held = { ...held, to };
      for (const name of SERIES_COLUMNS) held[name] = held[name].concat(more[name]);
    }
    this.#series.delete(key);
    this.#series.set(key, held);
    if (this.#series.size > MOST_CACHED_SERIES) this.#series.delete(this.#series.keys().next().value);
    return held;
  }

  async evidence(id) {
    return readSeries(await this.#request(`api/v1/incidents/${id}/series`));
  }

  async command(method, path, content) {
    this.#declined = false;
    await this.#request(`api/v1/${path}`, {}, method, content && JSON.stringify(content));
    await this.refresh({ force: true });
  }

  // Paths are relative, so that the page also works below a proxy's prefix.
  async #request(path, query = {}, method = "GET", content = undefined) {
    const target = [path, String(new URLSearchParams(query))].filter(Boolean).join("?");
    for (;;) {
      const token = sessionStorage.getItem(TOKEN_KEY);
      const headers = token ? { Authorization: `Bearer ${token}` } : {};
      const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
      const response = await fetch(target, { method, headers, body: content, signal, cache: "no-store" }).catch(() => {
        throw new Error("Lacuna does not answer. What is shown may be out of date.");
      });
      const body = await response.json().catch(() => null);
      if (response.ok && body) return body;
      if (response.status !== 401) {
        throw new Error(`Lacuna answered: ${body?.error ?? `status ${response.status}`}`, { cause: response.status });
      }
      // Requests that are refused together share one question.
      await (this.#question ??= this.#askForToken(token).finally(() => (this.#question = null)));
    }
  }

  async #askForToken(refused) {
    byId("sign-in-reason").textContent = refused
      ? "That token was refused. Try again."
      : "Enter Lacuna's bearer token. It is kept until this tab is closed.";
    byId("token").value = "";
    this.#declined ||= !(await ask("sign-in"));
    if (this.#declined) throw new Error("This needs the bearer token. Reload the page to enter it.");
    sessionStorage.setItem(TOKEN_KEY, byId("token").value.trim());
  }
}
