// Draws the page that the address names, inside the frame.

import { footer, header } from "../frame/frame.js";
import { oldDataWarning } from "../frame/freshness.js";
import { notice } from "../frame/notices.js";
import { keepPlace } from "../frame/places.js";
import { signInPage } from "../frame/sign_in.js";
import { page } from "../pages/routes.js";
import { dialog } from "../parts/dialog.js";
import { failure } from "../parts/states.js";
import { update } from "./dom.js";
import { withFeeds } from "./live.js";
import { keepDrawing } from "./redraw.js";
import { currentView } from "./view.js";

const element = (selector) => document.querySelector(selector);
const main = element("main");

let drawn = {};

function draw() {
  const view = currentView();
  const isNewPage = view !== drawn.view || view.refusal !== drawn.refusal;
  drawn = { view, refusal: view.refusal };
  const [content, question] = withFeeds(view, () => [pageOrFailure(view), dialog(view)]);
  if (isNewPage) main.replaceChildren();
  update(main, content);
  update(element("#dialog"), question);
  update(element("header"), header(view));
  update(element("footer"), footer());
  update(element("#notices"), [oldDataWarning(view), notice(view)]);
  if (isNewPage) {
    scrollTo(0, 0);
    (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  }
  keepPlace(view);
}

/** A page that cannot be drawn must not leave its last drawing there, as if it were current. */
function pageOrFailure(view) {
  try {
    return view.refusal ? signInPage(view) : page(view);
  } catch (error) {
    console.error(error);
    return failure(view, error, () => location.reload());
  }
}

addEventListener("keydown", (event) => {
  const search = main.querySelector(".filters input");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

keepDrawing(draw);
