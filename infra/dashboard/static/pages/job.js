// One job: what it is, what can be done to it, and a timeline of its runs.

import { TIMELINE_QUERY, timeline } from "../charts/timeline.js";
import { address, runAddress } from "../core/address.js";
import { call, command, of, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { getJob } from "../core/payload.js";
import { inZone, scheduleInBrief, targetInBrief } from "../core/words.js";
import { notify } from "../frame/notices.js";
import { lastPlace } from "../frame/places.js";
import { action } from "../parts/actions.js";
import { confirmed } from "../parts/dialog.js";
import { facts, heading, link, panel } from "../parts/layout.js";
import { empty, loaded } from "../parts/states.js";
import { fromNow, jobStatus, labels, status } from "../parts/values.js";
import { jobTabs } from "./job_tabs.js";

export const jobsLink = (view) => link(lastPlace(view, "/jobs"), "Jobs");

export function jobPage(view, id) {
  const path = `${of(view.tenant)}/jobs/${id}`;
  const job = live(view, "job", () => getJob(view.tenant, id));
  const recent = live(view, "timeline", () => query(`${path}/runs`, TIMELINE_QUERY));
  const chart = ({ items }) =>
    items.length ? timeline(view, items) : empty("No runs yet", "Each run will be a bar here.");
  return [
    loaded(view, job, (job) => (job ? present(view, job, path) : absent(view, id, path))),
    panel(
      "Timeline",
      loaded(view, recent, chart),
      h("span.muted", "The latest runs, by how long each took"),
    ),
    jobTabs(view, id, job),
  ];
}

const present = (view, job, path) => [
  heading(job.id, {
    trail: [jobsLink(view)],
    beside: jobStatus(job),
    about: job.description,
    actions: actions(view, job, path),
  }),
  h("section.panel.summary", summary(view, job)),
];

function absent(view, id, path) {
  const changes = live(view, "last change", () => query(`${path}/changes`, { limit: 1 }));
  const [name, about] = changes.data?.items.length
    ? ["Deleted", "This job was deleted. Its history stays, and is below."]
    : ["No such job", `The tenant ${view.tenant} has no job with this id.`];
  const known = changes.isAnswered && { beside: status("cancelled", name), about };
  return heading(id, { trail: [jobsLink(view)], ...known });
}

function summary(view, job) {
  const { schedule, next_run_at: next } = job;
  const body = { schedule, after: job.created_at, count: 1 };
  const load = () => call("POST", "v1/schedules/preview", { body });
  const preview = live(view, "schedule in words", load, { inputs: body, minor: true });
  return facts([
    [
      "Schedule",
      [
        (preview.isAnswered && preview.data?.description) || scheduleInBrief(schedule),
        schedule.cron && h("small", h("code", schedule.cron), ` in ${schedule.timezone}`),
      ],
    ],
    ["Next run", next ? [fromNow(next), h("small", inZone(next, schedule.timezone))] : "None"],
    ["Target", targetInBrief(job.target)],
    ["Labels", labels(job.tenant, job.labels)],
  ]);
}

function actions(view, job, path) {
  async function trigger(key) {
    const run = await command("POST", `${path}/trigger`, { key });
    notify(view, ["Triggered. ", link(runAddress(run), "Open the run")]);
  }

  /** Pause and Resume are one action, so that the button keeps the focus as it changes. */
  const pauseOrResume = (label, done, style) =>
    action(view, {
      name: "pause or resume",
      label,
      style,
      async act() {
        await command("POST", `${path}/${label.toLowerCase()}`);
        notify(view, `${done} ${job.id}.`);
      },
    });

  async function remove() {
    const agrees = await confirmed(view, {
      question: `Delete ${job.id} of the tenant ${job.tenant}?`,
      content: () =>
        h("p", "Its waiting runs are cancelled, and its history stays. This cannot be undone."),
      yes: "Delete the job",
      style: "danger",
    });
    if (!agrees) return;
    await command("DELETE", path);
    view.go(lastPlace(view, "/jobs"));
    notify(view, `Deleted ${job.id}.`);
  }

  return [
    action(view, { name: "trigger", label: "Run now", act: trigger }),
    job.status === "active" && pauseOrResume("Pause", "Paused"),
    job.status === "paused" && pauseOrResume("Resume", "Resumed", "primary"),
    h("a.button", { href: address(job.tenant, `/jobs/${job.id}/edit`) }, "Edit"),
    action(view, { name: "delete", label: "Delete", act: remove, style: "bad" }),
  ];
}
