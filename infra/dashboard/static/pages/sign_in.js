// Asks for a token: in place of any view that the API refused, or at its own address.

import { address, go, redraw } from "../core/address.js";
import { h } from "../core/dom.js";
import { token } from "../core/token.js";
import { capital } from "../core/words.js";
import { heading } from "../parts/layout.js";
import { tokenForm } from "../parts/token_form.js";

export function signInPage({ tenant, problem }) {
  return h(
    "section.panel.sign-in",
    heading("Sign in with a token"),
    h(
      "p.muted",
      "Get one from your identity system, or from ",
      h("code", "tickwell token"),
      ". It needs the scope read, and write to change things. Only this tab keeps it.",
    ),
    problem && token() && h("p.bad", { role: "alert" }, capital(problem.message)),
    tokenForm(problem ? redraw : () => go(address(tenant))),
  );
}
