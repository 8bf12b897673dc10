// Draws the page that the address names, and again whenever it changes.

import { deadLettersPage } from "../pages/dead_letters.js";
import { editJobPage, newJobPage } from "../pages/editor.js";
import { jobPage } from "../pages/job.js";
import { jobsPage } from "../pages/jobs.js";
import { overviewPage } from "../pages/overview.js";
import { runPage } from "../pages/run.js";
import { runsPage } from "../pages/runs.js";
import { signInPage } from "../pages/sign_in.js";
import { drawFrame } from "../parts/frame.js";
import { heading, link } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { ALL_TENANTS, JOB_ID, NAME, address, current } from "./address.js";
import { events } from "./api.js";
import { fill } from "./dom.js";
import { tokenTenant } from "./token.js";

const PAGES = [
  ["", overviewPage],
  ["/jobs", jobsPage],
  ["/new-job", newJobPage],
  [`/jobs/(${JOB_ID})`, jobPage],
  [`/jobs/(${JOB_ID})/edit`, editJobPage],
  ["/runs", runsPage],
  ["/runs/([0-9A-Fa-f-]+)", runPage],
  ["/dead-letters", deadLettersPage],
  ["/token", signInPage],
];

const main = document.querySelector("main");

function draw() {
  const { tenant, path, query } = current();
  if (!tenant || (tenant === ALL_TENANTS && tokenTenant())) {
    history.replaceState(null, "", address(tokenTenant() ?? ALL_TENANTS, path, query));
  }
  const view = current();
  document.querySelector("dialog")?.close();
  drawFrame(view);
  show(pageFor(view));
}

function pageFor(view) {
  for (const [pattern, page] of PAGES) {
    const found = `${view.tenant}${view.path}`.match(`^(?:-|${NAME})${pattern}$`);
    if (found) return page({ ...view, id: found[1] });
  }
  return [
    heading("No such page"),
    empty(
      "This address leads nowhere",
      "Check that it is whole.",
      link("#/", "Go to the overview"),
    ),
  ];
}

function show(page) {
  fill(main, page);
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

events.addEventListener("unauthenticated", ({ detail: problem }) => {
  // A form that is being filled in stays, and offers to take a new token itself.
  if (!main.querySelector(".sign-in, .editor")) show(signInPage({ ...current(), problem }));
});

addEventListener("keydown", (event) => {
  const search = main.querySelector(".filters input");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

addEventListener("hashchange", draw);
draw();
