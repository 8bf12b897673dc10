// Failed runs, to be retried one by one or by filter.

import { ALL_TENANTS } from "../core/address.js";
import { call, command, of } from "../core/api.js";
import { h } from "../core/dom.js";
import { iso, now } from "../core/times.js";
import { plural } from "../core/words.js";
import { action, confirmed, notify } from "../parts/actions.js";
import { filters, labelFilter, textFilter } from "../parts/filters.js";
import { heading } from "../parts/layout.js";
import { paged } from "../parts/paged.js";
import { runFilters, runTable, triggerFilter, whenFilter } from "../parts/run_list.js";
import { empty } from "../parts/states.js";
import { retryButton } from "./run.js";

const NOT_COUNTED = "Runs of deleted jobs, and those past the retry window, cannot be retried.";

export function deadLettersPage({ tenant, query }) {
  const wanted = () => runFilters({ ...query, status: null });
  const retryColumn = ["Action", (run) => retryButton(run, list.refresh, "small"), "number"];
  const list = paged(
    `${of(tenant)}/runs`,
    () => ({ ...wanted(), status: "failed" }),
    (runs) => runTable(runs, tenant, retryColumn),
    () =>
      Object.keys(wanted()).length
        ? empty("No dead letter matches", "Widen the filters to see others.")
        : empty(
            "No dead letters",
            "A run that is out of attempts shows here, ready to be retried.",
          ),
  );

  async function retryMatching() {
    const path = `${of(tenant)}/batch/runs/retry`;
    // With an end, runs that are scheduled and fail while the question is open stay out of it.
    const body = { to: iso(now()), ...wanted() };
    const { runs } = await call("POST", path, { body, query: { dry_run: true } });
    if (!runs) return notify(`There is nothing to retry. ${NOT_COUNTED}`);
    const whose = tenant === ALL_TENANTS ? "all tenants" : tenant;
    const consequence = `Each failed run of ${whose} that matches the filters gets a new set of attempts. ${NOT_COUNTED}`;
    const retry = `Retry ${plural(runs, "run")}`;
    if (!(await confirmed(`${retry}?`, consequence, retry))) return;
    const done = await command("POST", path, { body });
    notify(`${plural(done.runs, "run")} will go again.`);
    await list.restart();
  }

  const controls = [textFilter("job", "Job id"), labelFilter(), triggerFilter(), whenFilter(query)];
  return [
    heading("Dead letters", {
      about: "Runs that failed for good. Mend the cause, then retry them.",
      actions: action("Retry all that match…", retryMatching, "primary"),
    }),
    h("section.panel", filters(query, controls, list.restart), list),
  ];
}
