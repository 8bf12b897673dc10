// The overview's three short lists.

import { ALL_TENANTS, runAddress } from "../core/address.js";
import { of, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, plural } from "../core/words.js";
import { link, table } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { paged } from "../parts/paged.js";
import { runFilters } from "../parts/run_list.js";
import { empty } from "../parts/states.js";
import { clipped, fromNow, jobLink, moment } from "../parts/values.js";

const MOST_FAILING = 8;
const FAILURES_READ = 500;

export function failingJobs(tenant, when) {
  const wanted = () => ({
    ...runFilters({ when }),
    status: ["failed", "retrying"],
    limit: FAILURES_READ,
  });
  return live(
    () => query(`${of(tenant)}/runs`, wanted()),
    ({ items, next_cursor: more }) => {
      if (!items.length)
        return empty("Nothing is failing", "Jobs with failed or retrying runs show here.");
      const jobs = [...Map.groupBy(items, (run) => `${run.tenant}/${run.job_id}`).values()];
      const having = (status) => (runs) =>
        runs.filter((run) => run.status === status).length || null;
      const columns = [
        [
          "Job",
          ([run]) => [jobLink(tenant, run.tenant, run.job_id), h("small", clipped(run.error))],
          "rest",
        ],
        ["Failed", having("failed"), "number"],
        ["Retrying", having("retrying"), "number wide"],
        ["Latest", ([run]) => link(runAddress(run), fromNow(run.scheduled_at)), "number"],
      ];
      const notes = [
        jobs.length > MOST_FAILING && `And ${plural(jobs.length - MOST_FAILING, "more job")}.`,
        more && `Counted among the newest ${FAILURES_READ} such runs.`,
      ].filter(Boolean);
      return [
        table(columns, jobs.sort((a, b) => b.length - a.length).slice(0, MOST_FAILING)),
        notes.length > 0 && h("p.pager.muted", notes.join(" ")),
      ];
    },
  );
}

export function comingNext(tenant) {
  const columns = [
    ["Job", (next) => jobLink(tenant, next.tenant, next.job_id), "rest"],
    ["At", (next) => moment(next.due_at), "muted wide"],
    ["Due", (next) => fromNow(next.due_at), "number"],
  ];
  return live(
    () => query(`${of(tenant)}/upcoming`, { limit: 5 }),
    ({ items }) =>
      items.length
        ? table(columns, items)
        : empty("Nothing is scheduled", "Create a job, or resume one."),
  );
}

export function queues(tenant) {
  const name = (row) => (tenant === ALL_TENANTS ? `${row.tenant} / ${row.queue}` : row.queue);
  const columns = [
    ["Queue", (row) => clipped(name(row)), "rest"],
    ["Waiting", (row) => count(row.waiting), "number"],
    ["Running", (row) => count(row.running), "number"],
    ["Retrying", (row) => count(row.retrying), "number wide"],
    ["Oldest", (row) => fromNow(row.oldest_waiting_at), "number"],
  ];
  return paged(
    `${of(tenant)}/queues`,
    () => ({ limit: 8 }),
    (rows) => table(columns, rows),
    () =>
      empty(
        "No queue has work",
        "A queue shows here while runs wait for a worker, or are with one.",
      ),
  );
}
