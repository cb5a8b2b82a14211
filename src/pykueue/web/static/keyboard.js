import { h } from "./dom.js";
import { refine, route } from "./router.js";
import { switchTheme } from "./theme.js";

const SHORTCUTS = [
  { keys: ["/"], does: "Search the workloads", act: search },
  { keys: [..."12345678"], does: "Go to a section", act: (key) => all("nav.sections a")[key - 1]?.click() },
  { keys: ["j", "k"], does: "Next or previous row. Enter opens it", act: (key) => step(key === "j" ? 1 : -1) },
  { keys: ["y"], does: "Show or hide the YAML", act: () => all(".show-yaml")[0]?.click() },
  { keys: ["t"], does: "Switch between light and dark", act: switchTheme },
  { keys: ["?"], does: "Show these keys", act: () => document.getElementById("help").togglePopover() },
];

export function help() {
  const rows = SHORTCUTS.map(({ keys, does }) => [
    h(
      "dt",
      keys.map((key) => h("kbd", key)),
    ),
    h("dd", does),
  ]);
  return h("aside.help", { id: "help", popover: true }, h("h2", "Keyboard"), h("dl", rows));
}

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || all("dialog[open]").length) return;
  if (event.target.matches("input, select")) return onKeyInField(event);
  if (event.key === "Escape" && route().params.yaml) return refine({ yaml: "" });
  const shortcut = SHORTCUTS.find(({ keys }) => keys.includes(event.key));
  if (!shortcut) return;
  event.preventDefault();
  shortcut.act(event.key);
}

function onKeyInField(event) {
  if (event.key === "Escape") event.target.blur();
  if (event.target.matches("[type=search]") && ["Enter", "ArrowDown"].includes(event.key)) {
    event.preventDefault();
    step(1);
  }
}

function search() {
  if (route().path !== "workloads") {
    // Drawn at once, so that the next key lands in the field.
    history.pushState(null, "", "#/workloads");
    dispatchEvent(new Event("hashchange"));
  }
  all("input[type=search]")[0]?.select();
}

function step(by) {
  const rows = all("main a.row-link");
  const next = rows.indexOf(document.activeElement) + by;
  rows[Math.max(0, Math.min(next, rows.length - 1))]?.focus();
}

function all(selector) {
  return [...document.querySelectorAll(selector)];
}
