// Creating and editing a job.

import { ALL_TENANTS, address, go, jobAddress } from "../core/address.js";
import { command, of } from "../core/api.js";
import { h } from "../core/dom.js";
import { getJob, withPayload } from "../core/payload.js";
import { localZone } from "../core/times.js";
import { jobForm } from "../editor/form.js";
import { mergePatch } from "../editor/patch.js";
import { action, notify } from "../parts/actions.js";
import { heading, link } from "../parts/layout.js";
import { live } from "../parts/live.js";

export function newJobPage({ tenant }) {
  // With a generated id, this keeps a second press after a lost answer from making a second job.
  const key = `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  const form = jobForm({
    job: {
      tenant: tenant === ALL_TENANTS ? "" : tenant,
      schedule: { cron: "0 9 * * *", timezone: localZone() },
      target: { type: "http" },
    },
    back: address(tenant, "/jobs"),
    async save({ tenant: owner, id, paused, payload, ...fields }) {
      const options = { body: withPayload(fields, payload), query: { paused } };
      const jobs = `${of(owner)}/jobs`;
      const job = id
        ? await command("PUT", `${jobs}/${id}`, { ...options, headers: { "If-None-Match": "*" } })
        : await command("POST", jobs, { ...options, headers: { "Idempotency-Key": key } });
      notify(`Created ${job.id}.`);
      go(jobAddress(owner, job.id));
    },
    onConflict: () => "A job with this id exists. Choose another id, or edit that job.",
  });
  return [heading("New job", { trail: [link(address(tenant, "/jobs"), "Jobs")] }), form];
}

export function editJobPage({ tenant, id }) {
  const trail = [link(address(tenant, "/jobs"), "Jobs"), link(jobAddress(tenant, id), id)];
  return [
    heading(`Edit ${id}`, { trail }),
    live(() => getJob(tenant, id), editForm, { once: true }),
  ];
}

/** Only what the user changed is sent, so all else stays as stored, whatever a form can show of it. */
function editForm(job) {
  const back = jobAddress(job.tenant, job.id);
  let { version } = job;

  async function save(edited, opened) {
    const { payload, ...fields } = mergePatch(opened, edited) ?? {};
    await command("PATCH", `${of(job.tenant)}/jobs/${job.id}`, {
      body: withPayload(fields, payload),
      headers: { "If-Match": `"${version}"` },
    });
    notify(`Saved ${job.id}.`);
    go(back);
  }

  async function onConflict(submit) {
    const newest = await getJob(job.tenant, job.id);
    const changes = jobAddress(job.tenant, job.id, { tab: "changes" });
    return [
      h(
        "p",
        "The job has changed since you opened it, so nothing was saved. ",
        h("a", { href: changes, target: "_blank" }, "See what changed"),
      ),
      action(`Apply my changes to version ${newest.version}`, () => {
        version = newest.version;
        return submit();
      }),
    ];
  }

  return jobForm({ job, back, save, onConflict });
}
