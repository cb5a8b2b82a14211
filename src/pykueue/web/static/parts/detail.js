// What the pages of single objects share.

import { h } from "../dom.js";
import { words } from "../format.js";
import { SLOWLY, live } from "../live.js";
import { refine } from "../router.js";
import { age, card, ready, table } from "./basics.js";

/** The heading, and below it either `body()` or the object's YAML. */
export function detail(here, { kind, name, badge, trail = [], stored = true, tools }, body) {
  const open = stored && Boolean(here.params.yaml);
  const toggle = { onclick: () => refine({ yaml: open ? "" : "1" }), "aria-pressed": String(open) };
  const steps = [...trail.filter(Boolean).map((step) => [step, h("span.separator", "/")]), kind];
  return [
    h(
      "header.heading",
      h("div", h("p.trail", steps), h("h1", name, badge)),
      h("div.tools", tools, stored && h("button.show-yaml", { key: "yaml", ...toggle }, "YAML")),
    ),
    open
      ? card(
          "YAML",
          ready(live(`${here.path}/yaml`, {}, SLOWLY), ({ text }) => h("pre", { tabindex: 0 }, text)),
        )
      : body(),
  ];
}

export function columns(main, side) {
  return h("div.columns", h("div.stack", main), h("div.stack", side));
}

export function conditions(list) {
  const reason = (each) => [words(each.reason), h("p.muted.prose", each.message)];
  const rows = table(list, {
    Condition: (each) => each.type,
    Status: (each) => each.status,
    Reason: reason,
    "#For": (each) => age(each.lastTransitionTime),
  });
  return list.length > 0 && h("details.card", h("summary", "Conditions"), rows);
}
