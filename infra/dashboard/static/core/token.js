// The bearer token. It lasts as long as the tab, and is never put in an address.

const KEY = "tickwell.token";

export const token = () => sessionStorage.getItem(KEY);
export const keepToken = (text) => sessionStorage.setItem(KEY, text);
export const forgetToken = () => sessionStorage.removeItem(KEY);

/** The one tenant that the token is for, if so. Only a hint of where to start: the node checks. */
export function tokenTenant() {
  try {
    const claims = token().split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
    const { tenant } = JSON.parse(atob(claims));
    return typeof tenant === "string" && /^[\w-]+$/.test(tenant) ? tenant : null;
  } catch {
    return null;
  }
}
