// A job as it was at one version.

import { jobAddress } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { getJob } from "../core/payload.js";
import { restoreButton } from "../job/actions.js";
import { definition, summary } from "../job/definition.js";
import { heading, link } from "../parts/layout.js";
import { empty, loaded } from "../parts/states.js";
import { jobStatus, moment } from "../parts/values.js";
import { jobsLink } from "./job.js";

export function versionPage(view, id, number) {
  const feed = live(view, "version", () => getJob(view.tenant, id, number), { minor: true });
  const { data: present } = live(view, "job", () => getJob(view.tenant, id));
  const version = Number(number);
  const isPresent = present?.version === version;
  const canRestore = feed.data && present !== undefined && !isPresent;
  return [
    heading(`Version ${version}`, {
      trail: [jobsLink(view), link(jobAddress(view.tenant, id, { tab: "changes" }), id)],
      beside: h("span.muted", standing(present, isPresent)),
      about: feed.data?.description,
      actions:
        canRestore && restoreButton(view, { id, version, present, label: "Restore this version" }),
    }),
    loaded(view, feed, (job) =>
      job
        ? [
            summary(view, job, ["Saved", [moment(job.updated_at), h("small", jobStatus(job))]]),
            h("section.panel", definition(job)),
          ]
        : empty("No such version", "It is no longer kept, or never existed."),
    ),
  ];
}

function standing(present, isPresent) {
  if (present === null) return "The job is deleted";
  return isPresent ? "The present one" : present && `The present one is ${present.version}`;
}
