// One run, with its attempts.

import { jobAddress, versionAddress } from "../core/address.js";
import { command, of, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { getRunPayload } from "../core/payload.js";
import { iso } from "../core/times.js";
import { between, dateAndTime, duration, took, word } from "../core/words.js";
import { notify } from "../frame/notices.js";
import { action } from "../parts/actions.js";
import { confirmed } from "../parts/dialog.js";
import { facts, heading, link, panel, source } from "../parts/layout.js";
import { empty, loaded } from "../parts/states.js";
import { fromNow, moment, runStatus, status } from "../parts/values.js";
import { retryButton } from "../runs/retry.js";
import { OPEN_STATUSES } from "../runs/run_filters.js";
import { whySkipped } from "../runs/run_table.js";
import { waitingNote } from "../runs/waiting.js";
import { jobsLink } from "./job.js";

const SOURCES = { job: "The job's own", trigger: "Given for this run alone" };

export function runPage(view, id) {
  const feed = live(view, "run", () => getRun(view.tenant, id));
  return loaded(view, feed, (run) => [
    heading(`Run of ${dateAndTime(run.scheduled_at)}`, {
      trail: [jobsLink(view), link(jobAddress(run.tenant, run.job_id), run.job_id)],
      beside: runStatus(run),
      about: h("code", run.id),
      actions: [cancelButton(view, run), retryButton(view, run, "primary")],
    }),
    waitingNote(view, run),
    h("section.panel.padded", summary(run)),
    panel(
      "Attempts",
      run.attempts.length
        ? h("ol.attempts", run.attempts.toReversed().map(attempt))
        : noAttempt(run),
    ),
    payload(view, run),
  ]);
}

/** Only lists say how old history is, so an empty one is asked for first. */
async function getRun(tenant, id) {
  const { as_of } = await query(`${of(tenant)}/runs`, { to: iso(0) });
  return { ...(await query(`${of(tenant)}/runs/${id}`)), as_of };
}

function cancelButton(view, run) {
  async function act() {
    const agrees = await confirmed(view, {
      question: `Cancel this run of ${run.job_id}, of the tenant ${run.tenant}?`,
      content: () =>
        h("p", "An attempt under way is stopped, and no other starts. You can retry it later."),
      yes: "Cancel the run",
      style: "danger",
    });
    if (!agrees) return;
    const { status } = await command("POST", `${of(run.tenant)}/runs/${run.id}/cancel`);
    notify(view, status === "cancelled" ? "Cancelled." : "Its holder is being asked to stop.");
  }
  const isOpen = OPEN_STATUSES.includes(run.status);
  const button = { name: "cancel", label: "Cancel", act, style: "bad" };
  return isOpen && !run.cancel_requested && action(view, button);
}

function summary(run) {
  const version = versionAddress(run.tenant, run.job_id, run.job_version);
  return facts([
    ["Trigger", word(run.trigger)],
    ["Due", moment(run.due_at)],
    ["Late by", run.started_at && duration(between(run.due_at, run.started_at))],
    ["Ended", moment(run.ended_at)],
    ["Took", run.started_at && run.ended_at && duration(took(run))],
    ["Next attempt", fromNow(run.next_attempt_at)],
    ["Queue", run.queue],
    ["Job version", link(version, run.job_version)],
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
    { key: number },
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
  if (run.status === "waiting") return empty("Not started yet", "Each attempt will show here.");
  return empty("It never started", whySkipped(run) ?? run.error ?? "It was cancelled first.");
}

function payload(view, run) {
  // An attempt gets the job's payload as it is at that moment.
  const inputs = [run.job_version, run.attempt_count];
  const feed = live(view, "payload", () => getRunPayload(run), { inputs, minor: true });
  const gone = "It is no longer kept with the run. The job's version may still have it.";
  const draw = (found) =>
    h("div.padded", found ? source("The run's payload", found.payload) : h("p.muted", gone));
  return panel("Payload", loaded(view, feed, draw), h("span.muted", SOURCES[feed.data?.source]));
}
