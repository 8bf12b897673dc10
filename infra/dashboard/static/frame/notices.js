// The word after an action. A notice ends when the tenant or the token changes.

import { ALL_TENANTS } from "../core/address.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { SECOND } from "../core/times.js";
import { currentView } from "../core/view.js";

const SHOWN_FOR = 6 * SECOND;

let latest = null;

/**
 * `view` is where the action began. `offer(view)` draws a button for the next step. A refusal or
 * an offer stays until it is dismissed. Once the user has gone to another tenant, only a refusal
 * is shown, and it names its tenant.
 */
export function notify(view, content, { refused = false, offer } = {}) {
  const { tenant, token } = currentView();
  const isElsewhere = ![ALL_TENANTS, tenant].includes(view.tenant);
  if (token !== view.token || (isElsewhere && !refused)) return;
  latest = {
    content: [isElsewhere && `In ${view.tenant}: `, content],
    endsAt: refused || offer ? Infinity : performance.now() + SHOWN_FOR,
    ...{ tenant, token, refused, offer },
  };
  redraw();
}

export function notice(view) {
  const lasts = latest?.tenant === view.tenant && latest.token === view.token;
  if (!lasts || performance.now() > latest.endsAt) latest = null;
  return (
    latest &&
    h(
      "div.notice",
      { class: latest.refused && "refused" },
      h("span", latest.content),
      latest.offer?.(view),
      h("button.plain.muted", { onclick: () => (latest = null) }, "Dismiss"),
    )
  );
}
