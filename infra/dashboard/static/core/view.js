// A view is one visit to a page. It owns the page's state, which therefore outlasts every redraw.
// It lasts until the tenant, the path or the token changes. A new query keeps it.

import { ALL_TENANTS, address, currentAddress } from "./address.js";
import { redraw } from "./redraw.js";
import { token, tokenTenant } from "./token.js";

class View {
  /** The feeds that the page has drawn, by name. See live.js. */
  feeds = new Map();
  /** The open dialog, if any. See parts/dialog.js. */
  dialog = null;
  /** While this holds a refusal by the API, the sign-in form stands in place of the page. */
  refusal = null;
  #state = new Map();

  constructor(tenant, path) {
    Object.assign(this, { tenant, path, token: token() });
  }

  get isCurrent() {
    return this === currentView();
  }

  /** The object that is kept under `name`. `create` makes it on first use. */
  state(name, create = () => ({})) {
    if (!this.#state.has(name)) this.#state.set(name, create());
    return this.#state.get(name);
  }

  /** Does nothing once the user has left the view, so a late answer cannot pull the page away. */
  go(target) {
    if (this.isCurrent) history.pushState(null, "", target);
    redraw();
  }

  /** Changes some parameters of the address, without adding to the browser's history. */
  setQuery(changes) {
    if (!this.isCurrent) return;
    this.query = { ...this.query, ...changes };
    history.replaceState(null, "", address(this.tenant, this.path, this.query));
    redraw();
  }
}

let view;

export function currentView() {
  const { tenant: named, path, query } = currentAddress();
  const tenant = named && named !== ALL_TENANTS ? named : (tokenTenant() ?? ALL_TENANTS);
  if (tenant !== named) history.replaceState(null, "", address(tenant, path, query));
  if (view?.tenant !== tenant || view.path !== path || view.token !== token()) {
    view = new View(tenant, path);
  }
  view.query = query;
  return view;
}
