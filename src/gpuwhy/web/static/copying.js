// Handing text to the reader: through the clipboard, or as a file.

import { label } from "./language.js";

export function addCopyButtons(root) {
  for (const block of root.querySelectorAll(".gw-code")) {
    const button = block.appendChild(document.createElement("button"));
    label(button, "copy");
    button.onclick = () => copy(block.querySelector("pre").textContent, button, "copy");
  }
}

export async function copy(text, button, restingKey) {
  let copied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Outside HTTPS there is no clipboard object.
    const field = document.body.appendChild(Object.assign(document.createElement("textarea"), { className: "unseen", value: text }));
    field.select();
    copied = document.execCommand("copy");
    field.remove();
    button.focus();
  }
  const spoken = document.getElementById("spoken");
  label(button, copied ? "copied" : "not-copied");
  spoken.textContent = button.textContent;
  setTimeout(() => {
    label(button, restingKey);
    spoken.textContent = "";
  }, 1800);
}

export function save(html, name) {
  const href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
