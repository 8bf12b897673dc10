// A field that names one of the tenant's throttles or calendars, and suggests those that exist.

import { ALL_TENANTS, isName } from "../core/address.js";
import { call, of } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { text } from "../forms/fields.js";
import { group } from "../forms/groups.js";

/** Whose job it is. In the view of all tenants that is null until the form names a tenant. */
export function tenantOf({ view, edits }) {
  const tenant = view.tenant === ALL_TENANTS ? (edits.get("tenant") ?? "").trim() : view.tenant;
  return isName(tenant) ? tenant : null;
}

/** `collection` is the API's name for the list. */
export function namedField(path, label, collection) {
  const field = text(path, label, { input: { list: collection, placeholder: "None" } });

  function suggestions(draft) {
    const tenant = tenantOf(draft);
    if (!tenant) return null;
    const load = () => call("GET", `${of(tenant)}/${collection}`, { query: { limit: 100 } });
    const { data } = live(draft.view, collection, load, {
      inputs: tenant,
      typed: true,
      minor: true,
    });
    return data?.items.map(({ name }) => h("option", { key: name }, name));
  }

  const part = group([field], (content, draft) => [
    content,
    h("datalist", { id: collection }, suggestions(draft)),
  ]);
  return { ...part, isFilled: (draft) => Boolean(draft.value(field).trim()) };
}
