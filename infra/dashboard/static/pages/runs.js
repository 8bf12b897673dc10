// The history of all jobs.

import { of } from "../core/api.js";
import { h } from "../core/dom.js";
import { filterBar, selection } from "../lists/filters.js";
import { labelFilter } from "../lists/label_filter.js";
import { timeFilter } from "../lists/time_filter.js";
import { heading } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { jobFilter, noRunMatches, statusFilter, triggerFilter } from "../runs/run_filters.js";
import { runList } from "../runs/run_table.js";

const FILTERS = [jobFilter, labelFilter, statusFilter, triggerFilter, timeFilter];

export function runsPage(view) {
  const list = runList(view, {
    path: `${of(view.tenant)}/runs`,
    parameters: () => selection(view, FILTERS).parameters,
    whenEmpty: () =>
      selection(view, FILTERS).words.length
        ? noRunMatches(view, "No run matches")
        : empty("No runs yet", "A run shows here once its time has come."),
  });
  return [heading("Runs"), h("section.panel", filterBar(view, FILTERS), list)];
}
