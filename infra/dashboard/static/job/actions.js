// What can be done to a job from its page.

import { address, jobAddress, runAddress } from "../core/address.js";
import { command, of } from "../core/api.js";
import { h } from "../core/dom.js";
import { withPayload } from "../core/payload.js";
import { HOUR, boxValue, fromBoxValue, now, shownZone } from "../core/times.js";
import { dateAndTime } from "../core/words.js";
import { payload } from "../editor/sections.js";
import { choice, text } from "../forms/fields.js";
import { formDialog } from "../forms/form_dialog.js";
import { variants } from "../forms/groups.js";
import { notify } from "../frame/notices.js";
import { lastPlace } from "../frame/places.js";
import { action } from "../parts/actions.js";
import { deleteButton } from "../parts/delete_button.js";
import { confirmed } from "../parts/dialog.js";
import { link } from "../parts/layout.js";

const pathOf = (job) => `${of(job.tenant)}/jobs/${job.id}`;

export function jobActions(view, job) {
  const trigger = (key) => command("POST", `${pathOf(job)}/trigger`, { key }).then(triggered(view));
  const opens = (label, ask) => h("button", { onclick: () => ask(view, job) }, label);
  return [
    h(
      "div.joined",
      action(view, { name: "trigger", label: "Run now", act: trigger }),
      opens("With a payload…", askForPayload),
    ),
    job.status !== "completed" &&
      h("div.joined", pauseOrResume(view, job), opens("Pause until…", askForPause)),
    h("a.button", { href: address(job.tenant, `/jobs/${job.id}/edit`) }, "Edit"),
    deleteButton(view, {
      noun: "job",
      name: job.id,
      path: pathOf(job),
      consequence:
        "Its waiting runs are cancelled, and its history stays. " +
        "For some days it can be restored from its page.",
      deleted() {
        view.go(lastPlace(view, "/jobs"));
        notify(view, ["Deleted ", link(jobAddress(job.tenant, job.id), job.id), "."]);
      },
    }),
  ];
}

const triggered = (view) => (run) =>
  notify(view, ["Triggered. ", link(runAddress(run), "Open the run")]);

const askForPayload = (view, job) =>
  formDialog(view, {
    question: `Run ${job.id} with another payload`,
    about: "Only this run and its retries get it. The job keeps its own.",
    parts: [payload],
    record: job,
    label: "Run it",
    done: "started",
    // The route has no dry run.
    send: async ({ payload }, { key, dryRun }) =>
      dryRun || command("POST", `${pathOf(job)}/trigger`, { key, body: withPayload({}, payload) }),
    saved: triggered(view),
  });

/** Pause and Resume are one action, so that the button keeps the focus as it changes. */
function pauseOrResume(view, job) {
  const [label, done, style] =
    job.status === "paused" ? ["Resume", "Resumed", "primary"] : ["Pause", "Paused"];
  async function act() {
    await command("POST", `${pathOf(job)}/${label.toLowerCase()}`);
    notify(view, `${done} ${job.id}.`);
  }
  return action(view, { name: "pause or resume", label, style, act });
}

function askForPause(view, job) {
  const resumes = choice(
    "resumes",
    "It resumes",
    { timed: "At a time", manual: "Only by hand" },
    { parse: () => undefined },
  );
  const until = text("until", `At (${shownZone()})`, {
    required: true,
    input: { type: "datetime-local", max: "9998-12-31T00:00" },
    convert: fromBoxValue,
  });
  return formDialog(view, {
    question: `Pause ${job.id}`,
    about: "Occurrences that pass meanwhile are not made up. Due runs and retries wait.",
    parts: [
      variants(resumes, { timed: [until] }),
      text("note", "Note", { span: "all", input: { placeholder: "Why, for whoever finds it" } }),
    ],
    record: { until: boxValue(job.paused_until ?? now() + HOUR), note: job.pause_note },
    label: "Pause the job",
    send: (body, options) => command("POST", `${pathOf(job)}/pause`, { ...options, body }),
    saved: ({ paused_until: end }) =>
      notify(view, `Paused ${job.id}${end ? ` until ${dateAndTime(end)}` : ""}.`),
  });
}

/** `present` is the job as it is now, or null if it is deleted. */
export function restoreButton(view, { id, version, present, label }) {
  const { tenant } = view;
  const consequence = present
    ? `Its definition, payload and secrets take the place of those of version ${present.version}.`
    : "The job comes back paused, with that version's definition, payload and secrets.";

  async function act(key) {
    const agrees = await confirmed(view, {
      question: `Restore version ${version} of ${id}, of the tenant ${tenant}?`,
      content: () => h("p", consequence),
      yes: "Restore it",
    });
    if (!agrees) return;
    // A change that someone makes while the question is open is not overwritten.
    const headers = present ? { "If-Match": `"${present.version}"` } : { "If-None-Match": "*" };
    await command("POST", `${pathOf({ tenant, id })}/restore`, { key, headers, body: { version } });
    view.go(jobAddress(tenant, id));
    notify(view, `Restored version ${version} of ${id}.`);
  }
  return action(view, { name: "restore", label, act, style: "primary" });
}
