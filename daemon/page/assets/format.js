// Quantities, times and names in words. Times are milliseconds, and are shown in UTC as everywhere in Lacuna.

import { element } from "./dom.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const ALL = "*";

function withPrefix(amount) {
  const prefixes = ["", "k", "M", "G", "T", "P", "E"];
  let prefix = 0;
  for (; Math.abs(amount) >= 999.5 && prefix + 1 < prefixes.length; ++prefix) amount /= 1000;
  return [Number(amount.toPrecision(3)), prefixes[prefix]];
}

// The kind and unit of each measure, by name, as the status and the incidents give them.
const knownMeasures = new Map();
export const noteMeasure = (measure, kind, unit) => knownMeasures.set(measure, { kind, unit });
export const kindOf = (measure) => knownMeasures.get(measure)?.kind ?? "traffic";
export const isTraffic = (measure) => kindOf(measure) === "traffic";
export const titleOf = (measure) => (isTraffic(measure) ? "Traffic" : inWords(measure));

// Bytes a second are shown as bits a second, and a ratio in percent.
export const shownPerUnit = (measure) => (measure === "bytes" ? 8 : kindOf(measure) === "ratio" ? 100 : 1);

const threeDigits = (amount) => (Math.abs(amount) < 999.5 ? Number(amount.toPrecision(3)) : Math.round(amount));

export function formatRate(rate, measure) {
  if (!Number.isFinite(rate)) return "–";
  const amount = rate * shownPerUnit(measure);
  if (kindOf(measure) === "ratio") return `${threeDigits(Number(amount.toFixed(4)))}%`;
  const [number, prefix] = isTraffic(measure) ? withPrefix(amount) : [threeDigits(amount), ""];
  if (measure === "bytes") return `${number} ${prefix}bit/s`;
  const unit = measure === "packets" ? "pkt/s" : knownMeasures.get(measure)?.unit;
  return `${number}${prefix}${unit ? ` ${unit}` : ""}`;
}

export function formatVolume(volume, measure) {
  const [number, prefix] = withPrefix(volume);
  return measure === "bytes" ? `${number} ${prefix}B` : `${number}${prefix} packets`;
}

export const formatCount = (count) => count.toLocaleString("en");
export const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
export const formatScore = (score) => (score >= 1000 ? withPrefix(score).join("") : (score ?? 0).toFixed(1));
export const formatShare = (share) => `${Math.round(100 * share)}%`;

export function formatChange(observed, expected, measure) {
  if (!isTraffic(measure)) {
    const size = formatRate(Math.abs(observed - expected), measure);
    return `${observed < expected ? "−" : "+"}${kindOf(measure) === "ratio" ? size.replace("%", " points") : size}`;
  }
  if (!(expected > 0)) return observed > 0 ? "new" : "0%";
  const ratio = observed / expected;
  if (ratio >= 2) return `×${ratio < 10 ? ratio.toFixed(1) : withPrefix(Math.round(ratio)).join("")}`;
  const percent = Math.round(100 * (ratio - 1));
  return `${["−", "", "+"][Math.sign(percent) + 1]}${Math.abs(percent)}%`;
}

export const isoTime = (time) => new Date(time).toISOString().replace(".000Z", "Z");
export const formatClock = (time) => isoTime(time).slice(11, time % MINUTE ? 19 : 16);
export const formatTime = (time) => `${isoTime(time).slice(0, 10)} ${formatClock(time)}`;
export const formatDay = (time) => new Date(time).toUTCString().slice(5, 11).replace(/^0/, "");

// The two largest units: 45s, 1h 5m, 3d.
export function formatDuration(duration) {
  const units = [[DAY, "d"], [HOUR, "h"], [MINUTE, "m"], [1000, "s"]];
  const at = units.findIndex(([size]) => duration >= size);
  if (at < 0) return "0s";
  const [[size, unit], [smallSize, smallUnit] = [Infinity]] = units.slice(at);
  const rest = Math.floor((duration % size) / smallSize);
  return `${Math.floor(duration / size)}${unit}${rest ? ` ${rest}${smallUnit}` : ""}`;
}

export function inWords(word) {
  const text = word.replace(/(black|between)-/, "$1 ").replace("tcp", "TCP").replace(/_as$/, " AS").replaceAll("_", " ");
  return text[0].toUpperCase() + text.slice(1);
}

// Control characters are spelled out, and so are those that would reverse the text around a name.
export function printable(name) {
  return name.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (letter) => {
    const code = letter.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

export const nameLabel = (name) => element("bdi", {}, printable(name));

export function scopeLabel({ origin, destination, origins, destinations, address }) {
  if (address) return element("span", {}, address, " in ", nameLabel(destination));
  if (origins) {
    const group = (hosts) => (hosts.length === 1 ? nameLabel(hosts[0]) : plural(hosts.length, "host"));
    return element("span", {}, group(origins), " ↔ ", group(destinations));
  }
  if (origin === ALL && destination === ALL) return element("span", {}, "Whole network");
  const end = (name) => (name === ALL ? element("i", {}, "all") : nameLabel(name));
  return element("span", {}, end(origin), " → ", end(destination));
}

// One row of a series or a matrix, as labels and values.
export function describeReading(table, row, measure) {
  const rate = (column) => formatRate(table[column][row], measure);
  const share = table.estimated[row];
  return [
    [share === 1 ? "Estimated" : "Observed", rate("observed")],
    ["Expected", rate("expected")],
    ["90% band", `${rate("low")} – ${rate("high")}`],
    ["Change", formatChange(table.observed[row], table.expected[row], measure)],
    ["Score", formatScore(table.score[row])],
    ...(share > 0 && share < 1 ? [["Estimated", formatShare(share)]] : []),
  ];
}
