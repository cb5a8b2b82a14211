// Views are plain data, and `patch` makes the document match them, which keeps focus, selection and scrolling.
// A string only ever becomes a text node or an attribute's value, so nothing that users wrote can become markup.

const SVG = new Set(["svg", "path", "circle"]);
const shown = new WeakMap(); // for each element, the view that it shows

/** `h("a.name.muted", {href}, "text", ...)`. The props may be left out, and so is a child that is null or false. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = rest[0]?.constructor === Object;
  const { key, ...props } = hasProps ? rest.shift() : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new View(tag, key, props, rest);
}

class View {
  constructor(tag, key, props, children) {
    Object.assign(this, { tag, key, props, children });
  }
}

export function patch(parent, children) {
  const views = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  let node = parent.firstChild;
  let kept = 0;
  for (; node && kept < views.length && identity(shown.get(node)) === identity(views[kept]); node = node.nextSibling) {
    update(node, views[kept++]);
  }
  if (node || kept < views.length) rearrange(parent, views.slice(kept), kept);
}

/** Make the children from `start` on show `views`, moving only those that must move, since that takes their focus. */
function rearrange(parent, views, start) {
  const spare = Map.groupBy([...parent.childNodes].slice(start), (node) => identity(shown.get(node)));
  const nodes = views.map((view) => spare.get(identity(view))?.shift() ?? create(view));
  for (const node of [...spare.values()].flat()) node.remove();
  nodes.forEach((node, index) => {
    const occupant = parent.childNodes[start + index] ?? null;
    if (occupant !== node) parent.insertBefore(node, occupant);
    update(node, views[index]);
  });
}

function identity(view) {
  return view instanceof View ? `${view.tag} ${view.key ?? ""}` : "";
}

function create(view) {
  if (!(view instanceof View)) return document.createTextNode("");
  if (SVG.has(view.tag)) return document.createElementNS("http://www.w3.org/2000/svg", view.tag);
  return document.createElement(view.tag);
}

function update(node, view) {
  if (!(view instanceof View)) {
    if (node.data !== String(view)) node.data = view;
    return;
  }
  const before = shown.get(node)?.props ?? {};
  shown.set(node, view);
  patch(node, view.children); // first, since a select needs its options before it can take a value
  for (const name of Object.keys({ ...before, ...view.props })) {
    if (view.props[name] !== before[name]) assign(node, name, view.props[name]);
  }
}

function assign(node, name, value) {
  if (name.startsWith("on") || name === "value") node[name] = value;
  else if (name === "style")
    node.style.cssText = value ?? ""; // the Content-Security-Policy forbids the attribute
  else if (value == null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}
