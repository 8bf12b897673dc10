// One job: what it is, what can be done to it, and a timeline of its runs.

import { TIMELINE_QUERY, timeline } from "../charts/timeline.js";
import { of, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { getJob } from "../core/payload.js";
import { inZone } from "../core/words.js";
import { lastPlace } from "../frame/places.js";
import { jobActions, restoreButton } from "../job/actions.js";
import { summary } from "../job/definition.js";
import { jobTabs } from "../job/tabs.js";
import { heading, link, panel } from "../parts/layout.js";
import { empty, loaded } from "../parts/states.js";
import { fromNow, jobStatus, moment, status } from "../parts/values.js";

export const jobsLink = (view) => link(lastPlace(view, "/jobs"), "Jobs");

export function jobPage(view, id) {
  const path = `${of(view.tenant)}/jobs/${id}`;
  const job = live(view, "job", () => getJob(view.tenant, id));
  const recent = live(view, "timeline", () => query(`${path}/runs`, TIMELINE_QUERY));
  const chart = ({ items }) =>
    items.length ? timeline(view, items) : empty("No runs yet", "Each run will be a bar here.");
  return [
    loaded(view, job, (job) => (job ? present(view, job) : absent(view, id, path))),
    panel(
      "Timeline",
      loaded(view, recent, chart),
      h("span.muted", "The latest runs, by how long each took"),
    ),
    jobTabs(view, id, job),
  ];
}

const present = (view, job) => [
  heading(job.id, {
    trail: [jobsLink(view)],
    beside: jobStatus(job),
    about: job.description,
    actions: jobActions(view, job),
  }),
  summary(view, job, job.status === "paused" ? pause(job) : nextRun(job)),
];

const nextRun = ({ next_run_at: next, schedule }) => [
  "Next run",
  next ? [fromNow(next), h("small", inZone(next, schedule.timezone))] : "None",
];

const pause = ({ paused_until: end, pause_note: note }) => [
  "Paused until",
  [end ? [moment(end), ", ", fromNow(end)] : "Someone resumes it", note && h("small", note)],
];

function absent(view, id, path) {
  const changes = live(view, "last change", () => query(`${path}/changes`, { limit: 1 }));
  const last = changes.data?.items[0];
  const trail = [jobsLink(view)];
  if (!changes.data) return heading(id, { trail });
  if (!last) {
    const about = `The tenant ${view.tenant} has no job with this id.`;
    return heading(id, { trail, beside: status("cancelled", "No such job"), about });
  }
  return heading(id, {
    trail,
    beside: status("cancelled", "Deleted"),
    about: "This job was deleted. Its history stays, and is below.",
    actions: restoreButton(view, { id, version: last.version, present: null, label: "Restore" }),
  });
}
