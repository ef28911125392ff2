// What the page shows is all in the address after its #, so that any view can be linked to and gone back from.

import { isoTime } from "./format.js";

// As on the command line: RFC 3339, in UTC unless it says otherwise, or Unix seconds or milliseconds.
function parseTime(text) {
  if (text === null) return null;
  if (/^\d+$/.test(text)) return Number(text) * (text.length > 11 ? 1 : 1000);
  const time = Date.parse(/[T ]\d\d:[\d:.]+$/.test(text) ? `${text}Z` : text);
  return Number.isNaN(time) ? null : time;
}

// What the address leaves out is null.
export function readPlace() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const place = {};
  for (const name of ["incident", "origin", "destination", "measure", "span"]) place[name] = parameters.get(name);
  for (const name of ["time", "from", "to"]) place[name] = parseTime(parameters.get(name));
  if (parameters.get("time") === "latest") place.time = "latest";
  return place;
}

export function linkTo(place) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(place)) {
    if (value != null) parameters.set(name, name !== "incident" && typeof value === "number" ? isoTime(value) : value);
  }
  return `#${String(parameters).replaceAll("%3A", ":")}`;
}
