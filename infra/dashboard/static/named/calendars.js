// Calendars, as a kind for pages.js.

import { iso, now } from "../core/times.js";
import { capital, count } from "../core/words.js";
import { area } from "../forms/fields.js";
import { weekdays } from "../forms/weekdays.js";

const closedDates = area("closed_dates", "Closed dates", {
  input: { rows: 8, class: "mono", placeholder: "2030-12-24\n2030-12-27/2030-12-31" },
  hint: "One date on a line, or a range with both its ends. They are read in each job's zone.",
  stored: (calendar) => calendar.closed_dates?.join("\n") ?? "",
  parse: (typed) =>
    typed
      .split(/[\n,]/)
      .map((entry) => entry.trim())
      .filter(Boolean),
});

const closedWeekdays = (calendar) =>
  calendar.closed_weekdays.map((day) => capital(day.toLowerCase())).join(", ") || null;

/** The API sorts the dates. A range counts until its last day. */
function nextClosed({ closed_dates: dates }) {
  const today = iso(now()).slice(0, 10);
  return dates.find((entry) => entry.slice(-10) >= today)?.replace("/", " to ");
}

export const CALENDARS = {
  noun: "calendar",
  about: "A calendar lists closed days. A schedule that names it skips those, or moves off them.",
  columns: [
    ["Closed on", closedWeekdays],
    ["Next closed date", nextClosed, "wide"],
    ["Dates and ranges", (calendar) => count(calendar.closed_dates.length), "number"],
  ],
  fields: [weekdays("closed_weekdays", "Closed weekdays"), closedDates],
};
