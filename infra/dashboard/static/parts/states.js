// What a view shows in place of data.

import { address, current } from "../core/address.js";
import { Problem } from "../core/api.js";
import { h } from "../core/dom.js";
import { capital } from "../core/words.js";
import { link } from "./layout.js";

const ADVICE = {
  404: "Check the address and the tenant.",
  421: "The dashboard needs a node, or a proxy, that serves both commands and queries.",
  422: "Correct or clear the filters.",
  503: "This view tries again by itself.",
};

export const loading = () => h("div.state.loading", { role: "status" }, "Loading…");

export const empty = (title, advice, action) =>
  h("div.state", h("strong", title), h("p", advice), action);

export function failure(problem, retry) {
  if (!(problem instanceof Problem)) console.error(problem);
  return h(
    "div.state",
    { role: "alert" },
    h("strong.bad", problem.title ?? "The dashboard failed"),
    h("p", capital(problem.message)),
    ADVICE[problem.status] && h("p", ADVICE[problem.status]),
    problem.status === 403
      ? link(address(current().tenant, "/token"), "Use another token")
      : h("button", { onclick: retry }, "Try again"),
  );
}
