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

export function setClock(nodeTime) {
  // A Date header has whole seconds and is a little old, so a small difference means nothing.
  const difference = nodeTime - Date.now();
  skew = Math.abs(difference) > 10 * SECOND ? difference : 0;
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
