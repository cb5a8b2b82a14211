// Usage over time, and Budgets burning down.

import { h } from "../dom.js";
import { hours, number } from "../format.js";
import { SLOWLY, live, redraw } from "../live.js";
import { age, card, day, download, empty, pager, ready, segments, select, state } from "../parts/basics.js";

const GROUPINGS = { "": "Team", clusterqueue: "ClusterQueue", user: "User" };
const SPANS = { "7d": "7 days", "": "30 days", "90d": "90 days", "12mo": "Year" };
const EFFECTS = { Warn: "jobs go on", Hold: "no more jobs start", Evict: "jobs are evicted" };
const MOST_LABELS = 7;

let picked = null; // the index of the day or month whose hours the legend shows

const sum = (values) => values.reduce((total, value) => total + value, 0);

export function usage({ params: { by, span, resource, offset } }) {
  const [used, budgets] = [live("usage", { by, span, resource }, SLOWLY), live("budgets", { offset }, SLOWLY)];
  const resources = used.data?.resources.map((name) => [name, name]) ?? [];
  const tools = h(
    "div.filters",
    resources.length > 0 && select("resource", "Resource", resources, used.data.resource),
    segments("by", "Group by", GROUPINGS),
    segments("span", "Time", SPANS),
    used.data && download("usage", { by, span }),
  );
  return [
    h("header.heading", h("h1", "Usage")),
    card("Usage over time", ready(used, overTime), tools),
    budgets.error?.reason === "Forbidden"
      ? h(
          "p.muted",
          budgets.error.message,
          " Those that your jobs spend are in ",
          h("a", { href: "#/mine" }, "My jobs"),
          ".",
        )
      : card("Budgets", ready(budgets, burnDowns), budgets.data?.total > 0 && download("budgets")),
  ];
}

function overTime(data) {
  const { resource, complete, lost, asOf, problem } = data;
  const unit = resource === "cpu" ? "a core" : /memory|storage|hugepages/.test(resource) ? "a GiB" : "a device";
  const facts = [
    resource && `Hours of ${unit}, by days of UTC. `,
    lost > 0 && `${hours(lost)} h were in runs that ended by eviction. `,
    !complete && "Only the namespaces that you may see are counted. ",
    ["As of ", age(asOf), " ago. ", problem],
  ];
  const picture = data.series.length ? h("div.usage", bars(data), legend(data)) : empty("Nothing has run in this time");
  return [picture, h("footer.muted.prose", facts)];
}

function bars({ periods, series }) {
  const totals = periods.map((_, index) => sum(series.map((each) => each.hours[index])));
  const step = roundStep(Math.max(...totals) / 4);
  const top = step * Math.ceil(Math.max(...totals) / step || 1);
  const pick = (index) => {
    picked = index;
    redraw();
  };
  const onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by) pick(Math.max(0, Math.min((picked ?? periods.length) + by, periods.length - 1)));
    return !by;
  };
  const every = Math.ceil(periods.length / MOST_LABELS);
  const part = (index) => (each, order) =>
    each.hours[index] > 0 && h("i", { class: tint(each, order), style: `height: ${(100 * each.hours[index]) / top}%` });
  const column = (name, index) =>
    h(
      "div.column",
      { key: name, class: index === picked && "picked", onpointerenter: () => pick(index) },
      series.map(part(index)),
      (periods.length - 1 - index) % every === 0 && h("span.tick", periodName(name)),
    );
  const ticks = Array.from({ length: Math.round(top / step) + 1 }, (_, index) => top - index * step);
  const label = "Hours over time. The left and right arrow keys choose what the table beside it shows";
  const leave = (event) => event.pointerType === "touch" || pick(null);
  return h(
    "div.plot",
    h(
      "div.scale",
      { "aria-hidden": "true" },
      ticks.map((value) => h("span", h("span", hours(value)))),
    ),
    h(
      "div.stacks",
      { tabindex: 0, role: "img", "aria-label": label, onkeydown, onpointerleave: leave, onblur: leave },
      periods.map(column),
    ),
  );
}

