// Which tab is open. The address names it, so that Back returns to the one before.

import { keep, recall } from "./kept.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
const names = tabs.map((tab) => tab.getAttribute("aria-controls"));
export let current;

// With `asNewPage`, Back leads to the tab that is open now.
export function openTab(name, asNewPage = false) {
  if (asNewPage) history.replaceState(null, "", "#" + current);
  history[asNewPage ? "pushState" : "replaceState"](null, "", "#" + name);
  show(name);
}

function show(name) {
  keep("tab", (current = name));
  tabs.forEach((tab, index) => {
    tab.ariaSelected = names[index] === name;
    tab.tabIndex = names[index] === name ? 0 : -1;
    document.getElementById(names[index]).hidden = names[index] !== name;
  });
}

// The address may name a line of the log instead, or nothing.
function follow() {
  show([location.hash.slice(1), recall("tab"), current].find((name) => names.includes(name)) ?? names[0]);
}

tabs.forEach((tab, index) => {
  tab.onclick = () => openTab(names[index]);
  tab.onkeydown = (event) => {
    const next = { ArrowLeft: index + tabs.length - 1, ArrowRight: index + 1, Home: 0, End: tabs.length - 1 }[event.key] % tabs.length;
    if (!tabs[next]) return;
    event.preventDefault();
    openTab(names[next]);
    tabs[next].focus();
  };
});
addEventListener("hashchange", follow);
follow();
