// All that the page shows follows from its address, so reloading, going back and bookmarks work.

// `#/workloads/team-a/train?yaml=1` has the pattern `workloads/*/*` and the key `team-a/train`.
export function route() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  const [page, ...names] = path.split("/");
  const pattern = page + "/*".repeat(names.length);
  return { path, pattern, key: names.join("/"), params: Object.fromEntries(new URLSearchParams(search)) };
}

export function query(params) {
  const text = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

/** The address of one object. Its key is `name` or `namespace/name`. */
export function href(page, key) {
  return `#/${page}/${key.split("/").map(encodeURIComponent).join("/")}`;
}

export function workloadsHref(params) {
  return `#/workloads${query(params)}`;
}

/** Change parameters of this page, without a new entry in the history. */
export function refine(changes) {
  const { path, params } = route();
  history.replaceState(history.state, "", `#/${path}${query({ ...params, ...changes })}`);
  dispatchEvent(new Event("refine"));
}
