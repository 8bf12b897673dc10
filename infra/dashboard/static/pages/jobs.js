// Jobs, with search and filters.

import { address, runAddress } from "../core/address.js";
import { of } from "../core/api.js";
import { h } from "../core/dom.js";
import { scheduleInBrief, targetInBrief } from "../core/words.js";
import { NEW_JOB } from "../frame/places.js";
import { choiceFilter, filterBar, named, selection, textFilter } from "../lists/filters.js";
import { labelFilter } from "../lists/label_filter.js";
import { pagedList } from "../lists/paged.js";
import { heading } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { clipped, fromNow, jobLink, jobStatus, runStatus, status } from "../parts/values.js";

const FILTERS = [
  textFilter("q", "Search", "Search jobs", (q) => ({ parameters: { q }, words: `Text: ${q}` })),
  labelFilter,
  choiceFilter("status", named(["active", "paused", "completed"])),
  choiceFilter("health", named(["failing", "late"])),
];

export const newJobButton = (view) =>
  h("a.button.primary", { href: address(view.tenant, NEW_JOB) }, "New job");

export const jobKey = (job) => `${job.tenant}/${job.id}`;

export function jobsPage(view) {
  const list = pagedList(view, {
    name: "Jobs",
    path: `${of(view.tenant)}/jobs`,
    parameters: () => selection(view, FILTERS).parameters,
    key: jobKey,
    columns: [
      ["Job", (job) => name(view, job), "rest"],
      ["Schedule", schedule, "wide bounded"],
      ["Target", (job) => clipped(targetInBrief(job.target)), "wide bounded muted"],
      ["Last run", lastRun],
      ["Next run", nextRun],
    ],
    whenEmpty: () =>
      selection(view, FILTERS).words.length
        ? empty("No job matches", "Search looks in ids and descriptions.")
        : empty("No jobs yet", "A job is a schedule, a target and a payload. Start with New job."),
  });
  return [
    heading("Jobs", { actions: newJobButton(view) }),
    h("section.panel", filterBar(view, FILTERS), list),
  ];
}

const name = (view, job) => [
  jobLink(view, job.tenant, job.id),
  h(
    "small.clipped",
    { title: job.description },
    ["failing", "late"].includes(job.health) && status(job.health),
    job.description,
  ),
];

const schedule = ({ schedule }) => [
  h("code", clipped(scheduleInBrief(schedule))),
  (schedule.cron || schedule.rrule) && h("small", schedule.timezone),
];

const nextRun = (job) =>
  job.status === "active"
    ? fromNow(job.next_run_at)
    : h(
        "span",
        { title: job.pause_note },
        jobStatus(job),
        job.paused_until && h("small", "resumes ", fromNow(job.paused_until)),
      );

const lastRun = ({ last_run: run }) =>
  run &&
  h("a.quiet", { href: runAddress(run) }, runStatus(run), h("small", fromNow(run.scheduled_at)));
