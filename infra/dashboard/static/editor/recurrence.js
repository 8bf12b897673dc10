// A recurrence rule: its text, and plain controls that read and rewrite that text.

import { h } from "../core/dom.js";
import { WEEKDAYS } from "../core/words.js";
import { area, commaSeparated } from "../forms/fields.js";
import { group } from "../forms/groups.js";
import { weekdayBoxes } from "../forms/weekdays.js";
import { select } from "../lists/filters.js";

const UNITS = { DAILY: "day", WEEKLY: "week", MONTHLY: "month", YEARLY: "year" };
const PLACES = [
  ["", "Same date as the start"],
  ["1", "The first"],
  ["2", "The second"],
  ["3", "The third"],
  ["4", "The fourth"],
  ["-1", "The last"],
];
// In a month's rule, this stands for a day of any name, as in "the last day".
const ANY_DAY = "ANY";

/** A rule writes a weekday with two letters. */
const code = (weekday) => weekday.slice(0, 2);
const CODE = `(?:${Object.keys(WEEKDAYS).map(code).join("|")})`;

/** For each frequency, the part about days that the controls can show. */
const DAY_PARTS = {
  WEEKLY: new RegExp(`^BYDAY=(?<days>${CODE}(?:,${CODE})*)$`),
  MONTHLY: new RegExp(
    `^BY(?:DAY=(?=.*\\D$)|MONTHDAY=(?=.*\\d$))(?<place>[1-4]|-1)(?<days>${CODE})?$`,
  ),
};

export const ruleText = area("schedule.rrule", "Rule", {
  input: { rows: 2, class: "mono", spellcheck: "false", autocapitalize: "off" },
  hint: "As in RFC 5545. The DTSTART, RRULE and EXDATE lines of a calendar file work too.",
  stored: ({ schedule }) => schedule.rrule ?? "FREQ=WEEKLY",
  check: (typed) => (typed.trim() ? [] : [{ message: "Fill this in." }]),
});

/** Gives `{unit, interval, days, place}`, or null if the controls cannot show all of the rule. */
function readRule(text) {
  const parts = text.trim().toUpperCase().split(";").filter(Boolean);
  function take(name) {
    const index = parts.findIndex((part) => part.startsWith(`${name}=`));
    return index < 0 ? undefined : parts.splice(index, 1)[0].slice(name.length + 1);
  }
  const [unit = "", interval = "1"] = [take("FREQ"), take("INTERVAL")];
  const found = parts.length ? DAY_PARTS[unit]?.exec(parts.join(";"))?.groups : {};
  if (!Object.hasOwn(UNITS, unit) || !found) return null;
  const codes = commaSeparated(found.days ?? "");
  const days = Object.keys(WEEKDAYS).filter((day) => codes.includes(code(day)));
  return { unit, interval, days, place: found.place ?? "" };
}

function writeRule({ unit, interval, days, place }) {
  const parts = [
    `FREQ=${unit}`,
    interval !== "1" && `INTERVAL=${interval}`,
    days.length ? `BYDAY=${place}${days.map(code)}` : place && `BYMONTHDAY=${place}`,
  ];
  return parts.filter(Boolean).join(";");
}

function controls(draft) {
  const rule = readRule(draft.value(ruleText));
  if (!rule) return null;
  const change = (changes) => draft.edit(ruleText, writeRule({ ...rule, ...changes }));
  const ending = rule.interval === "1" ? "" : "s";
  const units = Object.entries(UNITS).map(([unit, name]) => [unit, name + ending]);
  const interval = h("input", {
    type: "number",
    min: 1,
    "aria-label": "Interval",
    value: rule.interval,
    oninput: ({ target }) => change({ interval: target.value }),
  });
  const changeUnit = (unit) => change({ unit, days: [], place: "" });
  return [
    row("Every", interval, select("Unit", rule.unit, units, changeUnit)),
    rule.unit === "WEEKLY" && weekdayBoxes("On", rule.days, (days) => change({ days })),
    rule.unit === "MONTHLY" && dayOfMonth(rule, change),
  ];
}

function dayOfMonth({ place, days }, change) {
  const changePlace = (place) => change({ place, days: place ? days : [] });
  const changeDay = (day) => change({ days: day === ANY_DAY ? [] : [day] });
  const names = Object.entries({ [ANY_DAY]: "day", ...WEEKDAYS });
  return row(
    "On",
    select("Place in the month", place, PLACES, changePlace),
    place && select("Day", days[0] ?? ANY_DAY, names, changeDay),
  );
}

const row = (label, ...content) =>
  h("div.field", { role: "group", "aria-label": label }, h("span", label), h("div.row", content));

export const recurrence = group([ruleText], (content, draft) => [controls(draft), content]);
