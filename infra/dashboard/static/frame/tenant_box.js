// The box that names the tenant shown, and switches to another.

import { ALL_TENANTS, address, isName } from "../core/address.js";
import { h } from "../core/dom.js";
import { tokenEvents } from "../core/token.js";
import { notify } from "./notices.js";
import { pathElsewhere } from "./places.js";

const visited = new Set();
tokenEvents.addEventListener("signout", () => visited.clear());

export function tenantBox(view) {
  const shown = view.tenant === ALL_TENANTS ? "" : view.tenant;
  if (shown) visited.add(shown);

  function onchange({ target: input }) {
    const tenant = input.value.trim() || ALL_TENANTS;
    // The box names another tenant only once that tenant's page is drawn.
    input.value = shown;
    if (tenant !== ALL_TENANTS && !isName(tenant)) {
      const refusal = `“${tenant}” is not a tenant's name. Write letters, digits, _ and -.`;
      notify(view, refusal, { refused: true });
    } else if (tenant !== view.tenant) {
      view.go(address(tenant, pathElsewhere(view)));
    }
  }

  return h(
    "div.tenant",
    h("input", {
      value: shown,
      placeholder: "All tenants",
      "aria-label": "Tenant",
      title: "A tenant's name, or nothing for all of them",
      list: "tenants",
      autocapitalize: "off",
      enterkeyhint: "go",
      onchange,
    }),
    h(
      "datalist",
      { id: "tenants" },
      [...visited].map((name) => h("option", name)),
    ),
  );
}
