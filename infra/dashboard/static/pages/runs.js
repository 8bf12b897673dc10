// The history of all jobs.

import { of } from "../core/api.js";
import { h } from "../core/dom.js";
import { filters, labelFilter, textFilter } from "../parts/filters.js";
import { heading } from "../parts/layout.js";
import { paged } from "../parts/paged.js";
import {
  runFilters,
  runTable,
  statusFilter,
  triggerFilter,
  whenFilter,
} from "../parts/run_list.js";
import { empty } from "../parts/states.js";

export function runsPage({ tenant, query }) {
  const list = paged(
    `${of(tenant)}/runs`,
    () => runFilters(query),
    (runs) => runTable(runs, tenant),
    () =>
      empty(
        "No runs to show",
        "A run shows here once its time has come. Widen the filters, or run a job now.",
      ),
  );
  const controls = [
    textFilter("job", "Job id"),
    labelFilter(),
    statusFilter(),
    triggerFilter(),
    whenFilter(query),
  ];
  return [heading("Runs"), h("section.panel", filters(query, controls, list.restart), list)];
}
