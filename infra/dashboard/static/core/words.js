// Numbers, times and definitions as people read them.

import { ALL_TENANTS } from "./address.js";
import { DAY, HOUR, MINUTE, SECOND, now, wallClock } from "./times.js";

export const NOTHING = "–";

export const WEEKDAYS = {
  MON: "Monday",
  TUE: "Tuesday",
  WED: "Wednesday",
  THU: "Thursday",
  FRI: "Friday",
  SAT: "Saturday",
  SUN: "Sunday",
};

const UNITS = [
  [DAY, "d"],
  [HOUR, "h"],
  [MINUTE, "min"],
  [SECOND, "s"],
];

export const count = (number) => number.toLocaleString("en-US");
export const brief = (number) => number.toLocaleString("en-US", { notation: "compact" });
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const word = (name) => capital(name.replaceAll("_", " "));
export const listed = (words) => new Intl.ListFormat("en-GB").format(words);
export const tenantName = (tenant) => (tenant === ALL_TENANTS ? "all tenants" : tenant);

/** Adds a capital and a full stop to a message of the API. */
export const sentence = (text) => capital(text).replace(/[^.?]$/, "$&.");

/** A measured length of time, in its `most` largest units. */
export function duration(ms, most = 2) {
  if (ms == null) return NOTHING;
  if (ms < SECOND) return `${Math.round(ms)} ms`;
  if (ms < 10 * SECOND && most > 1) return `${+(ms / SECOND).toFixed(2)} s`;
  const parts = UNITS.map(([size, unit], index) => [
    Math.floor((index ? ms % UNITS[index - 1][0] : ms) / size),
    unit,
  ]);
  const first = parts.findIndex(([amount]) => amount);
  const shown = parts.slice(first, first + most).filter(([amount]) => amount);
  return shown.map((part) => part.join(" ")).join(" ");
}

/** The milliseconds that an ended run's attempts took. */
export const took = (run) => (run.duration_seconds == null ? null : run.duration_seconds * SECOND);

/** A setting, which is never rounded. */
export const seconds = (amount) =>
  amount % 1 || !amount ? `${amount} s` : duration(amount * SECOND, UNITS.length);

export const between = (start, end) => (start && end ? Date.parse(end) - Date.parse(start) : null);

export function relative(time) {
  const ahead = new Date(time) - now();
  if (Math.abs(ahead) < SECOND) return "now";
  // "1 d" alone would also stand for nearly two days.
  const units = Math.floor(Math.abs(ahead) / DAY) === 1 ? 2 : 1;
  return ahead > 0 ? `in ${duration(ahead, units)}` : `${duration(-ahead, units)} ago`;
}

export function dateAndTime(time) {
  const { year, month, day, hour, minute, second } = wallClock(time);
  const otherYear = year === wallClock(now()).year ? "" : ` ${year}`;
  return `${day} ${month}${otherYear}, ${hour}:${minute}:${second}`;
}

export function inZone(time, zone) {
  const { weekday, year, month, day, hour, minute, second, timeZoneName } = wallClock(time, zone);
  const clock = `${hour}:${minute}${second === "00" ? "" : `:${second}`}`;
  return `${weekday} ${day} ${month} ${year}, ${clock} ${timeZoneName}`;
}

export function scheduleInBrief(schedule) {
  if (schedule.cron || schedule.rrule) return schedule.cron ?? schedule.rrule;
  if (schedule.every_seconds) return `every ${seconds(schedule.every_seconds)}`;
  if (schedule.at) return `once, ${dateAndTime(schedule.at)}`;
  return `once, after ${seconds(schedule.delay_seconds)}`;
}

export function targetInBrief(target) {
  if (target.type === "http") return `${target.method} ${target.url}`;
  return target.type === "queue" ? `queue ${target.queue}` : `topic ${target.topic}`;
}
