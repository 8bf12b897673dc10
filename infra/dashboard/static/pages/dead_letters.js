// Failed runs, to be retried one by one or by filter.

import { of } from "../core/api.js";
import { h } from "../core/dom.js";
import { filterBar, selection } from "../lists/filters.js";
import { labelFilter } from "../lists/label_filter.js";
import { timeFilter } from "../lists/time_filter.js";
import { action } from "../parts/actions.js";
import { heading } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { retryButton } from "../runs/retry.js";
import { retryAll } from "../runs/retry_all.js";
import { jobFilter, noRunMatches, triggerFilter } from "../runs/run_filters.js";
import { runList } from "../runs/run_table.js";

const FILTERS = [jobFilter, labelFilter, triggerFilter, timeFilter];

export function deadLettersPage(view) {
  const chosen = () => selection(view, FILTERS);
  const list = runList(view, {
    path: `${of(view.tenant)}/runs`,
    parameters: () => ({ ...chosen().parameters, status: "failed" }),
    action: (run) => retryButton(view, run, "small"),
    whenEmpty: () =>
      chosen().words.length
        ? noRunMatches(view, "No dead letter matches")
        : empty("No dead letters", "A run that is out of attempts shows here, to be retried."),
  });
  return [
    heading("Dead letters", {
      about: "Runs that failed for good. Mend the cause, then retry them.",
      actions: action(view, {
        name: "retry all",
        label: "Retry all that match…",
        act: () => retryAll(view, chosen()),
        style: "primary",
      }),
    }),
    h("section.panel", filterBar(view, FILTERS), list),
  ];
}
