// The bearer token. It is kept only by open tabs, which hand it to one another, and is never put in
// an address.

import { ALL_TENANTS, currentAddress, isName } from "./address.js";
import { redraw } from "./redraw.js";

const KEY = "tickwell.token";

const otherTabs = new BroadcastChannel(KEY);

/** Tells of "signout". */
export const tokenEvents = new EventTarget();

export const token = () => sessionStorage.getItem(KEY);

export function signIn(text) {
  sessionStorage.setItem(KEY, text);
  otherTabs.postMessage({ offered: text });
}

/** Also signs out the other tabs that have the same token. */
export function signOut() {
  otherTabs.postMessage({ withdrawn: token() });
  forgetToken();
}

function forgetToken() {
  sessionStorage.clear();
  tokenEvents.dispatchEvent(new Event("signout"));
}

/** The one tenant that a token is for, if so. Only a hint of where to start: the node checks. */
export function tokenTenant(text = token()) {
  try {
    const claims = text.split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
    const [tenant] = [JSON.parse(atob(claims)).tenant].flat();
    return typeof tenant === "string" && isName(tenant) ? tenant : null;
  } catch {
    return null;
  }
}

function suitsThisTab(text) {
  const owner = tokenTenant(text);
  return !owner || ["", ALL_TENANTS, owner].includes(currentAddress().tenant);
}

otherTabs.onmessage = ({ data: { wanted, offered, withdrawn } }) => {
  if (wanted && token()) otherTabs.postMessage({ offered: token() });
  if (offered && !token() && suitsThisTab(offered)) sessionStorage.setItem(KEY, offered);
  if (withdrawn && withdrawn === token()) forgetToken();
  redraw();
};

if (!token()) otherTabs.postMessage({ wanted: true });
