// The schedule that is being typed, in words and with its next times.

import { call, of, query } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { wallClock } from "../core/times.js";
import { capital, inZone } from "../core/words.js";
import { fromNow } from "../parts/values.js";

const TIMES = 5;

/** An element with `update()`. `read()` gives the schedule. */
export function schedulePreview(job, read) {
  const element = h("div.preview", { "aria-live": "polite" }, h("p.muted", "Loading…"));
  const opened = JSON.stringify(read());
  let asked;

  element.update = async () => {
    const schedule = read() ?? {};
    const text = JSON.stringify(schedule);
    if (text === asked) return;
    asked = text;
    let content;
    try {
      const preview = await call("POST", "v1/schedules/preview", {
        body: { schedule, count: TIMES },
      });
      // A preview counts intervals and delays from now, but a schedule left as it is keeps its times.
      const kept = job.status === "active" && text === opened && (await plannedTimes(job));
      content = [
        h("strong", preview.description),
        times(kept || preview.times, schedule.timezone ?? "UTC"),
      ];
    } catch (problem) {
      content = h("p.bad", capital(problem.errors?.[0]?.message ?? problem.message));
    }
    if (text === asked) fill(element, content);
  };
  element.update();
  return element;
}

const plannedTimes = (job) =>
  query(`${of(job.tenant)}/jobs/${job.id}/upcoming`, { limit: TIMES }).then(
    ({ items }) => items.length > 0 && items.map((next) => next.scheduled_at),
    () => null,
  );

function times(all, zone) {
  if (!all.length) return h("p.muted", "No time is ahead.");
  const offsets = new Set(all.map((time) => wallClock(time, zone).timeZoneName));
  return [
    h(
      "ol",
      all.map((time) => h("li", h("span", inZone(time, zone)), fromNow(time))),
    ),
    h("small", `In ${zone}.`, offsets.size > 1 && " The clocks change between these times."),
  ];
}
