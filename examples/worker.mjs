// A complete worker for Node.js 18 or later, with no dependencies.
//
//   TICKWELL_TENANT=acme node examples/worker.mjs
//
// It also reads TICKWELL_URL and TICKWELL_TOKEN. Ctrl-C or SIGTERM lets it finish what it has.
// Copy the file and replace `makeReport`, or import `work` from it.

import { realpathSync } from "node:fs";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const URL_OF_NODE = (process.env.TICKWELL_URL || "http://127.0.0.1:8420").replace(/\/+$/, "");
const TENANT = process.env.TICKWELL_TENANT || "default";
const TOKEN = process.env.TICKWELL_TOKEN;
const WAIT_SECONDS = 20;
const REQUEST_SECONDS = 30;

/** Throw this from a handler to fail its run. With `retry: false` the failure is final. */
export class RunFailed extends Error {
  constructor(message, { retry = true } = {}) {
    super(message);
    this.retry = retry;
  }
}

/** The reason for which a handler's signal was aborted, with the outcome to report for it. */
class Stopped extends Error {
  constructor(outcome, message) {
    super(message);
    this.outcome = outcome;
  }
}

/** An error response that repeating the request would not change, such as 401 or 422. */
class Rejected extends Error {}

/**
 * Leases runs from `queue` and calls `handler(run, signal)` for each, until SIGTERM or SIGINT.
 *
 * The handler returns the run's output, or throws. It must stop soon after `signal` is aborted,
 * and must not block the event loop, which sends the heartbeats. After a stop signal, handlers have
 * `drainSeconds` to finish. A second signal ends that time.
 */
export async function work(queue, handler, options = {}) {
  const { concurrency = 4, leaseSeconds = 15, drainSeconds = 25 } = options;
  const { heartbeatSeconds = leaseSeconds / 3 } = options;
  const attempts = new Map(); // by attempt token
  const stopping = new AbortController();
  const finished = new AbortController();

  function abandonAll() {
    for (const attempt of attempts.values()) attempt.stop("lost", "the worker shut down");
  }

  function stop() {
    if (stopping.signal.aborted) return abandonAll();
    console.log(`stopping, with ${attempts.size} runs to finish`);
    stopping.abort();
    setTimeout(abandonAll, drainSeconds * 1000).unref();
  }

  async function leaseRuns() {
    const path = `/queues/${encodeURIComponent(queue)}/leases`;
    const worker = `${hostname()}-${process.pid}`;
    while (!stopping.signal.aborted) {
      if (attempts.size >= concurrency) {
        await Promise.race([...attempts.values()].map((attempt) => attempt.done));
        continue;
      }
      const request = {
        worker,
        max_runs: concurrency - attempts.size,
        wait_seconds: WAIT_SECONDS,
        lease_seconds: leaseSeconds,
      };
      // If a stop cuts off a response that had runs, they go again when their lease ends.
      const response = await postUntilAnswered(path, request, stopping.signal);
      for (const run of response?.runs ?? []) {
        const attempt = new Attempt(run, handler, leaseSeconds);
        attempts.set(run.token, attempt);
        attempt.done.then(() => attempts.delete(run.token));
      }
    }
  }

  async function sendHeartbeats() {
    while (await pause(heartbeatSeconds, finished.signal)) {
      if (!attempts.size) continue;
      const sentAt = performance.now();
      try {
        const body = { tokens: [...attempts.keys()] };
        const { results } = await post("/heartbeats", body, leaseSeconds / 3, finished.signal);
        for (const { token, state } of results) attempts.get(token)?.onHeartbeat(state, sentAt);
      } catch (error) {
        if (!finished.signal.aborted) console.error(`a heartbeat failed: ${describe(error)}`);
      }
    }
  }

  process.on("SIGTERM", stop).on("SIGINT", stop);
  const heartbeats = sendHeartbeats();
  try {
    await leaseRuns();
  } finally {
    if (!stopping.signal.aborted) stop();
    await Promise.all([...attempts.values()].map((attempt) => attempt.done));
    finished.abort();
    await heartbeats;
    process.off("SIGTERM", stop).off("SIGINT", stop);
  }
}

/** One attempt of a run, from its lease to its report. */
class Attempt {
  #handling = new AbortController();
  #leaseSeconds;
  #leaseTimer;

