// Numbers, times and bytes as people read them.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

export const number = (value) => whole.format(value);
export const brief = (value) => compact.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const percent = (share) => `${(100 * share).toFixed(2)}%`;
export const cut = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

export function span(ms) {
  if (ms < 999.5) return `${Number(Math.max(ms, 0).toFixed(ms < 1 ? 2 : ms < 10 ? 1 : 0))} ms`;
  const seconds = ms / 1000;
  if (seconds < 59.5) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  const parts = (value, per, large, small) => {
    const rest = value % per;
    return `${Math.floor(value / per)} ${large}${rest === 0 ? "" : ` ${rest} ${small}`}`;
  };
  if (seconds < 3599.5) return parts(Math.round(seconds), 60, "min", "s");
  if (seconds < 86400) return parts(Math.round(seconds / 60), 60, "h", "min");
  return parts(Math.round(seconds / 3600), 24, "d", "h");
}

export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

/** The bytes of a field that the API gives as `name` or as `name_base64`. */
export function bytesOf(object, name) {
  const encoded = object[`${name}_base64`];
  if (encoded === undefined) return new TextEncoder().encode(object[name]);
  return Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
}

/** Such a field as text; empty if it is null. */
export function textOf(object, name) {
  const value = object[name];
  if (value === undefined) return new TextDecoder().decode(bytesOf(object, name));
  return value === null ? "" : typeof value === "string" ? value : JSON.stringify(value);
}

/** The least of 1, 2 or 5 times a power of ten that is no less than `value`. */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 5, 10].map((factor) => factor * power).find((candidate) => candidate >= value);
}
