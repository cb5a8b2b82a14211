// A new page starts at its top, and Back returns to the old position once the page has grown that long again.

const PATIENCE = 5000;
const positions = new Map(); // by entry of the history
let entry, wanted, giveUp;

history.scrollRestoration = "manual";

export function arrive() {
  if (!history.state) history.replaceState({ entry: Math.random() }, "");
  entry = history.state.entry;
  wanted = positions.get(entry) ?? 0;
  clearTimeout(giveUp);
  giveUp = setTimeout(() => (wanted = null), PATIENCE);
}

/** To be called after each drawing. */
export function restore() {
  if (wanted == null) return;
  scrollTo(0, wanted);
  if (Math.abs(scrollY - wanted) < 1) wanted = null;
}

addEventListener("scroll", () => wanted == null && positions.set(entry, scrollY));
for (const type of ["wheel", "touchmove"]) addEventListener(type, () => (wanted = null), { passive: true });
arrive();
