// What a shared dashboard shows until it knows who asks.

import { h } from "../dom.js";
import { call, redraw, refetch } from "../live.js";
import { notice } from "../parts/basics.js";
import { query } from "../router.js";

let ways, refusal;

export function signIn() {
  ways ??= call("sign-in/ways").then(({ data }) => {
    ways = data;
    if (data) redraw();
  });
  const viaProvider = { href: `sign-in/oidc${query({ page: location.hash.slice(1) })}` };
  return h(
    "section.card.sign-in",
    h("h1", "Sign in"),
    h("p.muted", "You will see what your rights in the cluster allow."),
    ways.provider && h("a.button.primary", viaProvider, `Sign in with ${ways.provider}`),
    h(
      "form",
      { key: "token", onsubmit: withToken },
      h(
        "label",
        "Kubernetes token",
        h("input", { type: "password", name: "token", autocomplete: "off", required: true }),
      ),
      h("button", { class: !ways.provider && "primary" }, "Sign in"),
    ),
    refusal && notice("bad", "You are not signed in", refusal),
    h("p.muted", "For a ServiceAccount, ", h("code", "kubectl create token NAME"), " prints one."),
  );
}

async function withToken(event) {
  event.preventDefault();
  refusal = (await call("sign-in/token", { token: event.target.elements.token.value })).error?.message;
  refetch();
  redraw();
}

export async function signOut() {
  await call("sign-out", {});
  location.replace(location.pathname); // a new document, which holds nothing of the last viewer
}
