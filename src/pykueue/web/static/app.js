import { h, patch } from "./dom.js";
import { number, span } from "./format.js";
import { help, onKey } from "./keyboard.js";
import { changes, dropUnwanted, live } from "./live.js";
import { flavor, flavors } from "./pages/flavors.js";
import { array, hasJobs, mine, pipeline } from "./pages/mine.js";
import { overview } from "./pages/overview.js";
import { clusterQueue, cohort, localQueue } from "./pages/queue.js";
import { queues } from "./pages/queues.js";
import { signIn, signOut } from "./pages/sign-in.js";
import { timeline } from "./pages/timeline.js";
import { usage } from "./pages/usage.js";
import { workers } from "./pages/workers.js";
import { workload } from "./pages/workload.js";
import { workloads } from "./pages/workloads.js";
import { close, confirmation, lastOutcome } from "./parts/actions.js";
import { age, empty, icon, notice, ready } from "./parts/basics.js";
import { dropUnwantedLog } from "./parts/logs.js";
import { query, route } from "./router.js";
import { arrive, restore } from "./scrolling.js";
import { switchTheme } from "./theme.js";

// The first page of each section is the one that its tab leads to.
const SECTIONS = {
  "My jobs": { mine, "jobarrays/*/*": array, "pipelines/*/*": pipeline },
  Overview: { overview, "": overview },
  Workloads: { workloads, "workloads/*/*": workload },
  Queues: { queues, "cohorts/*": cohort, "clusterqueues/*": clusterQueue, "localqueues/*/*": localQueue },
  Flavors: { resourceflavors: flavors, "resourceflavors/*": flavor },
  Workers: { workers },
  Timeline: { timeline },
  Usage: { usage },
};

function draw() {
  const status = live("status");
  const here = land(status.data);
  const section = Object.keys(SECTIONS).find((title) => Object.hasOwn(SECTIONS[title], here.pattern));
  const view = here.isUndecided ? () => ready({}) : section ? SECTIONS[section][here.pattern] : nowhere;
  const isStranger = status.error?.reason === "Unauthorized";
  const body = () => (status.data ? view(here, status.data) : status.error?.reason === "Loading" && ready(status));
  patch(document.getElementById("app"), [
    header(section, status, isStranger),
    h("main", { key: here.path, tabindex: -1 }, isStranger ? signIn() : [trouble(status), lastOutcome(), body()]),
    help(),
    !isStranger && confirmation(),
  ]);
  dropUnwanted();
  dropUnwantedLog();
  restore();
  const waiting = status.data?.counts?.Waiting;
  document.title = [waiting && `${number(waiting)} waiting`, here.key || section, "pykueue"]
    .filter(Boolean)
    .join(" · ");
}

/** The address without a page leads to My jobs, or to the overview for somebody who has none. */
function land(status) {
  const { path, params } = route();
  if (path || !status?.user || !status.counts) return route(); // until then, the overview shows what has been read
  const { data, error } = live("mine");
  if (!data && !error) return { ...route(), isUndecided: true };
  history.replaceState(history.state, "", `#/${data && hasJobs(data) ? "mine" : "overview"}${query(params)}`);
  return route();
}

function header(current, { data, error }, isStranger) {
  const home = (pages) => Object.keys(pages)[0];
  const tab = ([title, pages]) =>
    data &&
    !data.hidden.includes(home(pages)) &&
    h("a", { href: `#/${home(pages)}`, "aria-current": title === current && "page" }, title);
  const isStale = (error && error.reason !== "Loading") || data?.stale;
  const [mood, word] = isStale ? ["bad", data ? "Stale" : "Offline"] : data ? ["good", "Live"] : ["calm", "Connecting"];
  return h(
    "header.top",
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "pykueue"),
    h("nav.sections", { "aria-label": "Sections" }, Object.entries(SECTIONS).map(tab)),
    data?.namespace && h("span.chip.scope", `namespace ${data.namespace}`),
    !isStranger &&
      h(
        "span.connection",
        h("span.state", { class: mood, role: "status" }, word),
        !data?.signedIn && h("span.server", data?.server),
      ),
    data?.signedIn && [
      h("span.viewer.clipped", { title: data.user }, data.user),
      h("button.quiet.sign-out", { onclick: signOut }, "Sign out"),
    ],
    h("button.quiet", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, icon("theme")),
    h("button.quiet.keys", { popovertarget: "help", "aria-label": "Keyboard shortcuts" }, icon("keyboard")),
  );
}

function trouble({ data, error, asOf }) {
  const stood = (when) => ["This is how things stood ", when, " ago, or earlier. "];
  if (error && error.reason !== "Loading") {
    const isOwn = error.reason === "Stopped" && !data?.signedIn && location.pathname !== "/";
    const advice = ["If it has ended, run ", h("code", "pykueue dashboard"), " again, and open its new address."];
    return notice("bad", error.message.replace(/\.$/, ""), data && stood(age(asOf)), isOwn && advice);
  }
  return (
    data?.stale && notice("bad", data.stale.cause, stood(span(data.stale.seconds)), "The page recovers by itself.")
  );
}

function nowhere() {
  return empty("There is no such page", h("a", { href: "#/overview" }, "Go to the overview"));
}

addEventListener("hashchange", () => {
  const before = document.querySelector("main");
  if (document.querySelector("dialog[open]")) close();
  arrive();
  draw();
  const main = document.querySelector("main");
  if (main !== before) main.focus({ preventScroll: true });
});
addEventListener("refine", draw);
addEventListener("keydown", onKey);
changes.addEventListener("change", draw);
setInterval(() => document.hidden || draw(), 1000); // for the ages
draw();
