// All that the page shows follows from its address, so reloading, going back and bookmarks work.

/** `#/workloads/team-a/train?yaml=1` is the page `workloads`, with two names and one parameter. */
export function route() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  const [page, ...names] = path.split("/");
  return { page, key: names.join("/"), path, params: Object.fromEntries(new URLSearchParams(search)) };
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
  history.replaceState(null, "", `#/${path}${query({ ...params, ...changes })}`);
  dispatchEvent(new Event("refine"));
}
