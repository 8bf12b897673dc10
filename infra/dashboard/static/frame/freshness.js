// How old the page's data is: a label in the header, and a warning when it is too old to act on.
// Both follow from the page's feeds and the clock, so they age while no answer comes.

import { h } from "../core/dom.js";
import { SECOND, now } from "../core/times.js";
import { duration, plural, sentence } from "../core/words.js";

const OLD = 15 * SECOND;

export function freshness(view) {
  const [status, text] = label(view);
  return h("span.freshness", { "data-status": status }, text);
}

function label(view) {
  const { age, waited, problem } = condition(view);
  const status = problem ? "failed" : "retrying";
  if (age === null) return problem || waited > OLD ? [status, "No data"] : [];
  if (age === Infinity) return [status, "History is not ready"];
  if (problem || age > OLD) return [status, `Data is ${duration(Math.max(age, SECOND), 1)} old`];
  if (waited > OLD) return [status, "Some data is missing"];
  const held = [...view.feeds.values()].reduce((sum, feed) => sum + feed.heldRows, 0);
  if (held) return ["waiting", `${plural(held, "new row")} once the pointer leaves`];
  return ["succeeded", "Up to date"];
}

export function oldDataWarning(view) {
  const { age, problem } = condition(view);
  if (age === null || !(problem || age > OLD)) return null;
  return h(
    "div.warning",
    h(
      "span",
      problem ? sentence(problem.status ? problem.message : problem.title) : "The data is behind.",
      " What you see may have changed since.",
    ),
    problem?.status === 401 &&
      h("button.plain", { onclick: () => (view.refusal = problem) }, "Sign in again"),
  );
}

/**
 * `age` is that of the oldest data shown, or null if there is none. `waited` is for how long some
 * part has had no answer at all. `problem` is what keeps some part from updating.
 */
function condition(view) {
  const feeds = [...view.feeds.values()].filter((feed) => !feed.isMinor);
  const shown = feeds.filter((feed) => feed.data !== undefined);
  const awaited = feeds.filter((feed) => feed.data === undefined && !feed.problem);
  // Before anything has reached history, it is as of 1970.
  const ages = shown.map((feed) => (feed.asOf ? now() - feed.asOf : Infinity));
  return {
    age: ages.length ? Math.max(...ages) : null,
    waited: Math.max(0, ...awaited.map((feed) => performance.now() - feed.createdAt)),
    problem: feeds.find(({ problem }) => problem?.isPassing || problem?.status === 401)?.problem,
  };
}
