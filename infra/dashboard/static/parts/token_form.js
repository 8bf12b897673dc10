// Takes a token and keeps it.

import { h } from "../core/dom.js";
import { keepToken } from "../core/token.js";

export function tokenForm(kept) {
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
    pattern: "\\s*(Bearer )?[\\w.=\\-]+\\s*",
    title: "A JWT: three parts with dots between them",
  });
  function onsubmit(event) {
    event.preventDefault();
    keepToken(input.value.trim().replace(/^Bearer /, ""));
    kept();
  }
  return h(
    "form.token",
    { onsubmit },
    h("label.field", h("span", "Token"), input),
    h("button.primary", "Use this token"),
  );
}
