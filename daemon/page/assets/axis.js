// One side of the heat map: which nodes it shows, in what order, and where.

import { clamp } from "./dom.js";

const LEAST_BLOCK_PX = 4;
const MOST_BLOCK_PX = 64;
const FEWEST_SHOWN = 4;

// Totals hold the volume, so a matrix whose quiet pairs were left out is ordered as the whole one would be.
export function orderNodes(matrix, order) {
  const volume = new Float64Array(matrix.nodes.length).fill(-1);
  const score = new Float64Array(matrix.nodes.length);
  for (let row = 0; row < matrix.time.length; ++row) {
    const [origin, destination] = [matrix.origin[row], matrix.destination[row]];
    for (const node of [origin, destination]) {
      if (node < 0) continue;
      volume[node] = Math.max(0, volume[node]) + (origin < 0 || destination < 0 ? matrix.expected[row] : 0);
      score[node] = Math.max(score[node], matrix.score[row]);
    }
  }
  const collator = new Intl.Collator("en", { numeric: true });
  const byName = (one, other) => collator.compare(matrix.nodes[one], matrix.nodes[other]);
  const byVolume = (one, other) => volume[other] - volume[one] || byName(one, other);
  const byScore = (one, other) => score[other] - score[one] || byVolume(one, other);
  return [...volume.keys()]
    .filter((node) => volume[node] >= 0)
    .sort({ name: byName, volume: byVolume, score: byScore }[order])
    .map((node) => matrix.nodes[node]);
}

export class Axis {
  names = [];
  #zoom = 1;
  #offset = 0; // in nodes; fractional, so that a slow drag adds up

  // Keeps the names that hold any of the search's comma-separated terms.
  setNames(names, search) {
    const terms = search.toLowerCase().split(",").map((term) => term.trim()).filter(Boolean);
    const kept = names.filter((name) => !terms.length || terms.some((term) => name.toLowerCase().includes(term)));
    if (search !== this.search) [this.search, this.#zoom, this.#offset] = [search, 1, 0];
    this.names = kept;
    this.pan(0);
  }

  get count() {
    return Math.round(this.names.length / this.#zoom);
  }

  get shown() {
    return this.names.slice(Math.round(this.#offset), Math.round(this.#offset) + this.count);
  }

  get zoomed() {
    return this.count < this.names.length;
  }

  get canZoomIn() {
    return this.count > FEWEST_SHOWN;
  }

  // Where nodes outnumber the pixels, several share a block.
  layOut(start, room) {
    this.start = start;
    this.nodesPerBlock = Math.max(1, Math.ceil((this.count * LEAST_BLOCK_PX) / Math.max(room, LEAST_BLOCK_PX)));
    this.blocks = Math.ceil(this.count / this.nodesPerBlock);
    this.blockPx = Math.min(MOST_BLOCK_PX, room / Math.max(1, this.blocks));
  }

  // For each of these nodes its block, or -1 if it is out of view.
  blocksOf(nodes) {
    const blocks = new Map(this.shown.map((name, place) => [name, Math.floor(place / this.nodesPerBlock)]));
    return Int32Array.from(nodes, (name) => blocks.get(name) ?? -1);
  }

  edgeOf(block) {
    return Math.round(this.start + block * this.blockPx);
  }

  blockAt(position) {
    return Math.floor((position - this.start) / this.blockPx);
  }

  pan(pixels) {
    const nodes = pixels && (pixels / this.blockPx) * this.nodesPerBlock;
    this.#offset = clamp(this.#offset + nodes, 0, this.names.length - this.count);
  }

  // The node under `position` stays there.
  zoomBy(factor, position = this.start) {
    const share = clamp((position - this.start) / (this.blocks * this.blockPx || 1), 0, 1);
    const before = this.count;
    this.#zoom = clamp(this.#zoom * factor, 1, this.names.length / FEWEST_SHOWN);
    this.#offset += share * (before - this.count);
    this.pan(0);
  }

  reveal(name) {
    const place = this.names.indexOf(name);
    if (place < 0 || this.shown.includes(name)) return;
    this.#offset = place - this.count / 2;
    this.pan(0);
  }

  neighbour(name, steps) {
    const place = this.names.indexOf(name);
    return this.names[place < 0 ? 0 : clamp(place + steps, 0, this.names.length - 1)];
  }
}
