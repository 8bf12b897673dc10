// Which page an address names. A page is a function from its view to what is drawn. It also gets
// what the brackets of its path's pattern match.

import { JOB_ID, NAME } from "../core/address.js";
import { NEW_JOB, TENANTS } from "../frame/places.js";
import { CALENDARS } from "../named/calendars.js";
import { namedRoutes } from "../named/pages.js";
import { THROTTLES } from "../named/throttles.js";
import { heading, link } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { deadLettersPage } from "./dead_letters.js";
import { editJobPage, newJobPage } from "./editor.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { overviewPage } from "./overview.js";
import { queuesPage } from "./queues.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { tenantsPage } from "./tenants.js";
import { versionPage } from "./version.js";

const ROUTES = [
  ["", overviewPage],
  ["/jobs", jobsPage],
  [NEW_JOB, newJobPage],
  [`/jobs/(${JOB_ID})`, jobPage],
  [`/jobs/(${JOB_ID})/edit`, editJobPage],
  [`/jobs/(${JOB_ID})/versions/([1-9][0-9]*)`, versionPage],
  ["/runs", runsPage],
  ["/runs/([0-9A-Fa-f-]+)", runPage],
  ["/dead-letters", deadLettersPage],
  ["/queues", queuesPage],
  ...namedRoutes(THROTTLES),
  ...namedRoutes(CALENDARS),
  [TENANTS, tenantsPage],
];

export function page(view) {
  for (const [pattern, draw] of ROUTES) {
    const found = `${view.tenant}${view.path}`.match(`^(?:-|${NAME})${pattern}$`);
    if (found) return draw(view, ...found.slice(1));
  }
  const home = link("#/", "Go to the overview");
  return [
    heading("No such page"),
    empty("This address leads nowhere", "Check that it is whole.", home),
  ];
}
