// My jobs, and the pages of one array and one pipeline.

import { h } from "../dom.js";
import { hours, number } from "../format.js";
import { live } from "../live.js";
import { card, day, empty, link, pager, ready, segments } from "../parts/basics.js";
import { columns, detail } from "../parts/detail.js";
import { jobActions, jobBadge, jobList, meter, standing } from "../parts/jobs.js";
import { query } from "../router.js";

const ALLOWANCE_SECONDS = 10;
const TITLES = { Running: "Running", Waiting: "Waiting", Failed: "Failed", Stopped: "Held", Succeeded: "Succeeded" };
const LIMITS = { maxRunning: "Running jobs", maxWaiting: "Waiting jobs" };

export const hasJobs = ({ sections }) => Object.values(sections).some(({ total }) => total > 0);

export function mine({ params: { show, offset } }, { user }) {
  const everything = h("a", { href: "#/mine" }, "All my jobs");
  return [
    h("header.heading", h("div", h("p.trail.prose", user), h("h1", "My jobs")), show && everything),
    ready(live("mine", { show, offset }), (data) => {
      const lists = hasJobs(data)
        ? Object.keys(TITLES).map((name) => section(name, data.sections[name], show))
        : none();
      const limits = data.queues.map(allowance);
      return limits.length ? columns(lists, limits) : lists;
    }),
  ];
}

function section(name, page, show) {
  if (!page.rows || !(page.total || show)) return null;
  const more = h("a", { href: `#/mine${query({ show: name })}` }, `All ${number(page.total)}`);
  return card(
    TITLES[name],
    [page.total ? jobList(page.rows) : empty("None"), show && pager(page)],
    page.total > page.rows.length && !show ? more : h("span.muted", number(page.total)),
  );
}

function none() {
  const elsewhere = [h("a", { href: "#/overview" }, "The overview"), " has all the jobs and queues that you may see."];
  return h("section.card", empty("You have no jobs", h("code", "pykueue submit --help"), elsewhere));
}

function allowance(queue) {
  const draw = ({ limits = [], budgets = [] }) =>
    limits.length + budgets.length
      ? h("ul.allowance", limits.map(limit), budgets.map(budget))
      : h("p.muted.log-note", "You have no limit or budget of your own here.");
  const body = ready(live(`localqueues/${queue}/allowance`, {}, ALLOWANCE_SECONDS), draw);
  return card(`Left in ${queue}`, body, link("localqueues", queue, "Queue"));
}

function limit({ queue, limit: name, used, most, resource, share }) {
  return h(
    "li",
    { class: share >= 1 ? "warn" : "busy" },
    h("div", h("span.prose", LIMITS[name] ?? resource), h("span.number", h("b", used), ` of ${most} used`)),
    meter([["used", Math.min(share, 1)]], 1),
    h("p.muted.prose", `For each user of ${queue}`),
  );
}

function budget({ name, scope, resource, hours: whole, spent, promised, available, renewsAt }) {
  const parts = [
    ["used", Number(spent)],
    ["promised", Number(promised)],
  ];
  return h(
    "li",
    { class: Number(available) > 0 ? "busy" : "bad" },
    h("div", h("span.prose", `Budget ${name}`), h("span.number", h("b", hours(available)), " h left")),
    meter(parts, Number(whole)),
    h(
      "p.muted.prose",
      `Of ${hours(whole)} h of ${resource} for ${scope}. `,
      Number(promised) > 0 && `${hours(promised)} h are promised to running jobs. `,
      renewsAt ? ["Renews on ", day(renewsAt), "."] : "Never renews.",
    ),
  );
}

const trail = () => [h("a", { href: "#/mine" }, "My jobs")];

export function array(here) {
  const { show, offset } = here.params;
  return ready(live(here.path, { show, offset }), ({ job, parts }) => {
    const heading = { kind: "Array", name: job.title, badge: jobBadge(job), trail: trail(), tools: jobActions(job) };
    const points = parts.total
      ? [jobList(parts.rows, { withState: true }), pager(parts)]
      : empty("No such point exists");
    return detail(here, heading, () => [
      h("section.card.summary", { "aria-label": "Progress" }, standing(job)),
      card("Points", points, segments("show", "State", { "": "All", ...TITLES })),
    ]);
  });
}

export function pipeline(here) {
  return ready(live(here.path, { offset: here.params.offset }), ({ job, parts }) =>
    detail(here, { kind: "Pipeline", name: job.title, badge: jobBadge(job), trail: trail(), stored: false }, () =>
      card("Steps", [jobList(parts.rows, { withState: true }), pager(parts)]),
    ),
  );
}
