// One tab's form: its fields, its chosen files, and keeping both.

import { keep, packed, recall, unpacked } from "./kept.js";

const MOST_NAMED = 4;

export class Form {
  element;
  // Undefined where files were chosen before a reload, and were too large to keep.
  files = [];
  // The names of folders, and of files that the browser may not open.
  unreadable = [];
  #id;

  constructor(panel) {
    this.#id = panel.id;
    this.element = panel.querySelector("form");
    this.element.append(document.getElementById("kept").content.cloneNode(true));
    this.element.addEventListener("input", () => keep(this.#id + " fields", this.values));
    this.element.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.element.requestSubmit();
    };
    this.#set(recall(this.#id + " fields") ?? {});
    const chosen = recall(this.#id + " chosen");
    if (chosen) {
      this.files = unpacked(recall(this.#id + " files"));
      this.unreadable = chosen.unreadable;
      this.#name(chosen.names);
    }
  }

  get values() {
    return Object.fromEntries([...new FormData(this.element)].filter(([, value]) => typeof value === "string"));
  }

  get hasFiles() {
    return !this.files || this.files.length + this.unreadable.length > 0;
  }

  // The other fields stay as they are.
  change(values) {
    this.#set(values);
    keep(this.#id + " fields", this.values);
  }

  // Nothing stays of another computer.
  fill(values) {
    this.element.reset();
    this.change(values);
  }

  choose(files, unreadable = []) {
    [this.files, this.unreadable] = [files, unreadable];
    const names = files.slice(0, MOST_NAMED).map((file) => `${file.name} (${size(file.size)})`);
    if (files.length > MOST_NAMED) names.push(`+${files.length - MOST_NAMED}`);
    this.#name(names.join(", "));
    keep(this.#id + " chosen", this.hasFiles ? { names: names.join(", "), unreadable } : undefined);
    keep(this.#id + " files", undefined);
    if (this.hasFiles) packed(files).then((kept) => this.files === files && keep(this.#id + " files", kept));
  }

  #set(values) {
    for (const [name, value] of Object.entries(values)) {
      const field = this.element.elements[name];
      if (field) field.value = value;
    }
  }

  #name(names) {
    const line = this.element.querySelector(".chosen");
    if (line) Object.assign(line, { textContent: names, hidden: !names });
  }
}

function size(bytes) {
  const power = Math.min(3, Math.max(1, Math.floor(Math.log2(bytes) / 10)));
  return `${Math.ceil((bytes / 1024 ** power) * 10) / 10} ${" KMG"[power]}iB`;
}
