// The fields of a job's schedule.

import { h } from "../core/dom.js";
import { wallTime } from "../core/times.js";
import { choice, commaSeparated, number, text, valueAt } from "../forms/fields.js";
import { folded, group, section, variants, when } from "../forms/groups.js";
import { panel } from "../parts/layout.js";
import { namedField } from "./named_field.js";
import { schedulePreview } from "./preview.js";
import { recurrence, ruleText } from "./recurrence.js";

const ZONE = "schedule.timezone";
const ZONES = Intl.supportedValuesOf("timeZone");
const A_TIME = {
  input: { placeholder: "2030-01-04 09:00" },
  hint: "In the job's zone, unless it ends in Z or an offset.",
};

/** For each kind of schedule, the key that only it has, its name and its fields. */
const KINDS = {
  cron: [
    "Cron",
    text("schedule.cron", "Cron expression", {
      required: true,
      input: { class: "mono" },
      hint: "minute hour day month weekday",
    }),
  ],
  rrule: [
    "Days, weeks or months",
    recurrence,
    // The lines of a calendar file bring their own start.
    when(
      (draft) => !/DTSTART/i.test(draft.value(ruleText)),
      [
        inJobZone("schedule.starts_at", "Starts at", {
          ...A_TIME,
          required: true,
          hint: "It sets the time of day, in the job's zone.",
        }),
      ],
    ),
  ],
  every_seconds: [
    "Fixed rate",
    number("schedule.every_seconds", "Every (seconds)", { required: true }),
  ],
  at: ["Once, at a time", inJobZone("schedule.at", "At", { required: true, ...A_TIME })],
  delay_seconds: [
    "Once, after a delay",
    number("schedule.delay_seconds", "Delay (seconds)", { required: true }),
  ],
};

/** A time, or a list of dates and times, which is shown on the clocks of the job's zone. */
function inJobZone(path, label, options) {
  const typed = text(path, label, options);
  const shown = (record) => (time) =>
    time.endsWith("Z") ? wallTime(time, valueAt(record, ZONE)) : time;
  return text(path, label, {
    ...options,
    stored: (record) => [valueAt(record, path) ?? []].flat().map(shown(record)).join(", "),
    // A time that is left alone keeps its instant, even one that the clocks show twice.
    parse: (value, { edits, record }) =>
      edits.has(path) || edits.has(ZONE) ? typed.parse(value) : valueAt(record, path),
  });
}

const ofKinds = (pick) =>
  Object.fromEntries(Object.entries(KINDS).map(([key, kind]) => [key, pick(kind)]));

const kind = choice(
  "schedule.kind",
  "Kind",
  ofKinds(([name]) => name),
  {
    stored: ({ schedule }) => Object.keys(KINDS).find((key) => key in schedule) ?? "",
    // The API tells the kind by which key the schedule has.
    parse: () => undefined,
  },
);

const RECURRING = ["cron", "rrule", "every_seconds"];
const calendar = namedField("schedule.calendar", "Calendar", "calendars");

const fields = section("Schedule", [
  variants(
    kind,
    ofKinds(([, ...parts]) => parts),
  ),
  text(ZONE, "Time zone", { input: { list: "zones", placeholder: "UTC" } }),
  calendar,
  when(calendar.isFilled, [
    choice("schedule.on_closed_day", "On a closed day", {
      skip: "Skip the run",
      previous: "Previous open day",
      next: "Next open day",
    }),
  ]),
  folded("Start, end, jitter and exceptions", [
    when(
      (draft) => draft.value(kind) !== "rrule",
      [inJobZone("schedule.starts_at", "Starts at", A_TIME)],
    ),
    inJobZone("schedule.ends_at", "Ends at", A_TIME),
    when(
      (draft) => RECURRING.includes(draft.value(kind)),
      [number("schedule.count", "Ends after (occurrences)")],
    ),
    number("schedule.jitter_seconds", "Jitter (seconds)"),
    inJobZone("schedule.except", "Except on", {
      convert: commaSeparated,
      span: "all",
      input: { placeholder: "2030-12-25, 2031-01-01" },
    }),
  ]),
]);

export const schedule = group([fields], (content, draft) => [
  h("div.columns", content, panel("Preview", schedulePreview(draft, fields))),
  h(
    "datalist",
    { id: "zones" },
    ZONES.map((zone) => h("option", zone)),
  ),
]);
