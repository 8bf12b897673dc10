// Retrying a run, and saying truly what follows.

import { command, of } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { getJob } from "../core/payload.js";
import { SECOND, now } from "../core/times.js";
import { listed, plural } from "../core/words.js";
import { notify } from "../frame/notices.js";
import { action } from "../parts/actions.js";

// Runs with these triggers start even while their job is paused.
const IGNORE_A_PAUSE = ["manual", "notification"];
const MOST_NAMED = 3;

const jobName = (run) => `${run.tenant}/${run.job_id}`;

export const retryRun = (run, key) =>
  command("POST", `${of(run.tenant)}/runs/${run.id}/retry`, { key });

/** The feed of a run's job. */
export const liveJob = (view, run) =>
  live(view, `job ${jobName(run)}`, () => getJob(run.tenant, run.job_id), { minor: true });

/** Retry, or the reason why the API would refuse it. */
export function retryButton(view, run, style) {
  if (!["failed", "cancelled"].includes(run.status)) return null;
  const job = liveJob(view, run);
  if (!job.isAnswered) return "";
  const [obstacle, advice] = obstacleTo(run, job.data);
  if (obstacle) return h("span.muted", { title: advice }, obstacle);

  // Each ending of a run is retried under a key of its own.
  const name = `retry ${run.id} ${run.ended_at}`;
  const state = view.state(name);
  async function act(key) {
    await retryRun(run, key);
    state.isDone = true;
    await announceRetry(view, [run], "The run was retried");
  }
  const { isDone } = state;
  return action(view, { name, label: isDone ? "Retried" : "Retry", act, style, isDone });
}

/** `job` is null if there is none, and undefined if it could not be read. */
function obstacleTo(run, job) {
  if (job === null || run.ended_at < job?.created_at) {
    return ["Job deleted", "A deleted job's runs cannot be retried."];
  }
  if (run.occurrences > 1) return ["Needs a backfill", "It stands for several occurrences."];
  const expiry = run.trigger !== "notification" && job?.expires_after_seconds;
  if (expiry && now() > Date.parse(run.due_at) + expiry * SECOND) {
    return ["Expired", "To retry it, give its job a later expiry."];
  }
  return [];
}

/** `done` begins the sentence. If some of the runs wait for a paused job, it offers to resume it. */
export async function announceRetry(view, runs, done) {
  const paused = await pausedJobs(runs);
  if (!paused.length) return notify(view, `${done}.`);
  const names =
    paused.length > MOST_NAMED ? plural(paused.length, "job") : listed(paused.map((job) => job.id));
  const [verb, pronoun] = paused.length === 1 ? ["is", "its"] : ["are", "their"];
  const offer = (view) =>
    action(view, {
      name: "resume after a retry",
      label: `Resume ${paused.length === 1 ? "it" : "them"}`,
      style: "small",
      async act() {
        for (const job of paused) await command("POST", `${of(job.tenant)}/jobs/${job.id}/resume`);
        notify(view, `Resumed ${names}.`);
      },
    });
  notify(view, `${done}, but ${names} ${verb} paused, so ${pronoun} runs wait.`, { offer });
}

async function pausedJobs(runs) {
  const held = runs.filter((run) => !IGNORE_A_PAUSE.includes(run.trigger));
  const oneOfEachJob = new Map(held.map((run) => [jobName(run), run])).values();
  // The runs have been retried, so a job that cannot be read is no reason to report a failure.
  const jobs = await Promise.allSettled(
    [...oneOfEachJob].map((run) => getJob(run.tenant, run.job_id)),
  );
  return jobs.map(({ value }) => value).filter((job) => job?.status === "paused");
}
