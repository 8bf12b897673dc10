// A job's latest runs, oldest first: a bar for each, as tall as it took.

import { runAddress } from "../core/address.js";
import { DAY, now, wallClock } from "../core/times.js";
import { between, dateAndTime, duration, took, word } from "../core/words.js";
import { OWN_TRIGGERS } from "../runs/run_filters.js";
import { bar, chart, roundTimeTop } from "./chart.js";

export const TIMELINE_QUERY = { limit: 60, trigger: OWN_TRIGGERS };

const FEWEST_COLUMNS = 30;
const STUB = 0.04;

export function timeline(view, newestFirst) {
  const runs = newestFirst.toReversed();
  const top = roundTimeTop(Math.max(...runs.map(took)));
  const overDays = now() - Date.parse(runs[0].scheduled_at) > 3 * DAY;
  const columns = runs.map((run) => {
    const { day, month, hour, minute } = wallClock(run.scheduled_at);
    return {
      key: run.id,
      label: overDays ? `${day} ${month}` : `${hour}:${minute}`,
      title: dateAndTime(run.scheduled_at),
      href: runAddress(run),
      lines: [
        [run.status, word(run.status), duration(took(run))],
        [null, "Late by", duration(between(run.due_at, run.started_at))],
        [null, "Attempts", run.attempt_count],
      ],
    };
  });
  while (columns.length < FEWEST_COLUMNS) columns.push(null);
  const marks = runs.map((run, index) =>
    bar(index, run.status, 0, Math.max(took(run) / top, STUB)),
  );
  return chart(view, { name: "The latest runs", columns, marks, top, format: duration });
}
