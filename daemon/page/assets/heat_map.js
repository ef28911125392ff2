// The matrix on a canvas: origins down, destinations across.

import { Axis, orderNodes } from "./axis.js";
import { byId, clamp, fill, hideTooltip, showChoices, showTooltip } from "./dom.js";
import { inScope, rowsWhere } from "./excerpt.js";
import { ALL, describeReading, formatRate, isTraffic, plural, printable, scopeLabel, shownPerUnit, titleOf } from "./format.js";

const SHADES = 65;
const MOST_DECADES = 5;
const QUIET_SHARE = 0.05; // of the cells, which may fall below the scale rather than stretch it
const LABEL_PX = 12;
const MOST_LABEL_PX = 96;
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

// Even steps through three colours written as #rrggbb.
function rampOf(stops) {
  const channels = stops.map((stop) => [1, 3, 5].map((at) => parseInt(stop.slice(at, at + 2), 16)));
  return Array.from({ length: SHADES }, (_, shade) => {
    const position = (2 * shade) / (SHADES - 1);
    const leg = position < 1 ? 0 : 1;
    return `rgb(${channels[leg].map((value, at) => value + (channels[leg + 1][at] - value) * (position - leg))})`;
  });
}

// Dark and light lines side by side, so that they show on any colour.
function hatchOf(context) {
  const tile = new OffscreenCanvas(6, 6).getContext("2d");
  for (const [shift, colour] of [[0, "#000a"], [1, "#fffa"]]) {
    tile.fillStyle = colour;
    for (let x = 0; x < 6; ++x) tile.fillRect((x + shift) % 6, 5 - x, 1, 1);
  }
  return context.createPattern(tile.canvas, "repeat");
}

function shortened(context, text, room) {
  const letters = [...text].slice(0, 60);
  while (letters.length > 1 && context.measureText(letters.join("")).width > room) letters.splice(-2, 2, "…");
  return letters.join("");
}

export class HeatMap {
  #canvas = byId("map");
  #rows = new Axis();
  #columns = new Axis();
  #showsValues = true; // or else departures
  #view = null;
  #ordered = [];
  #cells = []; // for each block, the row of the matrix that it shows, or -1
  #drag = null;
  #choose;

