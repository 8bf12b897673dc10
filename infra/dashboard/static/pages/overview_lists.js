// The overview's three short lists.

import { countOf, loadWhole } from "../charts/statistics.js";
import { address, runAddress } from "../core/address.js";
import { of, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { count } from "../core/words.js";
import { list } from "../lists/list.js";
import { SPANS } from "../lists/time_filter.js";
import { link } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { clipped, fromNow, jobLink, moment, runStatus } from "../parts/values.js";
import { OWN, OWN_TRIGGERS } from "../runs/run_filters.js";
import { jobKey } from "./jobs.js";
import { queueTable } from "./queues.js";

const FAILING_SHOWN = 8;
const FAILING_COUNTED = 100;
const FAILURES = ["failed", "retrying"];

/** The jobs that are failing now, whatever the span. Only their counts are for the span `when`. */
export function failingJobs(view, when) {
  const feed = live(view, "failing", () => loadFailing(view.tenant, when), { inputs: when });
  const name = (job) => [
    jobLink(view, job.tenant, job.id),
    h("small", clipped(job.failure?.error)),
  ];
  const latest = ({ failure: run }) =>
    run &&
    h("a.quiet", { href: runAddress(run) }, runStatus(run), h("small", fromNow(run.scheduled_at)));
  const failed = (job) =>
    link(
      address(job.tenant, "/dead-letters", { job: job.id, when, trigger: OWN }),
      count(job.failed),
    );
  const { jobCount, hasMore } = feed.data ?? {};
  return [
    list(view, feed, {
      name: "Jobs that are failing",
      key: jobKey,
      columns: [
        ["Job", name, "rest"],
        ["Latest", latest],
        [`Failed in ${SPANS[when].name}`, failed, "number"],
      ],
      whenEmpty: () =>
        empty("Nothing is failing", "A job shows here while its last run has failed or retries."),
    }),
    jobCount > 0 &&
      h(
        "p.more",
        link(
          address(view.tenant, "/jobs", { health: "failing" }),
          `All failing jobs (${hasMore ? "over " : ""}${jobCount})`,
        ),
      ),
  ];
}

async function loadFailing(tenant, when) {
  const page = await query(`${of(tenant)}/jobs`, { health: "failing", limit: FAILING_COUNTED });
  const shown = page.items.slice(0, FAILING_SHOWN);
  return {
    items: await Promise.all(shown.map((job) => withFailures(job, when))),
    jobCount: page.items.length,
    hasMore: Boolean(page.next_cursor),
    as_of: page.as_of,
  };
}

/** Adds the job's latest `failure`, and the number of its runs that `failed` in the span. */
async function withFailures(job, when) {
  const { items: buckets } = await loadWhole(job.tenant, when, { job_id: job.id });
  return { ...job, failed: countOf("failed", buckets), failure: await latestFailure(job) };
}

async function latestFailure(job) {
  if (FAILURES.includes(job.last_run?.status)) return job.last_run;
  const filter = { status: FAILURES, trigger: OWN_TRIGGERS, limit: 1 };
  return (await query(`${of(job.tenant)}/jobs/${job.id}/runs`, filter)).items[0];
}

export function comingNext(view) {
  const feed = live(view, "upcoming", () => query(`${of(view.tenant)}/upcoming`, { limit: 5 }));
  return list(view, feed, {
    name: "Upcoming runs",
    key: (next) => `${next.tenant}/${next.job_id} ${next.scheduled_at}`,
    columns: [
      ["Job", (next) => jobLink(view, next.tenant, next.job_id), "rest"],
      ["At", (next) => moment(next.due_at), "muted wide"],
      ["Due", (next) => fromNow(next.due_at), "number"],
    ],
    whenEmpty: () => empty("Nothing is scheduled", "Create a job, or resume one."),
  });
}

export function queues(view) {
  const feed = live(view, "queues", () => query(`${of(view.tenant)}/queues`, { limit: 8 }));
  return [
    list(view, feed, queueTable(view, true)),
    feed.data?.next_cursor && h("p.more", link(address(view.tenant, "/queues"), "All queues")),
  ];
}
