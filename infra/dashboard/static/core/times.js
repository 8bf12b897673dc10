// The node's clock, and the zone that times are shown in.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const ZONE_KEY = "tickwell.utc";
const formats = new Map();
let skew = 0;

/** By the node's clock, so that a laptop's wrong one does not make runs look late. */
export const now = () => Date.now() + skew;

/**
 * The node read its clock at some time between the request and now, so an answer that was slow
 * corrects the skew only as far as it proves it wrong. `date` is up to two seconds behind that reading.
 */
export function setClock(date, askedAt) {
  const [least, most] = [date - Date.now(), date + 2 * SECOND - askedAt];
  skew = Math.min(Math.max(skew, least), most);
}

export const localZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;
export const shownZone = () => (localStorage.getItem(ZONE_KEY) ? "UTC" : localZone());
export const showUtc = (wanted) => localStorage.setItem(ZONE_KEY, wanted ? "yes" : "");

export const iso = (time) => new Date(time).toISOString();

/** Year, month, day, weekday, hour, minute, second and timeZoneName, as text. */
export function wallClock(time, zone = shownZone()) {
  if (!formats.has(zone)) formats.set(zone, formatFor(zone));
  const parts = formats.get(zone).formatToParts(new Date(time));
  return Object.fromEntries(parts.map(({ type, value }) => [type, value]));
}

/** A time as it is typed, such as `2030-01-04 09:00`. Seconds are written only if it has any. */
export function wallTime(time, zone = shownZone()) {
  const { year, month, day, hour, minute, second, timeZoneName } = wallClock(time, zone);
  // With the Z, the text is right even if this browser does not know the zone.
  const suffix = timeZoneName === "UTC" && zone !== "UTC" ? "Z" : "";
  const wall = Date.parse(`${day} ${month} ${year} ${hour}:${minute}:${second} UTC`);
  const text = iso(wall + new Date(time).getUTCMilliseconds()).replace("T", " ");
  return text.replace(/(:00)?\.000Z$|Z$/, "") + suffix;
}

/** A time as a `datetime-local` box holds it, on the clocks of the zone that is shown. */
export const boxValue = (time) => wallTime(time).slice(0, 16).replace(" ", "T");
export const fromBoxValue = (value) => iso(value + (shownZone() === "UTC" ? "Z" : ""));

function formatFor(timeZone) {
  const date = { weekday: "short", year: "numeric", month: "short", day: "numeric" };
  const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  try {
    return new Intl.DateTimeFormat("en-US", { ...date, ...clock, timeZoneName: "short", timeZone });
  } catch {
    // A zone that is newer than this browser. The time then says that it is in UTC.
    return formatFor("UTC");
  }
}
