// Observed against expected over time, as SVG.

import { clamp, hideTooltip, shape, showTooltip } from "./dom.js";
import { nearest, rowsWhere } from "./excerpt.js";
import {
  DAY, HOUR, MINUTE, describeReading, formatClock, formatDay, formatRate, formatTime, inWords, scopeLabel, shownPerUnit,
} from "./format.js";

const TICK_STEPS = [
  ...[1, 5, 15, 30].map((count) => count * 1000),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14, 28, 91, 364].map((count) => count * DAY),
];
const LEAST_DRAG_PX = 6;

function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * [1, 2, 2.5, 5, 10].find((factor) => decade * factor >= least);
}

// Runs of readings with no gap, each as groups of the rows that share a column of pixels.
function runsOf(series, rows, x, longestStep) {
  const runs = [];
  for (const row of rows) {
    const [time, previous] = [series.time[row], series.time[row - 1]];
    if (!runs.length || time - previous > longestStep) runs.push([[row]]);
    else if (Math.floor(x(time)) !== Math.floor(x(previous))) runs.at(-1).push([row]);
    else runs.at(-1).at(-1).push(row);
  }
  return runs;
}

const meanOf = (column, rows) => rows.reduce((sum, row) => sum + column[row], 0) / rows.length;

// The lowest and the highest, in order of time, so that no spike is lost between pixels.
function extremesOf(column, rows) {
  const lowest = rows.reduce((best, row) => (column[row] < column[best] ? row : best));
  const highest = rows.reduce((best, row) => (column[row] > column[best] ? row : best));
  return lowest === highest ? [lowest] : [Math.min(lowest, highest), Math.max(lowest, highest)];
}

export class Plot {
  #container;
  #actions;
  #view = null;
  #box;
  #brush = shape("rect", { class: "brush" });
  #pressedAt = null;

  // Actions: pick(time), zoom({from, to}) and, for a lane of incidents below the plot, open(incident).
  constructor(container, actions) {
    this.#container = container;
    this.#actions = actions;
    new ResizeObserver(() => this.#draw()).observe(container);
    container.onpointerdown = (event) => this.#press(event);
    container.onpointermove = (event) => this.#move(event);
    container.onpointerup = (event) => this.#release(event);
    container.onpointerleave = container.onpointercancel = () => this.#leave();
  }

  // The view: series, measure, from, to, width (of a bin), longestStep, cursor, incidents and the chosen one.
  show(view) {
    this.#view = view;
    this.#draw();
  }

  #x = (time) => {
    const { from, to } = this.#view;
    return this.#box.left + ((time - from) / (to - from)) * (this.#box.right - this.#box.left);
  };

