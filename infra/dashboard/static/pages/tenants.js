// The operator's list of tenants. Each name leads to that tenant.

import { ALL_TENANTS, address } from "../core/address.js";
import { h } from "../core/dom.js";
import { count } from "../core/words.js";
import { pagedList } from "../lists/paged.js";
import { heading, link } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { OWN } from "../runs/run_filters.js";

const LAST_DAY = { when: "24h", trigger: OWN };

/** A column of the number `field`, which links to the list of what it counts. */
const counted = (title, field, path, query) => [
  title,
  (tenant) =>
    h(
      "a.quiet",
      {
        href: address(tenant.name, path, query),
        class: field === "failed_runs" && tenant[field] > 0 && "bad",
      },
      count(tenant[field]),
    ),
  "number",
];

export function tenantsPage(view) {
  const list = pagedList(view, {
    name: "Tenants",
    path: "v1/tenants",
    key: (tenant) => tenant.name,
    columns: [
      ["Tenant", ({ name }) => h("a.name", { href: address(name) }, name), "rest"],
      counted("Jobs", "jobs", "/jobs"),
      counted("Runs", "runs", "/runs", LAST_DAY),
      counted("Failed", "failed_runs", "/dead-letters", LAST_DAY),
    ],
    whenEmpty: () => empty("No tenants yet", "A tenant exists once it has a job."),
  });
  return [
    heading("Tenants", {
      about: "Choose one to switch to it. Runs are those of the last day.",
      actions: link(address(ALL_TENANTS), "See all tenants together"),
    }),
    h("section.panel", list),
  ];
}