  constructor(run, handler, leaseSeconds) {
    this.#leaseSeconds = leaseSeconds;
    this.#renew(performance.now());
    this.done = this.#handleAndReport(run, handler);
  }

  /** Tells the handler to stop. The first reason is the one that is reported. */
  stop(outcome, message) {
    this.#handling.abort(new Stopped(outcome, message));
  }

  onHeartbeat(state, sentAt) {
    if (state === "stale") return this.stop("lost", "the attempt is no longer this worker's");
    if (state === "cancel_requested") this.stop("cancelled", "the run was cancelled");
    this.#renew(sentAt);
  }

  /** Once a lease has run out, another worker may get the run, so the work here must stop. */
  #renew(from) {
    clearTimeout(this.#leaseTimer);
    const left = from + this.#leaseSeconds * 1000 - performance.now();
    this.#leaseTimer = setTimeout(() => this.stop("lost", "the lease ran out"), left);
  }

  async #handleAndReport(run, handler) {
    const { signal } = this.#handling;
    const timeOut = () => this.stop("timed_out", "the job's timeout passed");
    const deadline = setTimeout(timeOut, run.seconds_left * 1000);
    let report;
    try {
      const output = await handler(run, signal);
      report = { outcome: "succeeded", output: output == null ? undefined : String(output) };
    } catch (error) {
      report = signal.aborted
        ? { outcome: signal.reason.outcome, error: signal.reason.message }
        : { outcome: "failed", error: describe(error), retry: error?.retry !== false };
    }
    clearTimeout(deadline);
    console.log(`${run.job_id} ${run.run_id} attempt ${run.attempt}: ${report.outcome}`);
    await this.#report({ token: run.token, ...report });
    clearTimeout(this.#leaseTimer);
  }

  /** A report is safe to repeat. It is given up after a lease, when the run goes again anyway. */
  async #report(report) {
    const giveUp = AbortSignal.timeout(this.#leaseSeconds * 1000);
    try {
      const response = await postUntilAnswered("/reports", { reports: [report] }, giveUp);
      if (response?.results[0].result !== "recorded") console.error("a report came too late");
    } catch (error) {
      console.error(`a report was rejected: ${describe(error)}`);
    }
  }
}

/** Returns the response's JSON, or undefined once `signal` is aborted. It throws only Rejected. */
async function postUntilAnswered(path, body, signal) {
  for (let delay = 0.25; !signal.aborted; delay = Math.min(delay * 2, 5)) {
    try {
      return await post(path, body, (body.wait_seconds ?? 0) + REQUEST_SECONDS, signal);
    } catch (error) {
      if (error instanceof Rejected) throw error;
      if (!signal.aborted) console.error(`POST ${path} failed: ${describe(error)}`);
      await pause((error.retryAfter || delay) * (1 + Math.random() / 2), signal);
    }
  }
}

async function post(path, body, timeoutSeconds, signal) {
  const request = new AbortController();
  const abort = () => request.abort();
  const timer = setTimeout(abort, timeoutSeconds * 1000);
  signal.addEventListener("abort", abort);
  try {
    const response = await fetch(`${URL_OF_NODE}/v1/tenants/${TENANT}${path}`, {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        ...(TOKEN && { Authorization: `Bearer ${TOKEN}` }),
      },
      body: JSON.stringify(body),
      signal: request.signal,
    });
    if (response.ok) return await response.json();
    const message = `${response.status} ${await response.text()}`;
    // With 421, a load balancer chose a node that lacks the role, and may choose another next.
    if (response.status < 500 && ![421, 429].includes(response.status)) throw new Rejected(message);
    const retryAfter = Number(response.headers.get("Retry-After"));
    throw Object.assign(new Error(message), { retryAfter });
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}

/** Waits that long and returns true, or returns false as soon as `signal` is aborted. */
function pause(seconds, signal) {
  return sleep(seconds * 1000, true, { signal }).catch(() => false);
}

function describe(error) {
  return [error?.message ?? String(error), error?.cause?.message].filter(Boolean).join(": ");
}

/** The example's handler. `run.run_id` is the same in every attempt: use it to spot a repeat. */
async function makeReport(run, signal) {
  const { regions } = run.payload;
  if (!regions.length) throw new RunFailed("there are no regions to report on", { retry: false });
  for (const _ of regions) await sleep(100, null, { signal }); // your work goes here
  return `reported on ${regions.length} regions`;
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  await work("reports", makeReport);
}