  #timeAt(x) {
    const { from, to } = this.#view;
    return from + ((x - this.#box.left) / (this.#box.right - this.#box.left)) * (to - from);
  }

  #draw() {
    const { clientWidth, clientHeight } = this.#container;
    if (!this.#view || !clientWidth) return;
    const { series, measure, from, to, longestStep, cursor, incidents } = this.#view;
    const lane = this.#actions.open ? 10 : 0;
    const box = { left: measure === "value" ? 42 : 72, right: clientWidth - 4, top: 7, bottom: clientHeight - 20 - lane };
    this.#box = box;

    const rows = rowsWhere(series, (row) => series.time[row] >= from && series.time[row] <= to);
    const { step, ceiling } = this.#scale(rows);
    const y = (value) => box.bottom - clamp(value / ceiling, 0, 1) * (box.bottom - box.top);
    const runs = runsOf(series, rows, this.#x, longestStep);
    const visible = incidents.filter(({ start, end }) => start <= to && (end ?? Infinity) > from);
    // Short ones are drawn last, so that long ones do not hide them.
    const lengthOf = ({ start, end }) => (end ?? to) - start;
    visible.sort((one, other) => lengthOf(other) - lengthOf(one));
    const middle = { x: (box.left + box.right) / 2, y: (box.top + box.bottom) / 2, "text-anchor": "middle" };
    this.#container.replaceChildren(
      shape("svg", { role: "img", "aria-label": "Observed against expected traffic" },
        rows.length > 0 && this.#valueAxis(step, ceiling, y),
        this.#timeAxis(clientHeight - 4),
        visible.map((incident) => (lane ? this.#marker(incident) : this.#shade(incident))),
        this.#estimatedStretches(runs),
        this.#curves(runs, y),
        cursor >= from && cursor <= to &&
          shape("path", { class: "cursor", d: `M${this.#x(cursor)} ${box.top - 3}V${box.bottom}M${this.#x(cursor) - 3} ${box.top - 3}h6` }),
        !rows.length && shape("text", middle, "Nothing is kept for this span"),
        this.#brush),
    );
  }

  // A band that is still very wide may run off the top, or it would flatten the traffic.
  #scale(rows) {
    const { series, measure } = this.#view;
    const peak = (column) => rows.reduce((most, row) => Math.max(most, column[row]), 0);
    const traffic = Math.max(peak(series.observed), peak(series.expected));
    const ceiling = 1.04 * clamp(peak(series.high), traffic, 1.25 * traffic) || 1;
    const lines = Math.max(3, (this.#box.bottom - this.#box.top) / 36);
    const unit = shownPerUnit(measure);
    return { step: roundStep((ceiling * unit) / lines) / unit, ceiling };
  }

  #valueAxis(step, ceiling, y) {
    const { left, right } = this.#box;
    return Array.from({ length: Math.floor(ceiling / step) + 1 }, (_, line) => [
      shape("path", { class: "rule", d: `M${left} ${Math.round(y(line * step)) + 0.5}H${right}` }),
      shape("text", { x: left - 6, y: y(line * step) + 4, "text-anchor": "end" },
        line ? formatRate(line * step, this.#view.measure) : "0"),
    ]).flat();
  }

  #timeAxis(baseline) {
    const { from, to } = this.#view;
    const { left, right, bottom } = this.#box;
    const least = ((to - from) * 64) / Math.max(64, right - left);
    const step = TICK_STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
    const ticks = [];
    for (let time = Math.ceil(from / step) * step; this.#x(time) < right - 14; time += step) {
      ticks.push(
        shape("path", { class: "rule", d: `M${this.#x(time)} ${bottom}v4` }),
        shape("text", { x: this.#x(time), y: baseline, "text-anchor": "middle" }, time % DAY ? formatClock(time) : formatDay(time)),
      );
    }
    return ticks;
  }

  // From the first bin to the last, with half a bin on either side, since a reading is drawn at its bin's start.
  #stretch(first, last, attributes, leastPx = 1) {
    const { left, right, top, bottom } = this.#box;
    const half = this.#view.width / 2;
    const [from, to] = [first - half, last + half].map((time) => clamp(this.#x(time), left, right));
    return shape("rect", { x: from, width: Math.max(leastPx, to - from), y: top, height: bottom - top, ...attributes });
  }

  #shade({ id, start, end, severity }) {
    const { chosen, width } = this.#view;
    const classes = `during ${severity}${chosen && chosen.id !== id ? " other" : ""}`;
    return this.#stretch(start, (end ?? Infinity) - width, { class: classes }, 2);
  }

  #marker(incident) {
    const attributes = { class: `marker ${incident.severity}`, y: this.#box.bottom + 4, height: 8, rx: 2 };
    const marker = this.#stretch(incident.start, (incident.end ?? Infinity) - this.#view.width, attributes, 6);
    marker.onpointerdown = (event) => event.stopPropagation();
    marker.onclick = () => this.#actions.open(incident);
    marker.onpointermove = (event) => {
      if (this.#pressedAt !== null) return;
      event.stopPropagation();
      showTooltip(event, scopeLabel(incident), [[inWords(incident.kind), formatTime(incident.start)]]);
    };
    return marker;
  }

  // The hatching is fainter where only a part was estimated: of a total, or of the bins in a pixel.
  #estimatedStretches(runs) {
    const { time, estimated } = this.#view.series;
    const stretches = [];
    for (const run of runs) {
      let current = null;
      for (const rows of run) {
        const opacity = Math.round(4 * meanOf(estimated, rows)) / 4;
        if (opacity !== current?.opacity) stretches.push((current = { first: time[rows[0]], opacity }));
        current.last = time[rows.at(-1)];
      }
    }
    return stretches
      .filter(({ opacity }) => opacity > 0)
      .map(({ first, last, opacity }) => this.#stretch(first, last, { class: "estimated", opacity }));
  }

  #curves(runs, y) {
    const { series } = this.#view;
    const point = (row, value) => `${this.#x(series.time[row]).toFixed(1)} ${y(value).toFixed(1)}`;
    const means = (column, run) => run.map((rows) => point(rows[0], meanOf(column, rows)));
    const observed = (run) =>
      run.flatMap((rows) => extremesOf(series.observed, rows)).map((row) => point(row, series.observed[row]));
    const path = (name, lines) => shape("path", { class: name, d: lines.map((points) => `M${points.join("L")}h0`).join("") });
    // Few readings get a dot each, which shows how much of the line was measured.
    const sparse = runs.flat().length < (this.#box.right - this.#box.left) / 14;
    const dotted = sparse ? runs : runs.filter((run) => run.length === 1);
    return [
      path("band", runs.map((run) => [...means(series.high, run), ...means(series.low, run).reverse()])),
      path("expected", runs.map((run) => means(series.expected, run))),
      path("observed", runs.map(observed)),
      path("observed dots", dotted.flatMap(observed).map((dot) => [dot])),
    ];
  }

  #pointer(event) {
    return clamp(event.clientX - this.#container.getBoundingClientRect().left, this.#box.left, this.#box.right);
  }

  #press(event) {
    if (!this.#box || event.button !== 0) return;
    this.#pressedAt = this.#pointer(event);
    this.#container.setPointerCapture(event.pointerId);
  }

  #move(event) {
    if (!this.#box || !this.#view.series.time.length) return;
    const { series, measure } = this.#view;
    const { left, right, top, bottom } = this.#box;
    const x = this.#pointer(event);
    const row = nearest(series.time, this.#timeAt(x));
    const ends = this.#pressedAt === null ? [clamp(this.#x(series.time[row]), left, right)] : [x, this.#pressedAt];
    const brush = { x: Math.min(...ends) - 1, width: Math.max(...ends) - Math.min(...ends) + 2, y: top, height: bottom - top };
    for (const [name, value] of Object.entries(brush)) this.#brush.setAttribute(name, value);
    showTooltip(event, formatTime(series.time[row]), describeReading(series, row, measure));
  }

  #release(event) {
    if (this.#pressedAt === null) return;
    const [left, right] = [this.#pressedAt, this.#pointer(event)].sort((one, other) => one - other);
    this.#leave();
    if (right - left < LEAST_DRAG_PX) this.#actions.pick(this.#timeAt(right));
    else this.#actions.zoom({ from: this.#timeAt(left), to: this.#timeAt(right) });
  }

  #leave() {
    this.#pressedAt = null;
    this.#brush.setAttribute("width", 0);
    hideTooltip();
  }
}
