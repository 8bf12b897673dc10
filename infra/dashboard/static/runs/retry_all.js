// Retrying the dead letters that match some filters.
//
// The API's retry by filter also takes runs that fail after they were counted. So the counted runs
// are retried one by one, unless there are too many for that, and the question says which it is.

import { command, of, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { iso, now } from "../core/times.js";
import { count, plural, tenantName } from "../core/words.js";
import { notify } from "../frame/notices.js";
import { confirmed } from "../parts/dialog.js";
import { announceRetry, retryRun } from "./retry.js";

const MOST_ONE_BY_ONE = 500;
// The list also has runs that cannot be retried, so it is read further than that.
const MOST_LISTED = 1000;
const NOT_COUNTED = "Expired runs, those of deleted jobs and those past the retry window are left.";

/** `chosen` is what `selection` gives for the list's filters. */
export async function retryAll(view, chosen) {
  const filter = { to: iso(now()), ...chosen.parameters };
  const listing = { ...filter, status: "failed", limit: MOST_LISTED };
  const { items: runs } = await query(`${of(view.tenant)}/runs`, listing);
  const retryable = await byFilter(view, filter, { dryRun: true });
  const isExact = retryable <= MOST_ONE_BY_ONE;
  const counted = isExact ? Math.min(retryable, runs.length) : retryable;
  if (!counted) return notify(view, `There is nothing to retry. ${NOT_COUNTED}`);

  const yes = `Retry ${plural(counted, "run")}`;
  const content = () => consequence(view, chosen, isExact);
  if (!(await confirmed(view, { question: `${yes}?`, content, yes }))) return;
  notify(view, `Retrying ${plural(counted, "run")}. Keep this tab open.`);
  const retried = isExact ? await oneByOne(runs, counted) : runs;
  const done = isExact ? retried.length : await byFilter(view, filter);
  const share =
    done < counted ? `${count(done)} of ${plural(counted, "run")}` : plural(done, "run");
  await announceRetry(view, retried, `Retried ${share}`);
}

function consequence(view, { words, faults }, isExact) {
  const whose = tenantName(view.tenant);
  return [
    h(
      "p",
      `These are the dead letters of ${whose}, with ${words.length ? "the filters:" : "no filter."}`,
    ),
    words.length > 0 &&
      h(
        "ul",
        words.map((each) => h("li", each)),
      ),
    faults.length > 0 && h("p.bad", `Left out of the search: ${faults.join(" ")}`),
    h(
      "p",
      `Each gets a new set of attempts. ${NOT_COUNTED} `,
      isExact
        ? "So is a run that fails from now on."
        : "With so many, a run that is under way and fails before you answer is retried too.",
    ),
  ];
}

/** Gives the runs that were retried, newest first. */
async function oneByOne(runs, counted) {
  const retried = [];
  for (const run of runs) {
    if (retried.length === counted) break;
    try {
      await retryRun(run);
      retried.push(run);
    } catch (problem) {
      // It could not be retried when the others were counted, or someone has retried it since.
      if (![404, 409].includes(problem.status)) throw problem;
    }
  }
  return retried;
}

/** Gives the number of runs. The route takes one trigger at a time. */
async function byFilter(view, filter, options) {
  let total = 0;
  for (const trigger of [filter.trigger].flat()) {
    const body = { ...filter, trigger };
    total += (await command("POST", `${of(view.tenant)}/batch/runs/retry`, { ...options, body }))
      .runs;
  }
  return total;
}
