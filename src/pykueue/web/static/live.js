// A view asks for data with `live` while it is drawn, and is drawn again when the answer changes.
// Whatever the last drawing did not ask for is no longer fetched.

import { query, route } from "./router.js";

export const SLOWLY = 5; // seconds, for what the dashboard's server must ask the API server for
const WHILE_LOADING = 0.25;
const IN_BACKGROUND = 15;
const STOPPED = { reason: "Stopped", message: "The dashboard does not answer." };

const feeds = new Map();
export const changes = new EventTarget();

/** Gives `{data}`, `{error}`, or `{}` before the first answer. New `params` keep the old data until theirs comes. */
export function live(path, params = {}, seconds = 1) {
  if (!feeds.has(path)) feeds.set(path, new Feed(seconds));
  const feed = feeds.get(path);
  feed.want(`api/${path}${query(params)}`);
  return feed.answer;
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

document.addEventListener("visibilitychange", () => {
  if (!document.hidden) feeds.forEach((feed) => feed.fetch());
});

class Feed {
  answer = {};

  constructor(seconds) {
    this.seconds = seconds;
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
  }

  async fetch() {
    this.stop();
    const { signal } = (this.request = new AbortController());
    const answer = await fetch(this.url, { signal })
      .then(async (response) => ({ [response.ok ? "data" : "error"]: await response.json() }))
      .catch(() => ({ data: this.answer.data, error: STOPPED }));
    if (signal.aborted) return;
    const seconds = answer.error?.reason === "Loading" ? WHILE_LOADING : this.seconds;
    this.timer = setTimeout(() => this.fetch(), 1000 * (document.hidden ? IN_BACKGROUND : seconds));
    if (JSON.stringify(answer) === JSON.stringify(this.answer)) return;
    this.answer = answer;
    changes.dispatchEvent(new Event("change"));
  }
}
