// The system decides between light and dark, until the user does.

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");

root.style.colorScheme = localStorage.getItem("theme") ?? "";

export function switchTheme() {
  const usual = system.matches ? "dark" : "light";
  const chosen = (root.style.colorScheme || usual) === "dark" ? "light" : "dark";
  root.style.colorScheme = chosen === usual ? "" : chosen;
  localStorage.setItem("theme", root.style.colorScheme);
}
