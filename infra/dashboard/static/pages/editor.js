// Creating and editing a job.

import { ALL_TENANTS, address, jobAddress } from "../core/address.js";
import { command, newIdempotencyKey, of } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { getJob, withPayload } from "../core/payload.js";
import { localZone } from "../core/times.js";
import { mergePatch } from "../editor/patch.js";
import { EDIT_LAYOUT, NEW_LAYOUT, NEW_LAYOUT_WITH_TENANT } from "../editor/sections.js";
import { openDraft } from "../forms/draft.js";
import { form } from "../forms/form.js";
import { notify } from "../frame/notices.js";
import { lastPlace } from "../frame/places.js";
import { heading, link } from "../parts/layout.js";
import { empty, loaded } from "../parts/states.js";
import { status } from "../parts/values.js";
import { jobsLink } from "./job.js";

const BLANK_JOB = { schedule: { cron: "0 9 * * *", timezone: localZone() } };

/** `fields.payload` is JSON text. */
const write = (method, path, { payload, ...fields }, options) =>
  command(method, path, { ...options, body: withPayload(fields, payload) });

const saved = (view, verb) => (job) => {
  view.go(jobAddress(job.tenant, job.id));
  notify(view, `${verb} ${job.id}.`);
};

const newTabLink = (href, text) => h("a", { href, target: "_blank" }, text);

export function newJobPage(view) {
  const isOfAll = view.tenant === ALL_TENANTS;
  // One draft serves every tenant, so that it stays when the user changes the tenant.
  const draft = openDraft(
    view,
    "new job",
    isOfAll ? NEW_LAYOUT_WITH_TENANT : NEW_LAYOUT,
    BLANK_JOB,
  );

  function send({ tenant = view.tenant, id, paused, ...fields }, options) {
    const [method, path] = id ? ["PUT", `/jobs/${id}`] : ["POST", "/jobs"];
    const headers = { "If-None-Match": "*" };
    const request = { ...options, headers, query: { paused } };
    return write(method, of(tenant) + path, fields, request).catch((problem) => {
      const message = "A job with this id exists. Choose another id, or edit that job.";
      if (problem.status === 412) problem.errors = [{ field: "id", message }];
      throw problem;
    });
  }

  async function refused({ isKeyReused }) {
    if (!isKeyReused) return false;
    draft.key = newIdempotencyKey();
    const message = "Your earlier try did create the job, without what you have changed since. ";
    const jobs = newTabLink(address(view.tenant, "/jobs"), "Find that job and edit it");
    draft.refusal = () => h("p", message, jobs);
    return true;
  }

  const back = lastPlace(view, "/jobs");
  return [
    heading("New job", {
      trail: [jobsLink(view)],
      beside: !isOfAll && h("span.muted", view.tenant),
    }),
    form(draft, { label: "Create the job", back, send, refused, saved: saved(view, "Created") }),
  ];
}

export function editJobPage(view, id) {
  const feed = live(view, "job", () => getJob(view.tenant, id));
  // The form stays, with what was typed, if the job is deleted or can no longer be read.
  const latest = view.state("latest");
  latest.job = feed.data ?? latest.job;
  const draft = latest.job && openDraft(view, `job ${view.tenant}/${id}`, EDIT_LAYOUT, latest.job);
  return [
    heading(`Edit ${id}`, {
      trail: [jobsLink(view), link(jobAddress(view.tenant, id), id)],
      beside: draft && meanwhile(feed.data, draft.record),
    }),
    draft
      ? editForm(view, draft)
      : loaded(view, feed, () => empty("No such job", "It was deleted, or never existed.")),
  ];
}

function meanwhile(job, opened) {
  if (job === null) return status("failed", "Deleted meanwhile");
  return job?.version > opened.version && status("paused", "Changed meanwhile");
}

/** Only what the user changed is sent, so all else stays as stored, whatever a form can show of it. */
function editForm(view, draft) {
  const { tenant, id, version } = draft.record;

  function send(edited, options) {
    const patch = mergePatch(draft.readStored(), edited) ?? {};
    // A dry run looks for faults, which a failed precondition would hide.
    const headers = !options.dryRun && { "If-Match": `"${version}"` };
    return write("PATCH", `${of(tenant)}/jobs/${id}`, patch, { ...options, headers });
  }

  /** With a reused key, a try whose answer was lost made the newer version. */
  async function refused({ status, isKeyReused }) {
    const newest = (status === 412 || isKeyReused) && (await getJob(tenant, id));
    if (!newest) return false;
    draft.takeIn(newest);
    draft.key = newIdempotencyKey();
    draft.refusal = () =>
      h(
        "p",
        "The job has changed since you opened it, so nothing was saved. The form now shows " +
          `version ${newest.version} with your changes on top. Check it, and save again. `,
        newTabLink(jobAddress(tenant, id, { tab: "changes" }), "See what changed"),
      );
    return true;
  }

  const back = jobAddress(tenant, id);
  return form(draft, { label: "Save changes", back, send, refused, saved: saved(view, "Saved") });
}
