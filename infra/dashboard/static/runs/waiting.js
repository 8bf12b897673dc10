// Why a due run has not started.

import { address, jobAddress } from "../core/address.js";
import { h } from "../core/dom.js";
import { word } from "../core/words.js";
import { link } from "../parts/layout.js";
import { liveJob } from "./retry.js";

/**
 * For each value of `waiting_for`: what the run waits for, and a function that gives a sentence
 * about that, the text of a link to it and the link's address.
 */
const CAUSES = {
  worker: [
    "a worker",
    ({ tenant, queue }) => [
      `None has taken it from the queue ${queue}.`,
      "See the queue",
      address(tenant, "/queues"),
    ],
  ],
  throttle: [
    "its throttle",
    (run, view) => {
      const name = liveJob(view, run).data?.throttle;
      const href = address(run.tenant, name ? `/throttles/${name}` : "/throttles");
      return ["That allows no more starts for now.", `See ${name ?? "the throttles"}`, href];
    },
  ],
  limit: [
    "the tenant's limit",
    ({ tenant }) => [
      "That allows no more starts for now.",
      "See the limits",
      address(tenant, "/throttles"),
    ],
  ],
  overlap: [
    "an earlier run",
    ({ tenant, job_id: id }) => [
      "The job's runs go one at a time, and another has not ended.",
      "See the job's open runs",
      jobAddress(tenant, id, { status: "open" }),
    ],
  ],
  resume: [
    "its job to resume",
    ({ tenant, job_id: id }) => ["The job is paused.", "Go to the job", jobAddress(tenant, id)],
  ],
};

export const whyWaiting = ({ waiting_for: cause }) =>
  cause && `Waits for ${CAUSES[cause]?.[0] ?? word(cause)}`;

export function waitingNote(view, run) {
  if (!run.waiting_for) return null;
  const [sentence, text, href] = CAUSES[run.waiting_for]?.[1](run, view) ?? [];
  return h(
    "p.waits",
    h("strong", `${whyWaiting(run)}.`),
    ` ${sentence ?? ""} `,
    href && link(href, text),
  );
}
