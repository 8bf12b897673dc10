// What is around every page: the tenant, the sections, the data's age and the settings.

import { ALL_TENANTS, NAME, address, go, redraw } from "../core/address.js";
import { events } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { SECOND, localZone, showUtc, shownZone } from "../core/times.js";
import { forgetToken, token } from "../core/token.js";
import { duration } from "../core/words.js";
import { link } from "./layout.js";

const SECTIONS = {
  "": "Overview",
  "/jobs": "Jobs",
  "/runs": "Runs",
  "/dead-letters": "Dead letters",
};
const BEHIND = 15 * SECOND;

const freshness = h("span.freshness", {
  title: "How far lists and charts are behind the scheduler",
});
const visited = new Set();

events.addEventListener("lag", ({ detail: lag }) => {
  freshness.dataset.status = lag > BEHIND ? "retrying" : "succeeded";
  // Before anything is projected, the data is as of 1970.
  const age = lag > Date.now() / 2 ? "not ready" : `${duration(lag, 1)} behind`;
  fill(freshness, lag > BEHIND ? `Data is ${age}` : "Up to date");
});

events.addEventListener("unreachable", () => {
  freshness.dataset.status = "failed";
  fill(freshness, "Not updating");
});

events.addEventListener("reached", () => freshness.dataset.status === "failed" && fill(freshness));

export function drawFrame({ tenant, path }) {
  const first = path === "/new-job" ? "/jobs" : (path.match(/^\/[^/]*/)?.[0] ?? "");
  const section = first in SECTIONS ? first : "";
  const tab = ([to, name]) =>
    h("a", { href: address(tenant, to), "aria-current": to === first && "page" }, name);
  fill(freshness);
  fill(
    document.querySelector("header"),
    h(
      "a.brand",
      { href: address(tenant), "aria-label": "Tickwell" },
      h("img", { src: "dashboard/styles/logo.svg", alt: "" }),
      h("span", "Tickwell"),
    ),
    tenantPicker(tenant, section),
    h("nav.tabs", { "aria-label": "Sections" }, Object.entries(SECTIONS).map(tab)),
    freshness,
  );
  fill(
    document.querySelector("footer"),
    h("span", `Times are in ${shownZone()}`),
    localZone() !== "UTC" && zoneSwitch(),
    link("docs", "API reference"),
    token() && setting("Forget the token", forgetToken),
  );
}

function tenantPicker(tenant, section) {
  if (tenant !== ALL_TENANTS) visited.add(tenant);
  const input = h("input", {
    value: tenant === ALL_TENANTS ? "" : tenant,
    placeholder: "All tenants",
    "aria-label": "Tenant",
    title: "A tenant's name, or nothing for all of them",
    pattern: NAME,
    list: "tenants",
    autocapitalize: "off",
    onchange: choose,
  });
  function choose(event) {
    event.preventDefault();
    if (input.reportValidity()) go(address(input.value || ALL_TENANTS, section));
  }
  const known = h(
    "datalist",
    { id: "tenants" },
    [...visited].map((name) => h("option", name)),
  );
  return h("form.tenant", { onsubmit: choose }, input, known);
}

function zoneSwitch() {
  const utc = shownZone() === "UTC";
  return setting(`Use ${utc ? localZone() : "UTC"}`, () => showUtc(!utc));
}

function setting(label, change) {
  const onclick = () => {
    change();
    redraw();
  };
  return h("button.plain", { onclick }, label);
}
