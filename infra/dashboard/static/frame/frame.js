// What is around every page: the tenant, the sections, the data's age and the settings.

import { address } from "../core/address.js";
import { h } from "../core/dom.js";
import { localZone, showUtc, shownZone } from "../core/times.js";
import { signOut, token, tokenTenant } from "../core/token.js";
import { link } from "../parts/layout.js";
import { freshness } from "./freshness.js";
import { SECTIONS, TENANTS, lastPlace, sectionOf } from "./places.js";
import { tenantBox } from "./tenant_box.js";

export function header(view) {
  // Only the operator may list the tenants.
  const sections = Object.entries(SECTIONS).filter(([path]) => path !== TENANTS || !tokenTenant());
  const tab = ([path, name]) =>
    h(
      "a",
      { href: lastPlace(view, path), "aria-current": path === sectionOf(view.path) && "page" },
      name,
    );
  return [
    h(
      "a.brand",
      { href: address(view.tenant), "aria-label": "Tickwell" },
      h("img", { src: "dashboard/styles/logo.svg", alt: "" }),
      h("span", "Tickwell"),
    ),
    tenantBox(view),
    h("nav.tabs", { "aria-label": "Sections" }, sections.map(tab)),
    freshness(view),
    token() && h("button.plain", { onclick: signOut }, "Sign out"),
  ];
}

export function footer() {
  const isUtc = shownZone() === "UTC";
  return [
    h("span", `Times are in ${shownZone()}`),
    localZone() !== "UTC" &&
      h("button.plain", { onclick: () => showUtc(!isUtc) }, `Use ${isUtc ? localZone() : "UTC"}`),
    link("docs", "API reference"),
  ];
}