  // choose({origin, destination}) is called for a cell, or with "*" at one end for a label.
  constructor(choose) {
    this.#choose = choose;
    const canvas = this.#canvas;
    new ResizeObserver(() => this.draw()).observe(canvas);
    byId("origins").oninput = byId("destinations").oninput = () => this.#arrange(false);
    byId("node-order").onchange = () => this.#arrange(true);
    byId("zoom-in").onclick = () => this.#zoom(2);
    byId("zoom-out").onclick = () => this.#zoom(0.5);
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = (event) => this.#release(event);
    canvas.onpointerleave = canvas.onpointercancel = () => this.#leave();
    canvas.onkeydown = (event) => this.#type(event);
    canvas.addEventListener("wheel", (event) => this.#scroll(event), { passive: false });
  }

  // The view: matrix, measure, threshold and scope (the pair to outline).
  show(view) {
    const before = this.#view;
    this.#view = view;
    // Nodes that kept changing places could not be followed through time.
    this.#arrange(view.measure !== before?.measure || byId("node-order").value === "score");
    if (view.scope.origin === before?.scope.origin && view.scope.destination === before.scope.destination) return;
    this.#rows.reveal(view.scope.origin);
    this.#columns.reveal(view.scope.destination);
    if (this.#rows.zoomed || this.#columns.zoomed) this.draw();
  }

  #arrange(afresh) {
    const ordered = orderNodes(this.#view.matrix, byId("node-order").value);
    const known = new Set(this.#ordered);
    if (afresh || ordered.length !== known.size || ordered.some((name) => !known.has(name))) this.#ordered = ordered;
    this.#rows.setNames(this.#ordered, byId("origins").value);
    this.#columns.setNames(this.#ordered, byId("destinations").value);
    this.draw();
  }

  draw() {
    const canvas = this.#canvas;
    if (!this.#view || !canvas.clientWidth) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    const style = getComputedStyle(canvas);
    const colour = (name) => style.getPropertyValue(`--${name}`).trim();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${style.fontFamily}`;
    context.textBaseline = "middle";

    const [rows, columns] = [this.#rows, this.#columns];
    const margin = ({ shown }) =>
      8 + Math.min(MOST_LABEL_PX, shown.reduce((most, name) => Math.max(most, context.measureText(printable(name)).width), 0));
    const [left, top] = [margin(rows), margin(columns)];
    columns.layOut(left, canvas.clientWidth - left - 2);
    const upright = columns.blockPx < top - 4;
    rows.layOut(upright ? top : 20, canvas.clientHeight - (upright ? top : 20) - 2);
    this.#gather();
    const scale = this.#showsValues ? this.#trafficScale() : this.#departureScale();
    this.#paintCells(context, colour, scale);
    this.#paintLabels(context, colour, upright);
    this.#paintOutline(context, colour);
    this.#describe(scale);
  }

  // A block shows the busiest of its pairs, or the most unusual, so that zooming out hides no anomaly.
  #gather() {
    const { matrix } = this.#view;
    const weight = this.#showsValues ? matrix.observed : matrix.score;
    const [rowOf, columnOf] = [this.#rows.blocksOf(matrix.nodes), this.#columns.blocksOf(matrix.nodes)];
    const cells = new Int32Array(this.#rows.blocks * this.#columns.blocks).fill(-1);
    for (let pair = 0; pair < matrix.time.length; ++pair) {
      const [row, column] = [rowOf[matrix.origin[pair]], columnOf[matrix.destination[pair]]];
      if (!(row >= 0 && column >= 0)) continue;
      const cell = row * this.#columns.blocks + column;
      if (cells[cell] < 0 || weight[pair] > weight[cells[cell]]) cells[cell] = pair;
    }
    this.#cells = cells;
  }

  // Logarithmic, between whole powers of ten, so that it seldom changes from one bin to the next.
  #trafficScale() {
    const { matrix, measure } = this.#view;
    const unit = shownPerUnit(measure);
    const values = Float64Array.from(this.#cells, (pair) => matrix.observed[pair]).filter((value) => value > 0).sort();
    const [quiet = 1, busiest = 10] = [values[Math.floor(values.length * QUIET_SHARE)], values.at(-1)];
    // Latencies span few decades, so their scale ends at round numbers in between.
    const roundUp = (power) => Math.floor(power) + Math.log10(Math.ceil(10 ** (power - Math.floor(power))));
    const top = (isTraffic(measure) ? Math.ceil : roundUp)(Math.log10(busiest * unit));
    const bottom = clamp(Math.round(Math.log10(quiet * unit)), top - MOST_DECADES, Math.ceil(top) - 1);
    return {
      stops: ["traffic-0", "traffic-1", "traffic-2"],
      ends: [bottom, top].map((power) => formatRate(10 ** power / unit, measure)),
      position: (pair) => (Math.log10(matrix.observed[pair] * unit) - bottom) / (top - bottom),
    };
  }

  // By score and not by ratio, or quiet, noisy pairs would drown the rest. The colour is full at the threshold.
  #departureScale() {
    const { matrix, threshold } = this.#view;
    const strength = (pair) => Math.min(1, matrix.score[pair] / threshold) ** 2;
    return {
      stops: ["less", "usual", "more"],
      ends: ["Below expected", "Above"],
      position: (pair) => (1 + Math.sign(matrix.observed[pair] - matrix.expected[pair]) * strength(pair)) / 2,
    };
  }

  #paintCells(context, colour, scale) {
    const [rows, columns] = [this.#rows, this.#columns];
    const ramp = rampOf(scale.stops.map(colour));
    const hatch = hatchOf(context);
    const gap = Math.min(rows.blockPx, columns.blockPx) >= 9 ? 1 : 0;
    context.fillStyle = colour("vacant");
    context.fillRect(...this.#rectangle(0, 0, rows.blocks, columns.blocks, gap));
    this.#cells.forEach((pair, cell) => {
      if (pair < 0) return;
      const rectangle = this.#rectangle(Math.floor(cell / columns.blocks), cell % columns.blocks, 1, 1, gap);
      context.fillStyle = ramp[Math.round(clamp(scale.position(pair), 0, 1) * (SHADES - 1))];
      context.fillRect(...rectangle);
      if (this.#view.matrix.estimated[pair] === 0) return;
      context.fillStyle = hatch;
      context.fillRect(...rectangle);
    });
  }

  #rectangle(row, column, rowCount, columnCount, gap) {
    const [x, y] = [this.#columns.edgeOf(column), this.#rows.edgeOf(row)];
    return [x, y, this.#columns.edgeOf(column + columnCount) - x - gap, this.#rows.edgeOf(row + rowCount) - y - gap];
  }

  #paintLabels(context, colour, upright) {
    const [rows, columns] = [this.#rows, this.#columns];
    const label = (axis, chosen, paint) => {
      const { shown } = axis;
      for (let block = 0; block < axis.blocks; block += Math.ceil(LABEL_PX / axis.blockPx)) {
        const name = shown[block * axis.nodesPerBlock];
        context.fillStyle = colour(name === chosen ? "ink" : "quiet");
        paint(shortened(context, printable(name), MOST_LABEL_PX), axis.start + (block + 0.5) * axis.blockPx);
      }
    };
    const { origin, destination } = this.#view.scope;
    context.save();
    context.textAlign = "right";
    label(rows, origin, (text, y) => context.fillText(text, columns.start - 6, y));
    context.textAlign = upright ? "left" : "center";
    if (upright) context.rotate(-Math.PI / 2);
    label(columns, destination, (text, x) => context.fillText(text, ...(upright ? [6 - rows.start, x] : [x, 9])));
    context.restore();
  }

  #paintOutline(context, colour) {
    const { origin, destination } = this.#view.scope;
    const extent = (axis, name) => (name === ALL ? [0, axis.blocks] : [axis.blocksOf([name])[0], 1]);
    const [[row, rowCount], [column, columnCount]] = [extent(this.#rows, origin), extent(this.#columns, destination)];
    if (row < 0 || column < 0 || (origin === ALL && destination === ALL)) return;
    const [x, y, width, height] = this.#rectangle(row, column, rowCount, columnCount, 0);
    for (const [name, thickness] of [["card", 4], ["ink", 2]]) {
      context.strokeStyle = colour(name);
      context.lineWidth = thickness;
      context.strokeRect(x - 1, y - 1, width + 1, height + 1);
    }
  }

  #describe(scale) {
    const [rows, columns] = [this.#rows, this.#columns];
    const { measure } = this.#view;
    const title = titleOf(measure);
    showChoices("shadings", [title, "Departure"], this.#showsValues ? title : "Departure", (shading) => {
      this.#showsValues = shading === title;
      this.draw();
    });
    byId("scale").classList.toggle("departure", !this.#showsValues);
    fill("scale-low", scale.ends[0]);
    fill("scale-high", scale.ends[1]);
    const zoomed = rows.zoomed || columns.zoomed;
    byId("zoom-out").disabled = !zoomed;
    byId("zoom-in").disabled = !rows.canZoomIn && !columns.canZoomIn;
    this.#canvas.style.touchAction = zoomed ? "none" : "auto";

    const pick = this.#showsValues ? (isTraffic(measure) ? "busiest" : "highest") : "most unusual";
    let hint = zoomed ? "Drag to move." : "Click a cell, or a name for its total.";
    if (rows.nodesPerBlock * columns.nodesPerBlock > 1) {
      hint = `A cell is the ${pick} of ${rows.nodesPerBlock} × ${columns.nodesPerBlock}.`;
    }
    if (!rows.count || !columns.count) hint = this.#ordered.length ? "No node matches." : "No matrix is kept for this time.";
    fill("map-note", `${plural(rows.count, "origin")} × ${plural(columns.count, "destination")}. ${hint}`);
  }

  // The scope under the pointer, with its row of the matrix if it has one.
  #targetOf({ offsetX, offsetY }) {
    const [rows, columns] = [this.#rows, this.#columns];
    const [row, column] = [rows.blockAt(offsetY), columns.blockAt(offsetX)];
    if (!(row < rows.blocks && column < columns.blocks)) return null;
    const { matrix } = this.#view;
    if (row >= 0 && column >= 0) {
      const pair = this.#cells[row * columns.blocks + column];
      if (pair < 0) return null;
      return { pair, scope: { origin: matrix.nodes[matrix.origin[pair]], destination: matrix.nodes[matrix.destination[pair]] } };
    }
    const labelled = (axis, block) => {
      const every = Math.ceil(LABEL_PX / axis.blockPx);
      return block < 0 ? ALL : (axis.shown[Math.round(block / every) * every * axis.nodesPerBlock] ?? axis.shown.at(-1));
    };
    const scope = { origin: labelled(rows, row), destination: labelled(columns, column) };
    return { pair: rowsWhere(matrix, inScope(matrix, scope))[0], scope };
  }

  #zoom(factor, x, y) {
    this.#columns.zoomBy(factor, x);
    this.#rows.zoomBy(factor, y);
    this.draw();
  }

  // A plain wheel still scrolls the page. A pinch on a touchpad arrives as Ctrl and the wheel.
  #scroll(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.#zoom(2 ** (-clamp(event.deltaY, -50, 50) / 100), event.offsetX, event.offsetY);
  }

  #press(event) {
    if (event.button !== 0) return;
    this.#drag = { x: event.offsetX, y: event.offsetY, distance: 0 };
    this.#canvas.setPointerCapture(event.pointerId);
  }

  #move(event) {
    hideTooltip();
    if (this.#drag) {
      const [across, down] = [this.#drag.x - event.offsetX, this.#drag.y - event.offsetY];
      this.#drag = { x: event.offsetX, y: event.offsetY, distance: this.#drag.distance + Math.hypot(across, down) };
      this.#columns.pan(across);
      this.#rows.pan(down);
      this.draw();
      return;
    }
    const target = this.#targetOf(event);
    if (target?.pair === undefined) return;
    showTooltip(event, scopeLabel(target.scope), describeReading(this.#view.matrix, target.pair, this.#view.measure));
  }

  #release(event) {
    const target = this.#drag?.distance < 4 && this.#targetOf(event);
    this.#leave();
    if (target) this.#choose(target.scope);
  }

  #leave() {
    this.#drag = null;
    hideTooltip();
  }

  #type(event) {
    if (!ARROWS[event.key] || event.altKey || !this.#cells.length) return;
    event.preventDefault();
    const [down, across] = ARROWS[event.key];
    const { origin, destination } = this.#view.scope;
    this.#choose({ origin: this.#rows.neighbour(origin, down), destination: this.#columns.neighbour(destination, across) });
  }
}
