// What is below a job's timeline.

import { jobAddress, versionAddress } from "../core/address.js";
import { of } from "../core/api.js";
import { h } from "../core/dom.js";
import { word } from "../core/words.js";
import { filterBar, named, selection } from "../lists/filters.js";
import { pagedList } from "../lists/paged.js";
import { timeFilter } from "../lists/time_filter.js";
import { choices } from "../parts/layout.js";
import { empty, loaded } from "../parts/states.js";
import { fromNow, moment } from "../parts/values.js";
import { statusFilter, triggerFilter } from "../runs/run_filters.js";
import { runList } from "../runs/run_table.js";
import { definition } from "./definition.js";

const TABS = { runs, upcoming, changes, definition: definitionTab };
const RUN_FILTERS = [statusFilter, triggerFilter, timeFilter];
const PAGE = { limit: 20 };

/** `job` is the page's feed of the job. */
export function jobTabs(view, id, job) {
  const tab = Object.hasOwn(TABS, view.query.tab) ? view.query.tab : "runs";
  const addressOf = (tab) => jobAddress(view.tenant, id, { tab });
  return h(
    "section.panel.tabbed",
    choices("About this job", named(Object.keys(TABS)), tab, addressOf, "tabs"),
    h("div", { key: tab }, TABS[tab](view, { id, path: `${of(view.tenant)}/jobs/${id}`, job })),
  );
}

function runs(view, { path }) {
  const list = runList(view, {
    ofOneJob: true,
    path: `${path}/runs`,
    parameters: () => ({ ...selection(view, RUN_FILTERS).parameters, ...PAGE }),
    whenEmpty: () => empty("No runs to show", "A run shows here once its time has come."),
  });
  return [filterBar(view, RUN_FILTERS), list];
}

function upcoming(view, { path }) {
  const localTime = (next) =>
    next.local_time.replace("T", " ").replace(/(\.000)?([+-][\d:]+|Z)$/, " $2");
  return pagedList(view, {
    name: "Upcoming runs",
    path: `${path}/upcoming`,
    parameters: () => PAGE,
    key: (next) => next.scheduled_at,
    columns: [
      ["In the job's zone", localTime],
      ["Due", (next) => moment(next.due_at), "wide muted"],
      ["From now", (next) => fromNow(next.due_at), "rest"],
    ],
    whenEmpty: () =>
      empty("Nothing is coming", "The job is paused or deleted, or its schedule has ended."),
  });
}

function changes(view, { id, path }) {
  const value = (tag, shown) => shown != null && h(tag, JSON.stringify(shown));
  const difference = (change) =>
    h(
      "div.difference",
      h("code", change.field),
      "after" in change
        ? [value("del", change.before), value("ins", change.after)]
        : h("span.muted", "changed"),
    );
  const differences = (version) => [word(version.change), version.changes.map(difference)];
  const author = ({ by }) => (by === "tickwell" ? "The scheduler" : by);
  const versionLink = ({ version }) =>
    h(
      "a",
      { href: versionAddress(view.tenant, id, version), "aria-label": `Version ${version}` },
      `v${version}`,
    );
  return pagedList(view, {
    name: "Changes",
    path: `${path}/changes`,
    parameters: () => PAGE,
    key: (version) => `${version.version} ${version.at}`,
    columns: [
      ["Version", versionLink],
      ["When and who", (version) => [moment(version.at), h("small.author", author(version))]],
      ["What changed", differences, "rest wraps"],
    ],
    whenEmpty: () =>
      empty("No versions yet", "A change shows here a second or so after it is made."),
  });
}

function definitionTab(view, { job: feed }) {
  return loaded(view, feed, (job) =>
    job ? definition(job) : empty("No definition", "The job was deleted, or never existed."),
  );
}
