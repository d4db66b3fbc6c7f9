// Numbers, times and reasons as words.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const EXACT = new Intl.NumberFormat("en", { maximumSignificantDigits: 7 });
// Nobody writes a port with a comma, or as 8.44K.
const PORT = /port$|(^|[._])[sd]?p$/i;
const SPANS = [
  [86_400, "d"],
  [3_600, "h"],
  [60, "min"],
  [1, "s"],
];

export const REASONS = new Map([
  ["uncertain", "The model is unsure of it"],
  ["novel", "It is unlike any labelled flow"],
  ["attack", "The model calls it an attack"],
  ["disagree", "Champion and candidate disagree on it"],
  ["random", "It was drawn at random"],
  ["audit", "It was drawn at random, to measure the model"],
  ["duel", "Its label helps decide between champion and candidate"],
  ["repeat", "It is asked again, to measure agreement"],
  ["requested", "Somebody asked for it"],
  ["signature", "The sensor itself alerted on it"],
  ["alert", "It is an alert's example"],
  ["import", "It was imported"],
  ["pseudo", "The model labelled it"],
]);

const PROTOCOLS = new Map([
  ["1", "icmp"],
  ["6", "tcp"],
  ["17", "udp"],
  ["58", "icmpv6"],
]);

export const protocolName = (text) => PROTOCOLS.get(text) ?? text;
export const whole = (number) => WHOLE.format(Math.round(number));
export const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");
export const spaced = (key) => key.replaceAll("_", " ");

export function short(number, name = "") {
  if (PORT.test(name)) return String(number);
  const size = Math.abs(number);
  if (size && (size < 1e-4 || size >= 1e15)) return number.toExponential(1);
  return SHORT.format(number);
}

export function value(feature, name) {
  if (typeof feature !== "number") return feature ?? "missing";
  return PORT.test(name) ? String(feature) : EXACT.format(feature);
}

/** Never rounds to 0% or 100% what is not. */
export function percent(share, digits = 0) {
  if (share === null || share === undefined) return "unknown";
  const step = 10 ** -digits;
  if (share > 0 && share * 100 < step / 2) return `<${step.toFixed(digits)}%`;
  if (share < 1 && share * 100 >= 100 - step / 2) return `>${(100 - step).toFixed(digits)}%`;
  return `${(share * 100).toFixed(digits)}%`;
}

export function points(change, digits = 1) {
  return `${change < 0 ? "−" : "+"}${Math.abs(change * 100).toFixed(digits)}`;
}

export function span(seconds) {
  const [size, unit] = SPANS.find(([size]) => seconds >= size) ?? SPANS.at(-1);
  return `${Math.floor(Math.max(seconds, 0) / size)} ${unit}`;
}

export const ago = (time) => `${span((Date.now() - new Date(time)) / 1_000)} ago`;

/** A sensor's time, or null unless it says which instant it is: a Unix time, or ISO with a zone. */
export function instant(text) {
  let date = new Date(/^\d{4}-.*(Z|[+-]\d\d:?\d\d)$/.test(text) ? text : NaN);
  if (/^\d{9,10}(\.\d+)?$/.test(text)) date = new Date(text * 1_000);
  if (/^\d{12,13}(\.\d+)?$/.test(text)) date = new Date(Number(text));
  return Number.isNaN(date.getTime()) ? null : date;
}

export function when(text) {
  const date = instant(text);
  return date ? `${date.toISOString().slice(0, 19).replace("T", " ")} UTC` : text;
}
