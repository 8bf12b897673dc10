// The sections, and where the user last was in each: its filters, its page and its scroll position.

import { address, search } from "../core/address.js";

export const NEW_JOB = "/new-job";
export const TENANTS = "/tenants";

export const SECTIONS = {
  "": "Overview",
  "/jobs": "Jobs",
  "/runs": "Runs",
  "/dead-letters": "Dead letters",
  "/queues": "Queues",
  "/throttles": "Throttles",
  "/calendars": "Calendars",
  [TENANTS]: "Tenants",
};

/** The section that a page belongs to. That of `/new-job` is `/jobs`. */
export function sectionOf(path) {
  const first = path.replace(/^\/new-(\w+)$/, "/$1s").match(/^\/[^/]*/)?.[0] ?? "";
  return Object.hasOwn(SECTIONS, first) ? first : "";
}

const storageKey = (tenant, section) => `tickwell.place ${tenant}${section}`;
const storedPlace = (tenant, section) =>
  JSON.parse(sessionStorage.getItem(storageKey(tenant, section)));

/** The page that matches the view's for another tenant. A form for something new stays open. */
export function pathElsewhere({ path }) {
  if (path === TENANTS) return "";
  return path.startsWith("/new-") ? path : sectionOf(path);
}

/** The address at which the user left a section of the view's tenant. */
export function lastPlace({ tenant, path, query }, section) {
  return address(tenant, section, path === section ? query : storedPlace(tenant, section)?.query);
}

let drawnView;

/** Call it after each drawing. It scrolls back once a place that the user returns to has loaded. */
export function keepPlace(view) {
  drawnView = view;
  if (!Object.hasOwn(SECTIONS, view.path) || view.refusal) return;
  const visit = view.state("place", () => ({ former: storedPlace(view.tenant, view.path) }));
  if (visit.former && search(visit.former.query) === search(view.query)) {
    if ([...view.feeds.values()].some((feed) => !feed.isAnswered)) return;
    if (scrollY === 0) scrollTo(0, visit.former.scrollY);
  }
  visit.former = null;
  const place = JSON.stringify({ query: view.query, scrollY });
  sessionStorage.setItem(storageKey(view.tenant, view.path), place);
}

history.scrollRestoration = "manual";
addEventListener("scroll", () => keepPlace(drawnView));
