// Queues, with their work and their workers.

import { of } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/words.js";
import { pagedList } from "../lists/paged.js";
import { heading } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { fromNow, owned, status } from "../parts/values.js";

const workers = (queue) =>
  queue.waiting && !queue.workers ? status("failed", "None") : count(queue.workers);

/** The options of `list` for queues. `isBrief` leaves out the columns that the overview can spare. */
export const queueTable = (view, isBrief) => ({
  name: "Queues in use",
  key: (queue) => `${queue.tenant}/${queue.queue}`,
  columns: [
    ["Queue", (queue) => owned(view, queue.tenant, queue.queue), "rest wraps"],
    ["Workers", workers, "number"],
    !isBrief && ["Last asked for work", (queue) => fromNow(queue.last_polled_at), "number wide"],
    ["Waiting", (queue) => count(queue.waiting), "number"],
    ["Running", (queue) => count(queue.running), "number"],
    !isBrief && ["Retrying", (queue) => count(queue.retrying), "number wide"],
    ["Oldest", (queue) => fromNow(queue.oldest_waiting_at), "number"],
  ],
  whenEmpty: () => empty("No queue is in use", "A queue shows here while it has runs or workers."),
});

export const queuesPage = (view) => [
  heading("Queues", { about: "A worker counts for a minute after it was last seen." }),
  h("section.panel", pagedList(view, { path: `${of(view.tenant)}/queues`, ...queueTable(view) })),
];
