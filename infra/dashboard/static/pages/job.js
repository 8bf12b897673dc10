// One job: what it is, what can be done to it, and a timeline of its runs.

import { TIMELINE_QUERY, timeline } from "../charts/timeline.js";
import { address, go, runAddress } from "../core/address.js";
import { call, command, of, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { getJob } from "../core/payload.js";
import { inZone, scheduleInBrief, targetInBrief } from "../core/words.js";
import { action, confirmed, notify } from "../parts/actions.js";
import { facts, heading, link, panel } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { empty } from "../parts/states.js";
import { fromNow, jobStatus, labels, status } from "../parts/values.js";
import { jobTabs } from "./job_tabs.js";

export function jobPage(view) {
  const { tenant, id } = view;
  const path = `${of(tenant)}/jobs/${id}`;
  const trail = () => [link(address(tenant, "/jobs"), "Jobs")];
  const refresh = () => Promise.all([top, recent, tabs].map((part) => part.refresh()));

  const top = live(loader(tenant, id), (job) =>
    job
      ? [
          heading(id, {
            trail: trail(),
            beside: jobStatus(job),
            about: job.description,
            actions: actions(job, path, refresh),
          }),
          h("section.panel.summary", summary(job)),
        ]
      : heading(id, {
          trail: trail(),
          beside: status("cancelled", "No such job"),
          about:
            "It was deleted, or never existed under this tenant. Any history that it has is below.",
        }),
  );
  const recent = live(
    () => query(`${path}/runs`, TIMELINE_QUERY),
    ({ items }) =>
      items.length ? timeline(items) : empty("No runs yet", "Each run will be a bar here."),
  );
  const tabs = jobTabs(path, view);
  return [
    top,
    panel("Timeline", recent, h("span.muted", "The latest runs, by how long each took")),
    tabs,
  ];
}

/** Gives the job with its schedule in words, or null if there is none. */
function loader(tenant, id) {
  const described = new Map();
  return async () => {
    const job = await getJob(tenant, id).catch((problem) => {
      if (problem.status !== 404) throw problem;
    });
    if (!job) return null;
    const body = JSON.stringify({ schedule: job.schedule, after: job.created_at, count: 1 });
    if (!described.has(body)) {
      const preview = await call("POST", "v1/schedules/preview", { body }).catch(() => null);
      described.set(body, preview?.description ?? scheduleInBrief(job.schedule));
    }
    return { ...job, words: described.get(body) };
  };
}

function summary({ tenant, schedule, words, next_run_at: next, target, labels: pairs }) {
  return facts([
    [
      "Schedule",
      [words, schedule.cron && h("small", h("code", schedule.cron), ` in ${schedule.timezone}`)],
    ],
    ["Next run", next ? [fromNow(next), h("small", inZone(next, schedule.timezone))] : "None"],
    ["Target", targetInBrief(target)],
    ["Labels", labels(tenant, pairs)],
  ]);
}

function actions(job, path, refresh) {
  const change = (verb, done) => async () => {
    await command("POST", `${path}/${verb}`);
    notify(`${done} ${job.id}.`);
    await refresh();
  };
  async function trigger() {
    const run = await command("POST", `${path}/trigger`);
    notify(["Triggered. ", link(runAddress(run), "Open the run")]);
    await refresh();
  }
  async function remove() {
    const consequence =
      "Its waiting runs are cancelled, and its history stays. This cannot be undone.";
    if (!(await confirmed(`Delete ${job.id}?`, consequence, "Delete the job", "danger"))) return;
    await command("DELETE", path);
    notify(`Deleted ${job.id}.`);
    go(address(job.tenant, "/jobs"));
  }
  return [
    action("Run now", trigger),
    job.status === "active" && action("Pause", change("pause", "Paused")),
    job.status === "paused" && action("Resume", change("resume", "Resumed"), "primary"),
    h("a.button", { href: address(job.tenant, `/jobs/${job.id}/edit`) }, "Edit"),
    action("Delete", remove, "bad"),
  ];
}
