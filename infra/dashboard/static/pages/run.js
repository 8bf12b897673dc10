// One run, with its attempts.

import { address, jobAddress } from "../core/address.js";
import { command, of, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { between, dateAndTime, duration, took, word } from "../core/words.js";
import { action, confirmed, notify } from "../parts/actions.js";
import { facts, heading, link, panel, source } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { whySkipped } from "../parts/run_list.js";
import { empty } from "../parts/states.js";
import { fromNow, moment, runStatus, status } from "../parts/values.js";

export function runPage({ tenant, id }) {
  const page = live(
    () => query(`${of(tenant)}/runs/${id}`),
    (run) => [
      heading(`Run of ${dateAndTime(run.scheduled_at)}`, {
        trail: [
          link(address(tenant, "/jobs"), "Jobs"),
          link(jobAddress(tenant, run.job_id), run.job_id),
        ],
        beside: runStatus(run),
        about: h("code", run.id),
        actions: [cancelButton(run, page.refresh), retryButton(run, page.refresh, "primary")],
      }),
      h("section.panel.padded", summary(run)),
      panel(
        "Attempts",
        run.attempts.length
          ? h("ol.attempts", run.attempts.toReversed().map(attempt))
          : noAttempt(run),
      ),
    ],
  );
  return page;
}

export function retryButton(run, refresh, style) {
  async function retry() {
    await command("POST", `${of(run.tenant)}/runs/${run.id}/retry`);
    notify("The run will go again.");
    await refresh();
  }
  return ["failed", "cancelled"].includes(run.status) && action("Retry", retry, style);
}

function cancelButton(run, refresh) {
  async function cancel() {
    const consequence =
      "An attempt under way is stopped, and no other starts. You can retry it later.";
    if (!(await confirmed("Cancel this run?", consequence, "Cancel the run", "danger"))) return;
    const answer = await command("POST", `${of(run.tenant)}/runs/${run.id}/cancel`);
    notify(answer.status === "cancelled" ? "Cancelled." : "Its holder is being asked to stop.");
    await refresh();
  }
  const open = ["waiting", "running", "retrying"].includes(run.status);
  return open && !run.cancel_requested && action("Cancel", cancel, "bad");
}

function summary(run) {
  const changes = jobAddress(run.tenant, run.job_id, { tab: "changes" });
  return facts([
    ["Trigger", word(run.trigger)],
    ["Due", moment(run.due_at)],
    ["Late by", run.started_at && duration(between(run.due_at, run.started_at))],
    ["Ended", moment(run.ended_at)],
    ["Took", run.started_at && run.ended_at && duration(took(run))],
    ["Next attempt", fromNow(run.next_attempt_at)],
    ["Job version", link(changes, run.job_version)],
  ]);
}

function attempt({
  number,
  outcome,
  holder,
  started_at: start,
  ended_at: end,
  http_status: code,
  error,
  output,
}) {
  return h(
    "li",
    h(
      "div.attempt",
      h("h3", `Attempt ${number}`),
      status(outcome ?? "running"),
      code && h("code", `HTTP ${code}`),
      h("span.muted", moment(start), end && `, for ${duration(between(start, end))}`),
      h("span.muted.holder", `held by ${holder}`),
    ),
    error && h("p.error", error),
    output && source(`Output of attempt ${number}`, output),
  );
}

function noAttempt(run) {
  if (run.status !== "waiting")
    return empty("It never started", whySkipped(run) ?? run.error ?? "It was cancelled first.");
  const first = run.target_type === "queue" ? "that a worker leases from its queue, " : "";
  return empty(
    "Not started yet",
    `Check ${first}that its job is not paused or busy, and the tenant's limits.`,
  );
}
