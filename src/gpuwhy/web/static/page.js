// The front page: what each of its three forms asks, and where a dropped file goes.

import { addCopyButtons } from "./copying.js";
import { Engine } from "./engine.js";
import { Form } from "./form.js";
import { forgetAll } from "./kept.js";
import { data, label, translate } from "./language.js";
import { Panel } from "./panel.js";
import { current, openTab } from "./tabs.js";

// A text area freezes the page with much more than this.
const LONGEST_SHOWN = 200_000;
const MODEL_FILE = /\.(gguf|safetensors)$|^config\b.*\.json$/i;
const PACKAGE_LIST = /^(requirements.*\.txt|pyproject.*\.toml|environment.*\.ya?ml)$/i;
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const fields = (query) => Object.fromEntries(new URLSearchParams(query));

const engine = new Engine(data.downloads, (state, share) => {
  byId("engine").dataset.state = state;
  label(byId("engine-state"), "engine-" + state);
  if (share === undefined) byId("loaded").removeAttribute("value");
  else byId("loaded").value = share;
});
const system = /Android|iPhone/.test(navigator.userAgent) ? "windows" : { Linux: "linux", Macintosh: "macos" }[navigator.userAgent.match(/Linux|Macintosh/)];
for (const option of all(`option[value=${system}]`)) option.defaultSelected = true;
const tabs = all(".panel").map((root) => {
  const form = new Form(root);
  return { form, panel: new Panel(root, form, engine) };
});
const [explain, resolve, fit] = tabs;
label(byId("engine-state"), "engine-loading");
addCopyButtons(byId("get"));
translate();

for (const link of all("[data-language]")) {
  link.onclick = (event) => {
    event.preventDefault();
    history.replaceState(null, "", link.href + "#" + current);
    translate(link.dataset.language);
    for (const { panel } of tabs) panel.again();
  };
}
for (const button of all("[data-clear]")) {
  button.onclick = () => {
    for (const { form, panel } of tabs) {
      form.fill({});
      form.choose([]);
      panel.clear();
    }
    forgetAll();
  };
}

function explainLog(reveal = true) {
  const { log } = explain.form.values;
  if (log.trim()) explain.panel.ask({ log }, reveal);
  else if (explain.form.hasFiles) explain.panel.ask({}, reveal);
  else explain.panel.refuse("nothing-pasted");
}

function explainFiles(files, unreadable) {
  openTab("explain");
  explain.form.change({ log: "" });
  explain.form.choose(files, unreadable);
  explainLog();
}

function fitFiles(files, unreadable) {
  openTab("fit");
  fit.form.choose(files, unreadable);
  fit.form.element.requestSubmit();
}

function resolveStack(values) {
  resolve.form.fill(values);
  resolve.form.element.requestSubmit();
}

for (const [{ form }, ask] of [
  [explain, explainLog],
  [resolve, () => resolve.panel.ask({ stack: resolve.form.values })],
  [fit, () => fit.panel.ask({ model: fit.form.values })],
]) {
  form.element.onsubmit = (event) => {
    event.preventDefault();
    ask();
  };
}

byId("log").oninput = (event) => {
  if (explain.form.hasFiles || !event.target.value.trim()) explain.panel.clear();
  explain.form.choose([]);
  if (event.inputType === "insertFromPaste") explainLog(false);
};
byId("log").onpaste = (event) => {
  const text = event.clipboardData.getData("text/plain");
  const files = text.length > LONGEST_SHOWN ? [new File([text], "log")] : text ? [] : [...event.clipboardData.files];
  if (!files.length) return;
  event.preventDefault();
  explainFiles(files);
};
for (const button of all("[data-example]")) {
  button.onclick = () => {
    explain.form.choose([]);
    explain.form.change({ log: data.examples[button.dataset.example] });
    explainLog();
  };
}
for (const button of all("[data-stack]")) button.onclick = () => resolveStack(fields(button.dataset.stack));
for (const button of all("[data-model]")) {
  button.onclick = () => {
    fit.form.fill(fields(button.dataset.model));
    fitFiles([new File([data.model], "config.json")]);
  };
}
byId("explain").addEventListener("click", (event) => {
  const link = event.target.closest("[data-fill]");
  if (!link) return;
  event.preventDefault();
  openTab("resolve", true);
  document.querySelector(".tabs").scrollIntoView();
  resolveStack(JSON.parse(link.dataset.fill));
});

// A model or a list of packages goes to its own tab, whichever is open.
async function take(given, folders = []) {
  document.body.ariaBusy = true;
  const opens = await Promise.all(given.map((file) => !folders.includes(file.name) && file.slice(0, 1).arrayBuffer().catch(() => false)));
  const files = given.filter((_, index) => opens[index]);
  const unreadable = given.filter((_, index) => !opens[index]).map((file) => file.name);
  if (files.length === 1 && PACKAGE_LIST.test(files[0].name) && files[0].size < LONGEST_SHOWN) {
    openTab("resolve");
    resolve.form.change({ packages: await textOf(files[0]) });
    resolve.form.element.requestSubmit();
  } else if (current === "fit" || (files.length && files.every((file) => MODEL_FILE.test(file.name)))) fitFiles(files, unreadable);
  else explainFiles(files, unreadable);
  document.body.ariaBusy = false;
}

// PowerShell saves `pip freeze > requirements.txt` as UTF-16.
async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]]).decode(bytes);
}

for (const button of all("[data-choose]")) {
  const input = button.form.querySelector("[type=file]");
  button.onclick = () => input.click();
  input.onchange = () => {
    if (input.files.length) take([...input.files]);
    input.value = "";
  };
}
// Anywhere on the page: a drop that missed would make the browser open the file instead.
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
  take([...event.dataTransfer.files], entries.filter((entry) => entry?.isDirectory).map((entry) => entry.name));
};
