// A view asks for data with `live` while it is drawn, and is drawn again when the answer changes.
// Whatever the last drawing did not ask for is no longer fetched.

import { query, route } from "./router.js";

export const SLOWLY = 5; // seconds, for what the dashboard's server must ask the API server for
const WHILE_LOADING = 0.25;
const IN_BACKGROUND = 15;
const PATIENCE = 25;
const STATUS_PATIENCE = 5; // a frozen server keeps its connections open
const STOPPED = { reason: "Stopped", message: "The dashboard does not answer." };
const PASSING = ["Stopped", "Failed", "Loading"];

const feeds = new Map();
export const changes = new EventTarget();
export const redraw = () => changes.dispatchEvent(new Event("change"));

/**
 * Gives `{data}`, `{error}`, or `{}` before the first answer. New `params` keep the old data until theirs comes.
 * An error that may pass comes with the last data, and the time `asOf` which that was current.
 */
export function live(path, params = {}, seconds = 1) {
  if (!feeds.has(path)) feeds.set(path, new Feed(seconds, path === "status" ? STATUS_PATIENCE : PATIENCE));
  const feed = feeds.get(path);
  feed.want(`api/${path}${query(params)}`);
  return feed.answer;
}

/** What the bar above every page knows: the viewer, the pages that are hidden from them, and so on. */
export const status = () => live("status").data;

/** Gives `{data}` or `{error}`. With a `body`, it is a write. */
export function call(url, body, signal) {
  const write = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return fetch(url, { ...write, signal })
    .then(async (response) => ({ [response.ok ? "data" : "error"]: await response.json() }))
    .catch(() => ({ error: STOPPED }));
}

export function refetch() {
  feeds.forEach((feed) => feed.fetch());
}

export function dropUnwanted() {
  for (const [path, feed] of feeds) {
    if (!feed.wanted) {
      feed.stop();
      feeds.delete(path);
    }
    feed.wanted = false;
  }
}

document.addEventListener("visibilitychange", () => document.hidden || refetch());

class Feed {
  answer = {};

  constructor(seconds, patience) {
    Object.assign(this, { seconds, patience });
  }

  want(url) {
    const wasElsewhere = this.page !== route().path;
    Object.assign(this, { wanted: true, page: route().path });
    if (url === this.url) return;
    if (wasElsewhere) this.answer = {};
    this.url = url;
    this.fetch();
  }

  stop() {
    clearTimeout(this.timer);
    this.request?.abort();
    this.request = null;
  }

  async fetch() {
    this.stop();
    const request = (this.request = new AbortController());
    this.timer = setTimeout(() => request.abort(), 1000 * this.patience);
    const answer = await call(this.url, null, request.signal);
    if (request !== this.request) return;
    if (!answer.error) this.asOf = new Date().toISOString();
    else if (PASSING.includes(answer.error.reason)) Object.assign(answer, { data: this.answer.data, asOf: this.asOf });
    const retry = { Loading: WHILE_LOADING, Failed: Math.min(this.seconds, SLOWLY) }[answer.error?.reason];
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.fetch(), 1000 * (document.hidden ? IN_BACKGROUND : (retry ?? this.seconds)));
    if (JSON.stringify(answer) === JSON.stringify(this.answer)) return;
    this.answer = answer;
    redraw();
  }
}
