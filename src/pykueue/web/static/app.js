import { h, patch } from "./dom.js";
import { number } from "./format.js";
import { help, onKey } from "./keyboard.js";
import { changes, dropUnwanted, live } from "./live.js";
import { flavor, flavors } from "./pages/flavors.js";
import { overview } from "./pages/overview.js";
import { clusterQueue, cohort, localQueue } from "./pages/queue.js";
import { queues } from "./pages/queues.js";
import { workers } from "./pages/workers.js";
import { workload } from "./pages/workload.js";
import { workloads } from "./pages/workloads.js";
import { empty, icon, notice } from "./parts/basics.js";
import { route } from "./router.js";
import { switchTheme } from "./theme.js";

// The first page of each section is the one that its tab leads to.
const SECTIONS = {
  Overview: { "": overview },
  Workloads: { workloads, "workloads/*/*": workload },
  Queues: { queues, "cohorts/*": cohort, "clusterqueues/*": clusterQueue, "localqueues/*/*": localQueue },
  Flavors: { resourceflavors: flavors, "resourceflavors/*": flavor },
  Workers: { workers },
};

function draw() {
  const here = route();
  const status = live("status");
  const section = Object.keys(SECTIONS).find((title) => Object.hasOwn(SECTIONS[title], here.pattern));
  const view = section ? SECTIONS[section][here.pattern] : nowhere;
  patch(document.getElementById("app"), [
    header(section, status),
    h("main", { key: here.path, tabindex: -1 }, trouble(status), status.data && view(here, status.data)),
    help(),
  ]);
  dropUnwanted();
  const waiting = status.data?.counts?.Waiting;
  document.title = [waiting && `${number(waiting)} waiting`, here.key || section, "pykueue"]
    .filter(Boolean)
    .join(" · ");
}

function header(current, { data, error }) {
  const tab = ([title, pages]) =>
    h("a", { href: `#/${Object.keys(pages)[0]}`, "aria-current": title === current && "page" }, title);
  const [mood, word] = error || data?.lost ? ["bad", "Offline"] : data ? ["good", "Live"] : ["calm", "Connecting"];
  return h(
    "header.top",
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "pykueue"),
    h("nav.sections", { "aria-label": "Sections" }, Object.entries(SECTIONS).map(tab)),
    data?.namespace && h("span.chip.scope", `namespace ${data.namespace}`),
    h("span.connection", h("span.state", { class: mood, role: "status" }, word), h("span.server", data?.server)),
    h("button.quiet", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, icon("theme")),
    h("button.quiet", { popovertarget: "help", "aria-label": "Keyboard shortcuts" }, icon("keyboard")),
  );
}

function trouble({ data, error }) {
  if (error) {
    const advice = ["Run ", h("code", "pykueue dashboard"), " again, and open the new address that it prints."];
    return notice("bad", "The dashboard has stopped", advice);
  }
  return (
    data?.lost &&
    notice("bad", "Out of touch with the cluster, and trying again. This is how things last stood", data.lost)
  );
}

function nowhere() {
  return empty("There is no such page", h("a", { href: "#/" }, "Go to the overview"));
}

addEventListener("hashchange", () => {
  const before = document.querySelector("main");
  draw();
  const main = document.querySelector("main");
  if (main === before) return;
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
addEventListener("refine", draw);
addEventListener("keydown", onKey);
changes.addEventListener("change", draw);
setInterval(() => document.hidden || draw(), 1000); // for the ages
draw();
