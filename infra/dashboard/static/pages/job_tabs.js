// What is below a job's timeline.

import { jobAddress } from "../core/address.js";
import { of } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural, seconds, targetInBrief, word } from "../core/words.js";
import { filterBar, named, selection } from "../lists/filters.js";
import { pagedList } from "../lists/paged.js";
import { timeFilter } from "../lists/time_filter.js";
import { choices, facts, source } from "../parts/layout.js";
import { empty, loaded } from "../parts/states.js";
import { fromNow, moment } from "../parts/values.js";
import { statusFilter, triggerFilter } from "../runs/run_filters.js";
import { runList } from "../runs/run_table.js";

const TABS = { runs, upcoming, changes, definition };
const RUN_FILTERS = [statusFilter, triggerFilter, timeFilter];
const PAGE = { limit: 20 };

/** `job` is the page's feed of the job. */
export function jobTabs(view, id, job) {
  const tab = Object.hasOwn(TABS, view.query.tab) ? view.query.tab : "runs";
  const addressOf = (tab) => jobAddress(view.tenant, id, { tab });
  return h(
    "section.panel.tabbed",
    choices("About this job", named(Object.keys(TABS)), tab, addressOf, "tabs"),
    h("div", { key: tab }, TABS[tab](view, `${of(view.tenant)}/jobs/${id}`, job)),
  );
}

function runs(view, path) {
  const list = runList(view, {
    ofOneJob: true,
    path: `${path}/runs`,
    parameters: () => ({ ...selection(view, RUN_FILTERS).parameters, ...PAGE }),
    whenEmpty: () => empty("No runs to show", "A run shows here once its time has come."),
  });
  return [filterBar(view, RUN_FILTERS), list];
}

function upcoming(view, path) {
  const localTime = (next) =>
    next.local_time.replace("T", " ").replace(/(\.000)?([+-][\d:]+|Z)$/, " $2");
  return pagedList(view, {
    name: "Upcoming runs",
    path: `${path}/upcoming`,
    parameters: () => PAGE,
    key: (next) => next.scheduled_at,
    columns: [
      ["In the job's zone", localTime],
      ["Due", (next) => moment(next.due_at), "wide muted"],
      ["From now", (next) => fromNow(next.due_at), "rest"],
    ],
    whenEmpty: () =>
      empty("Nothing is coming", "The job is paused or deleted, or its schedule has ended."),
  });
}

function changes(view, path) {
  const value = (tag, shown) => shown != null && h(tag, JSON.stringify(shown));
  const difference = (change) =>
    h(
      "div.difference",
      h("code", change.field),
      "after" in change
        ? [value("del", change.before), value("ins", change.after)]
        : h("span.muted", "changed; history does not keep the value"),
    );
  const differences = (version) => [word(version.change), version.changes.map(difference)];
  return pagedList(view, {
    name: "Changes",
    path: `${path}/changes`,
    parameters: () => PAGE,
    key: (version) => `${version.version} ${version.at}`,
    columns: [
      ["Version", (version) => version.version, "number wide"],
      ["When", (version) => moment(version.at)],
      ["What changed", differences, "rest wraps"],
    ],
    whenEmpty: () =>
      empty("No versions yet", "A change shows here a second or so after it is made."),
  });
}

function definition(view, _, feed) {
  return loaded(view, feed, (job) =>
    job
      ? h("div.padded", settings(job), h("h3", "Payload"), source("Payload", job.payload))
      : empty("No definition", "The job was deleted, or never existed."),
  );
}

function settings(job) {
  const { schedule, target, retry, on_failure: onFailure } = job;
  const waits = `${seconds(retry.initial_delay_seconds)}, times ${retry.multiplier} each time`;
  return facts([
    ["Priority", word(job.priority)],
    ["Timeout", seconds(job.timeout_seconds)],
    ["Attempts", `${retry.max_attempts} at most`],
    ["Wait before a retry", `${waits}, up to ${seconds(retry.max_delay_seconds)}`],
    ["No retry on", retry.give_up_on.join(", ")],
    ["Overlap", word(job.overlap)],
    ["Catch-up", `${word(job.catch_up)}, with a grace of ${seconds(job.catch_up_grace_seconds)}`],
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
  ]);
}
