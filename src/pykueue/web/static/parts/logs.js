// A job's output. One log streams at a time, while a view draws it and the tab is visible.

import { h } from "../dom.js";
import { redraw } from "../live.js";
import { query } from "../router.js";

const MOST_LINES = 2000;
const DRAW_EVERY = 150; // milliseconds
const AGAIN_AFTER = 2000;
const PASSING = ["Failed", "Loading"];

let stream;

export function lastLines({ lines, gap }, isExpected) {
  if (lines.length) return h("pre.log.last", { "aria-label": "Last lines" }, draw(lines));
  return isExpected && h("p.muted.prose.last", gap || "It left no log.");
}

/** The log of the Workload with that key, or of one of its pods. */
export function logView(key, pod) {
  const url = `api/workloads/${key}/logs${query({ pod })}`;
  if (stream?.url !== url) {
    stream?.stop();
    stream = new Stream(url);
  }
  stream.wanted = true;
  const { lines, notes, refusal, phase } = stream;
  if (refusal) return h("p.muted.prose.log-note", { role: "status" }, refusal);
  const remark = { connecting: "Connecting…", live: "Following the log", ended: "The job no longer runs" }[phase];
  // Reversed in CSS, a box stays scrolled to its end until its reader scrolls up.
  const box = h(
    "div.log",
    { tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Log" },
    h("pre", draw(lines)),
  );
  return [
    lines.length > 0 && box,
    notes.map((note) => h("p.muted.prose.log-note", note)),
    h("p.muted.log-note", remark, !lines.length && phase !== "connecting" && ". There are no lines."),
  ];
}

/** Each run of lines is one text, under the name of its source if there are several. */
function draw(lines) {
  const runs = [];
  for (const { pod, container, text, kept } of lines) {
    const source = `${pod}/${container}${kept ? ", before it was evicted" : ""}`;
    if (runs.at(-1)?.source !== source) runs.push({ source, kept, text: "" });
    runs.at(-1).text += `${text.replace(/\x1b\[[0-9;]*[A-Za-z]/g, "").replace(/^.*\r(?=.)/s, "")}\n`;
  }
  return runs.map(({ source, kept, text }) => [(kept || runs.length > 1) && h("span.source", `${source}\n`), text]);
}

export function dropUnwantedLog() {
  if (stream && (!stream.wanted || document.hidden)) {
    stream.stop();
    stream = null;
  }
  if (stream) stream.wanted = false;
}

document.addEventListener("visibilitychange", redraw);

class Stream {
  lines = [];
  notes = [];
  phase = "connecting";
  request = new AbortController();

  constructor(url) {
    this.url = url;
    this.run();
  }

  stop() {
    this.request.abort();
  }

  async run() {
    while (!this.request.signal.aborted) {
      await this.read().catch(() => {});
      if (this.phase !== "ended") this.phase = "connecting";
      this.changed();
      if (this.phase === "ended" || this.refusal) return;
      await new Promise((wake) => setTimeout(wake, AGAIN_AFTER));
    }
  }

  /** Each attempt starts with the end of the log, and so replaces what is shown. */
  async read() {
    const response = await fetch(this.url, { signal: this.request.signal });
    if (!response.ok) {
      const { reason, message } = await response.json();
      return Object.assign(this, PASSING.includes(reason) ? { notes: [message] } : { refusal: message });
    }
    Object.assign(this, { lines: [], notes: [], phase: "live" });
    this.changed();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
      const texts = (rest + chunk.value).split("\n");
      rest = texts.pop();
      for (const item of texts.map((text) => JSON.parse(text))) {
        if ("text" in item) this.lines.push(item);
        if (item.note) this.notes = [...this.notes.slice(-2), item.note];
        if (item.ended) this.phase = "ended";
      }
      this.lines.splice(0, this.lines.length - MOST_LINES);
      this.changed();
    }
  }

  changed() {
    this.timer ??= setTimeout(() => {
      this.timer = null;
      redraw();
    }, DRAW_EVERY);
  }
}