/** The smallest of 1, 2, 5, 10, 20 and so on, or of their fractions, that is no less. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least || 1));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least);
}

const tint = ({ name }, order) => (name === null ? "tint-rest" : `tint-${order}`);

function periodName(name) {
  const parts = name.length > 7 ? { month: "short", day: "numeric" } : { month: "short", year: "numeric" };
  return new Date(name).toLocaleDateString("en", { ...parts, timeZone: "UTC" });
}

function legend({ periods, series, others }) {
  const isPicked = picked !== null && picked < periods.length;
  const values = series.map((each) => (isPicked ? each.hours[picked] : sum(each.hours)));
  const title = ({ name }) =>
    name === null ? `${number(others)} others` : name.replace(/^system:serviceaccount:/, "") || "Unknown";
  const item = (each, order) =>
    h(
      "li",
      h("i", { class: tint(each, order) }),
      h("span.prose", title(each)),
      h("span.number", `${hours(values[order])} h`),
    );
  const total = h(
    "li.total",
    h("span", isPicked ? periodName(periods[picked]) : "In all"),
    h("b.number", `${hours(sum(values))} h`),
  );
  return h("ul.shares", { "aria-live": isPicked && "polite" }, total, series.map(item));
}

function burnDowns(page) {
  if (!page.total) return empty("No Budgets", "A Budget limits the hours that a queue, a cohort or a user may use.");
  return [h("div.budgets", page.rows.map(budget)), pager(page)];
}

function budget(each) {
  const { key, scope, resource, left, promised, runsOutOn, renewsAt, updatedAt, problem } = each;
  const [mood, verdict] = problem
    ? ["calm", "Not applied"]
    : left === null
      ? ["calm", "Not counted yet"]
      : left <= 0
        ? ["bad", `Spent: ${EFFECTS[each.whenSpent]}`]
        : runsOutOn
          ? ["warn", `Runs out on ${periodName(runsOutOn)}`]
          : ["good", renewsAt ? "Lasts until it renews" : "Hours left"];
  return h(
    "article",
    { key, class: mood, "aria-label": key },
    h("header", h("h3.prose", key), state(mood, verdict)),
    h("p.muted.prose", problem || `${scope} · ${resource}`),
    left !== null && [
      h("p.left", h("b", hours(left)), h("span.muted", ` of ${hours(each.hours)} h left`)),
      burnDown(each),
      h("p.muted", Number(promised) > 0 && `${hours(promised)} h of that are promised to running jobs. `, [
        "Counted ",
        age(updatedAt),
        " ago.",
      ]),
    ],
  );
}

/** What was left over time. A faint line is the even pace, and a dashed one leads to the day when it runs out. */
function burnDown({ curve, hours: whole, left, renewsAt, runsOutAt }) {
  if (!curve) return h("div.bar.meter", h("i.used", { style: `width: ${(100 * left) / (whole || 1)}%` }));
  const points = curve.map(([time, value]) => [Date.parse(time), value]);
  const [from, now] = [points[0][0], points.at(-1)[0]];
  const runsOut = left > 0 && runsOutAt && Math.max(now, Date.parse(runsOutAt));
  const until = Math.max(renewsAt ? Date.parse(renewsAt) : runsOut || now, from + 1);
  const at = ([time, value]) => `${(100 * (time - from)) / (until - from)},${49 - (48 * value) / (whole || 1)}`;
  const line = points.map(at).join(" ");
  return [
    h(
      "svg.burn",
      { viewBox: "0 0 100 50", preserveAspectRatio: "none", "aria-hidden": "true" },
      renewsAt && h("path.even", { d: "M0,1 100,49" }),
      h("path.area", { d: `M0,50 ${line} V50Z` }),
      h("path.line", { d: `M${line}` }),
      runsOut && h("path.line.ahead", { d: `M${at(points.at(-1))} ${at([Math.min(runsOut, until), 0])}` }),
    ),
    h("p.muted.ends", day(from), h("span", renewsAt && "renews ", day(until))),
  ];
}
