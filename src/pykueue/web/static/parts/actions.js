// The buttons that change a job. Each asks first, and the server acts only on what was confirmed.

import { h } from "../dom.js";
import { call, redraw, refetch } from "../live.js";
import { href, route } from "../router.js";
import { notice } from "./basics.js";

const ACTIONS = {
  hold: ["Hold", "If it runs, its pods are stopped. It stays out of its queue until it is resumed."],
  resume: ["Resume", "It goes back into its queue."],
  resubmit: ["Resubmit", "A copy of it is submitted as yours. This one stays as it is."],
  cancel: ["Cancel job", "It is deleted, with its pods and their logs. This cannot be undone."],
  remedy: ["Apply", "These changes are made with your rights:"],
};

let asking; // {action, row, remedy, busy, refusal}
let outcome; // {path, message}

export function actionButtons(row, offered = []) {
  return offered.map((action) => actionButton(row, action));
}

export function actionButton(row, action, remedy) {
  const ask = () => {
    [asking, outcome] = [{ action, row, remedy }, null];
    redraw();
    document.getElementById("confirm").showModal();
  };
  return h("button", { key: action, class: action === "cancel" && "danger", onclick: ask }, ACTIONS[action][0]);
}

export function lastOutcome() {
  if (outcome?.path !== route().path) outcome = null;
  return h("div.outcome", { key: "outcome", role: "status" }, outcome && notice("good", outcome.message));
}

export function confirmation() {
  const props = { id: "confirm", "aria-labelledby": "confirm-title" };
  if (!asking) return h("dialog.help", props);
  const { action, row, remedy, busy, refusal } = asking;
  const [verb, effect] = ACTIONS[action];
  const job = `${row.kind} ${row.namespace}/${row.title}`;
  return h(
    "dialog.help",
    props,
    h("h2.prose", { id: "confirm-title" }, remedy ? `${remedy.text}?` : `${verb.split(" ")[0]} ${job}?`),
    h("p.muted", effect),
    remedy && h("pre.prose", remedy.edits.map(inWords).join("\n")),
    refusal && notice("bad", "Not done", refusal),
    h(
      "footer",
      h("button", { autofocus: true, onclick: close }, "Go back"),
      h(
        "button",
        { class: action === "cancel" ? "danger" : "primary", "aria-busy": busy && "true", onclick: act },
        verb,
      ),
    ),
  );
}

function inWords({ target, patch }) {
  const field = (path) => path.slice(1).replaceAll("/", ".").replaceAll("~1", "/").replaceAll("~0", "~");
  const step = ({ op, path, value }) =>
    op === "remove" ? `remove ${field(path)}` : `${field(path)}: ${JSON.stringify(value)}`;
  return [`${target.kind} ${target.name}`, ...patch.map(step)].join("\n  ");
}

export function close() {
  document.getElementById("confirm").close();
}

async function act() {
  const asked = asking;
  if (asked.busy) return;
  Object.assign(asked, { busy: true, refusal: null });
  redraw();
  const { action, row, remedy } = asked;
  const page = row.page ?? "workloads";
  const isOnItsPage = route().pattern === `${page}/*/*`;
  const { data, error } = await call(`api/${page}/${row.key}/actions`, { action, uid: row.uid, remedy });
  Object.assign(asked, { busy: Boolean(data), refusal: error?.message });
  if (data) {
    close();
    if (isOnItsPage && data.key) location.hash = href(data.page, data.key);
    else if (isOnItsPage && action === "cancel") location.hash = page === "workloads" ? "#/workloads" : "#/mine";
    outcome = { path: route().path, message: data.message };
    refetch();
  }
  redraw();
}
