// Asks for a token, in place of a page that the API refused.

import { ALL_TENANTS, address } from "../core/address.js";
import { h } from "../core/dom.js";
import { signIn, tokenTenant } from "../core/token.js";
import { sentence } from "../core/words.js";
import { heading } from "../parts/layout.js";
import { pathElsewhere } from "./places.js";

export function signInPage(view) {
  function onsubmit(event) {
    event.preventDefault();
    const token = event.target.elements.token.value.trim().replace(/^Bearer /, "");
    const owner = tokenTenant(token);
    if (owner && ![ALL_TENANTS, owner].includes(view.tenant)) {
      view.go(address(owner, pathElsewhere(view)));
    }
    view.refusal = null;
    signIn(token);
  }

  const input = h("input", {
    name: "token",
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
    pattern: "\\s*(Bearer )?[\\w.=\\-]+\\s*",
    title: "A JWT: three parts with dots between them",
  });
  return h(
    "form.panel.sign-in",
    { onsubmit },
    heading("Sign in with a token"),
    h(
      "p.muted",
      "Get one from your identity system, or from ",
      h("code", "tickwell token"),
      ". It needs the scope read, and write to change things. Only your open tabs keep it.",
    ),
    view.token && h("p.bad", { role: "alert" }, sentence(view.refusal.message)),
    h("label.field", h("span", "Token"), input),
    h("button.primary", "Use this token"),
    view.refusal.status === 403 &&
      h("button", { type: "button", onclick: () => (view.refusal = null) }, "Go back"),
  );
}
