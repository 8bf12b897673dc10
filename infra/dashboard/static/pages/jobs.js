// Jobs, with search and filters.

import { address, runAddress } from "../core/address.js";
import { of } from "../core/api.js";
import { h } from "../core/dom.js";
import { scheduleInBrief, targetInBrief } from "../core/words.js";
import { filters, labelFilter, textFilter, wordFilter } from "../parts/filters.js";
import { heading, link, table } from "../parts/layout.js";
import { paged } from "../parts/paged.js";
import { empty } from "../parts/states.js";
import { clipped, fromNow, jobLink, jobStatus, runStatus } from "../parts/values.js";

export const newJobButton = (tenant) =>
  h("a.button.primary", { href: address(tenant, "/new-job") }, "New job");

export function jobsPage({ tenant, query }) {
  const wanted = () => ({ q: query.q, status: query.status, label: query.label });
  const list = paged(
    `${of(tenant)}/jobs`,
    wanted,
    (jobs) => jobTable(tenant, jobs),
    () =>
      Object.values(wanted()).some(Boolean)
        ? empty(
            "No job matches",
            "Search looks in ids and descriptions.",
            link(address(tenant, "/jobs"), "Clear the filters"),
          )
        : empty("No jobs yet", "A job is a schedule, a target and a payload. Start with New job."),
  );
  const controls = [
    textFilter("q", "Search", "Search jobs"),
    labelFilter(),
    wordFilter("status", ["active", "paused", "completed"]),
  ];
  return [
    heading("Jobs", { actions: newJobButton(tenant) }),
    h("section.panel", filters(query, controls, list.restart), list),
  ];
}

function jobTable(tenant, jobs) {
  const name = (job) => [jobLink(tenant, job.tenant, job.id), h("small", clipped(job.description))];
  const schedule = ({ schedule }) => [
    h("code", clipped(scheduleInBrief(schedule))),
    schedule.cron && h("small", schedule.timezone),
  ];
  const lastRun = ({ last_run: run }) =>
    run &&
    h("a.quiet", { href: runAddress(run) }, runStatus(run), h("small", fromNow(run.scheduled_at)));
  return table(
    [
      ["Job", name, "rest"],
      ["Schedule", schedule, "wide bounded"],
      ["Target", (job) => clipped(targetInBrief(job.target)), "wide bounded muted"],
      ["Last run", lastRun],
      ["Next run", (job) => (job.status === "active" ? fromNow(job.next_run_at) : jobStatus(job))],
    ],
    jobs,
  );
}
