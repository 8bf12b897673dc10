// What a view shows in place of data.

import { h } from "../core/dom.js";
import { sentence } from "../core/words.js";

// The API's own titles for these speak of HTTP.
const TITLES = {
  404: "Not found",
  409: "That cannot be done",
  412: "It has changed meanwhile",
  422: "That is not valid",
};
const ADVICE = {
  404: "Check the address and the tenant.",
  421: "The dashboard needs a node, or a proxy, that serves both commands and queries.",
  422: "Correct or clear the filters.",
  503: "This view tries again by itself.",
};

/** `draw(data)` once the feed has data. Data for former inputs is dimmed until the new comes. */
export function loaded(view, feed, draw) {
  const isBusy = !feed.isAnswered;
  if (feed.data !== undefined) return h("div.live", { "aria-busy": `${isBusy}` }, draw(feed.data));
  return isBusy ? loading() : failure(view, feed.problem, () => feed.reload());
}

const loading = () => h("div.state.loading", { role: "status" }, "Loading…");

export const empty = (title, advice, action) =>
  h("div.state", h("strong", title), h("p", advice), action);

export const failure = (view, problem, retry) =>
  h(
    "div.state.failure",
    { role: "alert" },
    h("strong.bad", titleOf(problem)),
    h("p", detailOf(problem)),
    ADVICE[problem.status] && h("p", ADVICE[problem.status]),
    anotherTokenButton(view, problem) || h("button", { onclick: retry }, "Try again"),
  );

export const anotherTokenButton = (view, problem) =>
  [401, 403].includes(problem.status) &&
  h("button", { type: "button", onclick: () => (view.refusal = problem) }, "Use another token");

export const explanation = (problem) => `${titleOf(problem)}. ${detailOf(problem)}`;

const titleOf = (problem) => TITLES[problem.status] ?? problem.title ?? "The dashboard failed";

/** The messages alone, since the `detail` puts the name of a JSON field before each. */
const detailOf = (problem) =>
  (problem.errors?.length ? problem.errors : [problem])
    .map(({ message }) => sentence(message))
    .join(" ");
