// What is below a job's timeline. Each tab gives a live `list`, and perhaps its `filters`.

import { current, jobAddress } from "../core/address.js";
import { fill, h } from "../core/dom.js";
import { getJob } from "../core/payload.js";
import { plural, seconds, targetInBrief, word } from "../core/words.js";
import { filters } from "../parts/filters.js";
import { choices, facts, source, table } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { paged } from "../parts/paged.js";
import {
  runFilters,
  runTable,
  statusFilter,
  triggerFilter,
  whenFilter,
} from "../parts/run_list.js";
import { empty } from "../parts/states.js";
import { fromNow, moment } from "../parts/values.js";

const TABS = { runs, upcoming, changes, definition };
const NAMES = Object.fromEntries(Object.keys(TABS).map((key) => [key, word(key)]));

/** An element with `refresh()`. A tab opens in place, so the page keeps its scroll and focus. */
export function jobTabs(path, view) {
  const element = h("section.panel.tabbed");

  function open({ tenant, id, query }) {
    const tab = Object.hasOwn(TABS, query.tab) ? query.tab : "runs";
    const { filters, list } = TABS[tab](path, { tenant, id, query });
    const tabs = choices(
      "About this job",
      NAMES,
      tab,
      (tab) => jobAddress(tenant, id, { tab }),
      "tabs",
    );
    tabs.addEventListener("click", onclick);
    element.refresh = list.refresh;
    return fill(element, tabs, filters, list);
  }

  function onclick(event) {
    if (!event.target.href || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.pushState(null, "", event.target.href);
    open({ ...view, ...current() })
      .querySelector("[aria-current]")
      .focus();
  }

  return open(view);
}

function runs(path, { query }) {
  const list = paged(
    `${path}/runs`,
    () => ({ ...runFilters(query), limit: 20 }),
    runTable,
    () => empty("No runs to show", "Widen the filters, wait for the schedule, or press Run now."),
  );
  const controls = [statusFilter(), triggerFilter(), whenFilter(query)];
  return { list, filters: filters(query, controls, list.restart) };
}

function upcoming(path) {
  const columns = [
    [
      "In the job's zone",
      (next) => next.local_time.replace("T", " ").replace(/(\.000)?([+-][\d:]+|Z)$/, " $2"),
    ],
    ["Due", (next) => moment(next.due_at), "wide muted"],
    ["From now", (next) => fromNow(next.due_at), "rest"],
  ];
  const list = paged(
    `${path}/upcoming`,
    () => ({ limit: 20 }),
    (items) => table(columns, items),
    () =>
      empty(
        "Nothing is coming",
        "The job is paused or its schedule has ended. Resume it, or edit it.",
      ),
  );
  return { list };
}

function changes(path) {
  const value = (tag, shown) => shown != null && h(tag, JSON.stringify(shown));
  const difference = (change) =>
    h(
      "div.difference",
      h("code", change.field),
      "after" in change
        ? [value("del", change.before), value("ins", change.after)]
        : h("span.muted", "changed; history does not keep the value"),
    );
  const columns = [
    ["Version", (version) => version.version, "number wide"],
    ["When", (version) => moment(version.at)],
    [
      "What changed",
      (version) => [word(version.change), version.changes.map(difference)],
      "rest wraps",
    ],
  ];
  const list = paged(
    `${path}/changes`,
    () => ({ limit: 20 }),
    (items) => table(columns, items),
    () => empty("No versions yet", "A change shows here a second or so after it is made."),
  );
  return { list };
}

function definition(_, { tenant, id }) {
  const list = live(
    () => getJob(tenant, id),
    (job) => {
      const { schedule, target, retry, on_failure: onFailure } = job;
      const waits = `${seconds(retry.initial_delay_seconds)}, times ${retry.multiplier} each time`;
      return h(
        "div.padded",
        facts([
          ["Priority", word(job.priority)],
          ["Timeout", seconds(job.timeout_seconds)],
          ["Attempts", `${retry.max_attempts} at most`],
          ["Wait before a retry", `${waits}, up to ${seconds(retry.max_delay_seconds)}`],
          ["No retry on", retry.give_up_on.join(", ")],
          ["Overlap", word(job.overlap)],
          [
            "Catch-up",
            `${word(job.catch_up)}, with a grace of ${seconds(job.catch_up_grace_seconds)}`,
          ],
          ["Delivery", word(job.delivery)],
          ["Expires after", job.expires_after_seconds && seconds(job.expires_after_seconds)],
          ["Throttle", job.throttle],
          ["Starts", moment(schedule.starts_at)],
          ["Ends", moment(schedule.ends_at)],
          ["Except", schedule.except?.join(", ")],
          ["Jitter", schedule.jitter_seconds && seconds(schedule.jitter_seconds)],
          ["Headers", Object.keys(target.headers ?? {}).join(", ")],
          ["Awaits a report", target.await_report && "Yes"],
          ["Notifies", onFailure?.notify && targetInBrief(onFailure.notify)],
          [
            "Pauses after",
            onFailure?.pause_after && `${plural(onFailure.pause_after, "failed run")} in a row`,
          ],
          ["Created", moment(job.created_at)],
          ["Version", job.version],
        ]),
        h("h3", "Payload"),
        source("Payload", job.payload),
      );
    },
  );
  return { list };
}
