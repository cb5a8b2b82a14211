// Reservations, running jobs and expected starts, on one axis of time.

import { h } from "../dom.js";
import { number, secondsSince, span } from "../format.js";
import { live } from "../live.js";
import { age, download, pager, ready, rowLink, segments, select } from "../parts/basics.js";
import { needs } from "../parts/workloads.js";

const HOUR = 3600e3;
const SPANS = { "8h": "8 hours", "": "2 days", "14d": "2 weeks" };
const SCALES = { "8h": [8, 1], "2d": [48, 6], "14d": [336, 48] }; // the hours of the window, and between two ticks
const PAST = 0.25; // of the window, as on the server

const moment = (time) =>
  new Date(time).toLocaleString("en", { weekday: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

export function timeline({ params: { span: chosen, clusterQueue, offset } }) {
  const answer = live("timeline", { span: chosen, clusterQueue, offset }, 2);
  const names = new Set([...(answer.data?.clusterQueues ?? []), clusterQueue].filter(Boolean));
  const queues = [["", "All ClusterQueues"], ...[...names].map((name) => [name, name])];
  const tools = h(
    "div.filters",
    select("clusterQueue", "ClusterQueue", queues),
    segments("span", "Time", SPANS),
    answer.data && download("timeline", { span: chosen, clusterQueue }),
  );
  return [
    h("header.heading", h("h1", "Timeline"), tools),
    h(
      "section.card",
      ready(answer, (data) => picture(data, new Axis(...(SCALES[chosen] ?? SCALES["2d"])))),
    ),
  ];
}

class Axis {
  constructor(hours, tick) {
    Object.assign(this, { length: hours * HOUR, from: Date.now() - PAST * hours * HOUR, tick });
  }

  place(time) {
    return Math.max(0, Math.min((100 * (new Date(time) - this.from)) / this.length, 100));
  }

  /** Whole hours of the viewer's own clock. */
  ticks() {
    const [time, found] = [new Date(this.from), []];
    for (time.setHours(0, 0, 0, 0); time < this.from + this.length; time.setHours(time.getHours() + this.tick)) {
      const parts = time.getHours() ? { timeStyle: "short", hourCycle: "h23" } : { month: "short", day: "numeric" };
      if (time > this.from) found.push({ left: this.place(time), text: time.toLocaleString("en", parts) });
    }
    return found;
  }

  bar(kind, { start, end }) {
    const [left, right] = [this.place(start), end ? this.place(end) : 100];
    const title = `${moment(start)} to ${end ? moment(end) : "no time limit"}`;
    return (
      left < 100 &&
      h("i", { class: `${kind} ${end ? "" : "endless"}`, title, style: `left: ${left}%; right: ${100 - right}%` })
    );
  }
}

function picture({ reservations, running, expected, waiting }, axis) {
  const ticks = axis.ticks();
  const lane = (key, name, remark, bars, when) =>
    h(
      "li",
      { key },
      h("div", name, h("p.muted.clipped", { title: remark }, remark)),
      h("div.track", bars),
      h("p.muted.when", when),
    );
  const job = (kind, when) => (row) => {
    const remark = [row.namespace, row.user, needs(row.requests, 1)].filter(Boolean).join(" · ");
    return lane(row.key, rowLink("workloads", row.key, row.title), remark, axis.bar(kind, row), when(row));
  };
  const reservation = ({ key, from, resources, owners, problem, times }) => {
    const amounts = Object.entries(resources).map(([name, amount]) => `${amount} ${name}`);
    const remark = `${owners.join(", ") || "Maintenance"} · ${amounts.join(", ") || "all"} of ${from}`;
    const next = times.find(({ end }) => secondsSince(end) < 0);
    const when = !next
      ? "ended"
      : secondsSince(next.start) < 0
        ? `from ${moment(next.start)}`
        : `until ${moment(next.end)}`;
    const name = [h("strong.prose", key), problem && h("p.blocking.prose", problem)];
    const bars = times.map((each) => axis.bar(owners.length ? "reserved" : "maintenance", each));
    return lane(key, name, remark, bars, when);
  };
  const within = (time) => span(-secondsSince(time));
  const ends = ({ end }) => (end ? `ends within ${within(end)}` : "no time limit");
  const starts = ({ start }) => `in about ${within(start)}`;
  const group = (title, count, lanes, nothing) =>
    h(
      "section",
      { "aria-label": title },
      h("h2", title, " ", h("span.muted", count)),
      lanes.length ? h("ul", lanes) : h("p.muted.log-note", nothing),
    );
  const oldest = expected.map(({ asOf }) => asOf).sort()[0];
  const marks = (draw) => [
    ticks.map(({ left, text }) =>
      h("span", { style: `left: ${left}%` }, Math.abs(left - 100 * PAST) > 11 && draw(text)),
    ),
    h("span.now", { style: `left: ${100 * PAST}%` }, draw("now")),
  ];
  return [
    h(
      "div.lanes",
      h(
        "div.axis",
        { "aria-hidden": "true" },
        marks((text) => h("span", text)),
      ),
      reservations?.length > 0 && group("Reservations", number(reservations.length), reservations.map(reservation)),
      group("Running", number(running.total), running.rows.map(job("runs", ends)), "Nothing runs."),
      pager(running),
      group(
        "Expected starts",
        `${number(expected.length)} of ${number(waiting)} waiting`,
        expected.map(job("expected", starts)),
        waiting ? "No start is foreseen yet. A job's own page says why." : "Nothing waits.",
      ),
    ),
    h(
      "footer.muted.prose",
      "A job's bar ends at its time limit, so jobs may end, and start, sooner. ",
      oldest && ["Starts are estimated for the first 20 by priority, as of ", age(oldest), " ago. "],
      !reservations && "You may not list Reservations.",
    ),
  ];
}
