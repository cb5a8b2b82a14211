import { h } from "../dom.js";
import { number, secondsSince, span } from "../format.js";
import { status } from "../live.js";
import { href, query, refine, route } from "../router.js";

const ICONS = {
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5Z",
  keyboard: "M5 6h14a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2ZM7 10h.1M12 10h.1M17 10h.1M8 14.5h8",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14Zm5 12 4.5 4.5",
};
const FAILURES = {
  Forbidden: "You may not see this",
  NotInstalled: "This is not installed in the cluster",
  NotFound: "This does not exist, or not any more",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
}

/** Plain text where the page would only refuse the viewer, or is known not to exist. */
export function link(page, key, text = key, exists = true) {
  // A cohort that has no object is seen through its ClusterQueues.
  const hidden = [page, ...(page === "cohorts" ? ["clusterqueues"] : [])].every((each) =>
    status().hidden.includes(each),
  );
  return key && (exists && !hidden ? h("a", { href: href(page, key) }, text) : h("span", text));
}

/** The link that a click anywhere in its row follows, and that the keyboard steps through. */
export function rowLink(page, key, text = key) {
  return h("a.row-link", { href: href(page, key) }, text);
}

/** `mood` is good, busy, warn, bad or calm. */
export function state(mood, text) {
  return h("span.state", { class: mood }, text);
}

export function chips(texts) {
  return h(
    "span.chips",
    texts.map((text) => h("span.chip", text)),
  );
}

export function age(time, suffix = "") {
  return (
    time && h("time", { datetime: time, title: new Date(time).toLocaleString() }, span(secondsSince(time)), suffix)
  );
}

export function day(time) {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return h(
    "time",
    { title: date.toLocaleString() },
    date.toLocaleDateString("en", { month: "short", day: "numeric", year }),
  );
}

/** Buttons that choose a parameter of this page. `choices` maps each value to its text. */
export function segments(name, label, choices) {
  const chosen = route().params[name] ?? "";
  const choice = ([value, text]) =>
    h(
      "button",
      { onclick: () => refine({ [name]: value, offset: "" }), "aria-pressed": String(value === chosen) },
      text,
    );
  return h("div.segments", { key: name, role: "group", "aria-label": label }, Object.entries(choices).map(choice));
}

/** The same as a menu. `options` are `[value, text]`. */
export function select(name, label, options, value = route().params[name] ?? "") {
  const onchange = (event) => refine({ [name]: event.target.value, offset: "" });
  return h(
    "select",
    { key: name, "aria-label": label, value, onchange },
    options.map(([each, text]) => h("option", { key: each, value: each }, text)),
  );
}

export function download(name, params = {}) {
  const props = { href: `api/${name}.csv${query(params)}`, download: true, "aria-label": `Download ${name} as CSV` };
  return h("a.download", props, "CSV");
}

export function card(title, body, ...tools) {
  return h("section.card", { key: title, "aria-label": title }, h("header", h("h2", title), tools), body);
}

export function notice(mood, title, ...detail) {
  return h("div.notice", { class: mood, role: mood === "bad" && "alert" }, h("strong", title), h("span", detail));
}

export function empty(title, ...advice) {
  return h(
    "div.empty",
    h("strong", title),
    advice.map((line) => h("p", line)),
  );
}

/** `pairs` are `[label, value]`. One without a value is left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    given.map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );
}

/** `columns` maps each heading to the function that draws its cell. A heading that starts with # is for numbers. */
export function table(rows, columns) {
  const cell = (tag, heading, content) =>
    h(
      tag,
      {
        class: heading.startsWith("#") && "number",
        scope: tag === "th" && "col",
        "data-label": heading.replace("#", ""),
      },
      content,
    );
  const headings = Object.keys(columns).filter((heading) => columns[heading]);
  const line = (row) =>
    h(
      "tr",
      { key: row.key, onclick: follow },
      headings.map((each) => cell("td", each, columns[each](row))),
    );
  const head = h(
    "tr",
    headings.map((heading) => cell("th", heading, heading.replace("#", ""))),
  );
  return h("div.scroll", h("table", h("thead", head), h("tbody", rows.map(line))));
}

/** Under a list that has more than one page. A turn leads to the top of its card. */
export function pager({ rows, offset, total, pageSize }) {
  const turn = (text, to) => {
    const onclick = ({ target }) => {
      refine({ offset: to });
      const card = target.closest(".card");
      if (card.parentNode.matches("main")) scrollTo(0, 0);
      else card.scrollIntoView();
      document.querySelector("main").focus({ preventScroll: true });
    };
    return h("button", { disabled: to < 0 || to >= total, onclick }, text);
  };
  const range = h("span.muted", `${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`);
  return (
    total > pageSize && h("footer.pager", range, turn("Previous", offset - pageSize), turn("Next", offset + pageSize))
  );
}

export function follow(event) {
  if (event.target.closest("a") || String(getSelection())) return;
  event.currentTarget.querySelector("a.row-link")?.click();
}

/** Draws the data of a `live` answer, or else why there is none. */
export function ready({ data, error, asOf }, draw) {
  const isStale = error?.reason === "Failed";
  if (data) return [isStale && h("p.muted.stale", "As of ", age(asOf), " ago. ", error.message), draw(data)];
  if (!error || error.reason === "Loading") return h("div.loading", { role: "status" }, error?.message ?? "Loading…");
  return empty(FAILURES[error.reason] ?? "This cannot be shown now", error.message);
}
