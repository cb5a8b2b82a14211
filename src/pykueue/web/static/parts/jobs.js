// Jobs, arrays and pipelines as lines of a list. A line opens to show its actions, its explanation and its log.

import { h } from "../dom.js";
import { number, plural, secondsSince, span, words } from "../format.js";
import { live } from "../live.js";
import { refine, route } from "../router.js";
import { actionButtons } from "./actions.js";
import { age, ready, rowLink, state } from "./basics.js";
import { EXPLAIN_SECONDS, explanation } from "./explanation.js";
import { lastLines, logView } from "./logs.js";
import { MOODS, needs } from "./workloads.js";

export const JOB_MOODS = { ...MOODS, Stopping: "warn", Stopped: "calm", Succeeded: "busy", Gone: "calm" };
const CAUSES = { OutOfMemory: "Out of memory", TimeLimit: "Time limit reached", Preempted: "Preempted" };
const ENDING_SECONDS = 30;
const OLD_ESTIMATE = 90;

export const jobBadge = (job) => state(JOB_MOODS[job.state], job.state);

/** `withState` is for a list whose jobs do not all stand alike. */
export function jobList(jobs, { withState = false } = {}) {
  return h(
    "ul.jobs",
    jobs.map((job) => line(job, withState)),
  );
}

function line(job, withState) {
  const subject = job.current ?? job;
  const ending = endingOf(subject);
  const isOpen = route().params.open === job.key;
  const toggle = {
    onclick: () => refine({ open: isOpen ? "" : job.key }),
    "aria-expanded": String(isOpen),
    "aria-label": `Actions and details of ${job.title}`,
  };
  const about = [
    job.kind && `${job.kind} in ${job.namespace}`,
    job.total && plural(job.total, "step"),
    job.requests && needs(job.requests, 2),
    job.after?.length > 0 && `after ${job.after.join(", ")}`,
  ];
  return h(
    "li",
    { key: job.key, class: JOB_MOODS[job.state] },
    h(
      "div.what",
      h(
        "div.name",
        job.page ? rowLink(job.page, job.key, job.title) : h("span", job.title),
        withState && jobBadge(job),
      ),
      h("p.muted.prose", about.filter(Boolean).join(" · ")),
    ),
    h("div.how", job.steps && steps(job), standing(subject, ending?.data, job.current && `${subject.title}: `)),
    subject.page && h("button.quiet.more", toggle, h("span")),
    isOpen ? panel(subject, job.current) : ending?.data && lastLines(ending.data, subject.state === "Failed"),
  );
}

/** What has failed, or has run and was stopped, is asked for its exit code and its last lines. */
function endingOf(job) {
  const hasStopped =
    job.state === "Failed" || ((job.evictions > 0 || job.used > 0) && ["Waiting", "Stopped"].includes(job.state));
  // The controller keeps the lines once the pods have ended, so at first they are asked for more often.
  const version = Math.min(Math.floor(secondsSince(job.since) / 3), 15) || 0;
  return hasStopped && job.telling && live(`workloads/${job.telling}/ending`, { version }, ENDING_SECONDS);
}

/** Two lines: how a job stands, and why. */
export function standing(job, ending, prefix = "") {
  const say = (headline, remark, picture) => [
    h("p.headline.prose", prefix && h("span.muted", prefix), headline),
    picture,
    remark && h("p.muted.prose.remark", remark),
  ];
  const join = (...parts) => parts.filter(Boolean).flatMap((part, index) => [index > 0 && " · ", part]);
  const cause = CAUSES[ending?.cause || job.cause];
  const picture = job.points && pointsBar(job.points);
  const ran = job.used != null && `ran for ${span(job.used)}`;
  switch (job.state) {
    case "Gone":
      return say(h("span.muted", "It is no longer in the cluster"));
    case "Running":
      if (job.points) return say(job.progress, null, picture);
      return say(
        join(
          job.used != null && `For ${span(job.used)}`,
          job.left != null ? `${span(job.left)} left` : "no time limit",
        ),
        job.workerLost ? `Worker ${job.worker} is not connected` : job.worker && `On ${job.worker}`,
        job.left != null && meter([["used", job.used]], job.used + job.left),
      );
    case "Waiting":
      return say(
        join(words(job.reason) || "Waiting", cause?.toLowerCase(), start(job.start)),
        join(job.message, job.progress, job.since && ["waiting for ", age(job.since)]),
        picture,
      );
    case "Failed":
      return say(
        join(job.progress || cause || "Failed", ending?.exitCode != null && `exit code ${ending.exitCode}`),
        join(job.progress && cause, ending?.message ?? job.message, ran, age(job.finished, " ago")),
        picture,
      );
    case "Succeeded":
      return say(join(job.progress || "Succeeded", ran, age(job.finished, " ago")));
    default:
      return say(join(job.state === "Stopping" ? "Stopping" : "Held", cause, job.progress), job.message, picture);
  }
}

function start(expected) {
  if (!expected) return null;
  const { at, basis, asOf } = expected;
  const wait = -secondsSince(at);
  const when = !at ? "start unknown" : wait < 1 ? "starts any moment" : `starts in about ${span(wait)}`;
  const title = [at && new Date(at).toLocaleString(), ...basis].filter(Boolean).join(". ");
  return h(
    at ? "b" : "span.muted",
    { title },
    when,
    secondsSince(asOf) > OLD_ESTIMATE && [", as of ", age(asOf, " ago")],
  );
}

/** A thin bar. Each part is a class and an amount. */
export function meter(parts, whole) {
  const part = ([name, amount]) => h("i", { class: name, style: `width: ${(100 * amount) / (whole || 1)}%` });
  return h("div.bar.meter", { "aria-hidden": "true" }, parts.map(part));
}

function pointsBar(points) {
  const parts = ["Succeeded", "Failed", "Running"].map((each) => [JOB_MOODS[each], points[each]]);
  return meter(parts, points.total);
}

function steps({ steps: first, total }) {
  const step = (each) =>
    h("li", { title: each.state }, state(JOB_MOODS[each.state], each.title), h("span.unseen", each.state));
  return h("ol.steps", first.map(step), total > first.length && h("li.muted", `${number(total - first.length)} more`));
}

export function jobActions(job) {
  return actionButtons(job, live(`${job.page}/${job.key}/actions`, { version: job.state }, EXPLAIN_SECONDS).data);
}

function panel(job, isStep) {
  const waits = job.page === "workloads" && (job.state === "Waiting" || !job.telling);
  const told = waits && live(`workloads/${job.key}/explanation`, { version: job.reason }, EXPLAIN_SECONDS);
  return h(
    "div.panel",
    h("div.tools", isStep && h("span.muted", "Step ", rowLink(job.page, job.key, job.title)), jobActions(job)),
    waits
      ? h(
          "div.why",
          ready(told, (data) => explanation(data, job)),
        )
      : job.telling && logView(job.telling),
  );
}
