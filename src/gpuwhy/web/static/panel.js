// One tab's answer: waiting for it, showing it, answering its questions, and keeping it.

import { addCopyButtons, copy, save } from "./copying.js";
import { keep, recall } from "./kept.js";
import { label, language, say } from "./language.js";

const WINDOWS = /Windows/.test(navigator.userAgent);

export class Panel {
  #engine;
  #root;
  #form;
  // What was asked, as long as its answer is on the screen. Its `log` is pasted text; otherwise the form has the files.
  #request;
  #reply;
  #pending;

  constructor(root, form, engine) {
    this.#root = root;
    this.#form = form;
    this.#engine = engine;
    this.#part(".reply").append(document.getElementById("reply").content.cloneNode(true));
    this.#part(".working button").onclick = () => {
      this.clear();
      this.#part(".primary").focus();
    };
    this.#part("[data-copy]").onclick = (event) => copy(this.#reply.markdown, event.target, "copy-markdown");
    this.#part("[data-save]").onclick = () => save(this.#reply.html, "gpuwhy-report.html");
    this.#part(".reply").addEventListener("click", ({ target }) => {
      const [choice, card] = [target.closest("[data-question] button"), target.closest("[data-gpu]")];
      if (choice) this.#choose(choice);
      if (card) {
        form.change({ gpu: card.dataset.gpu });
        form.element.requestSubmit();
      }
    });
    this.#request = recall(root.id + " request");
    const reply = this.#request && recall(root.id + " reply");
    if (reply) this.#present(reply);
    if (reply?.language !== language) this.again();
  }

  // `reveal` moves the reader to the answer.
  async ask(request, reveal = true) {
    this.#show(".working");
    if (reveal) this.#part(".working").scrollIntoView({ block: "nearest" });
    if ((await this.#send(request)) && reveal) this.#reveal();
  }

  // In the reader's language of now. An answer whose files are gone stays as it is.
  again() {
    if (this.#request && this.#form.files) this.ask(this.#request, false);
  }

  clear() {
    this.#begin(undefined);
    this.#part(".report").replaceChildren();
    this.#part(".problem").replaceChildren();
    this.#show(".promise");
  }

  refuse(key) {
    this.clear();
    label(this.#part(".problem").appendChild(Object.assign(document.createElement("p"), { className: "gw-warning" })), key);
    this.#show(".problem");
    this.#part(".problem").scrollIntoView({ block: "nearest" });
  }

  #begin(request) {
    this.#pending?.abort();
    [this.#request, this.#reply] = [request, undefined];
    keep(this.#root.id + " reply", undefined);
    keep(this.#root.id + " request", request);
    this.#part(".reply").ariaBusy = Boolean(request);
    for (const field of this.#root.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
  }

  // Resolves to whether a reply is now shown.
  async #send(request) {
    const { log, ...rest } = request;
    const files = log ? [new File([log], "log")] : this.#form.files;
    if (!files) return this.refuse("files-gone");
    const shown = this.#reply;
    this.#begin(request);
    this.#reply = shown;
    const { signal } = (this.#pending = new AbortController());
    const progress = this.#part(".working progress");
    progress.removeAttribute("value");
    label(this.#part(".working span"), "working");
    const asked = { ...rest, language, windows: WINDOWS, unreadable: this.#form.unreadable };
    let reply;
    try {
      reply = await this.#engine.ask(asked, files, signal, (share) => {
        if (share < 1 && !signal.aborted) progress.value = share;
      });
    } catch (error) {
      const told = Object.assign(document.createElement("p"), { className: "gw-warning", textContent: say("fault", { reason: error.message }) });
      reply = { body: told.outerHTML, fields: [], fault: true };
    }
    if (signal.aborted) return false;
    if (!reply.fault) keep(this.#root.id + " reply", { ...reply, language: asked.language, json: undefined });
    this.#present(reply);
    if (reply.json) this.#root.dispatchEvent(new CustomEvent("answered", { detail: JSON.parse(reply.json) }));
    return true;
  }

  #present(reply) {
    this.#reply = reply;
    const place = this.#part(reply.fields ? ".problem" : ".report");
    // The renderer escapes every quoted word, and the policy would run no script that slipped through.
    place.innerHTML = reply.body;
    for (const part of place.querySelectorAll("[data-style]")) part.style.cssText = part.dataset.style;
    addCopyButtons(place);
    for (const name of reply.fields ?? []) {
      const field = this.#form.element.elements[name];
      field.ariaInvalid = true;
      field.closest("details")?.setAttribute("open", "");
    }
    this.#show(reply.fields ? ".problem" : ".answer");
    this.#part(".reply").ariaBusy = false;
  }

  #reveal() {
    const place = this.#part(this.#reply.fields ? ".problem" : ".report");
    (this.#part("[aria-invalid]") ?? place).focus({ preventScroll: true });
    const { top } = place.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) place.scrollIntoView({ block: this.#reply.fields ? "nearest" : "start" });
  }

  // The answer changes around the question, which stays under the pointer and keeps the focus.
  async #choose(button) {
    const question = button.closest("[data-question]");
    const name = question.dataset.question;
    const answers = { ...this.#request.answers, [name]: button.value };
    if (!button.value) delete answers[name];
    const before = question.getBoundingClientRect().top;
    if (!(await this.#send({ ...this.#request, answers }))) return;
    const now = this.#part(`.answer:not([hidden]) [data-question="${name}"]`);
    if (!now) return this.#reveal();
    now.closest(".gw-more")?.setAttribute("open", "");
    now.querySelector("summary, button").focus({ preventScroll: true });
    scrollBy(0, now.getBoundingClientRect().top - before);
    now.scrollIntoView({ block: "nearest" });
    document.getElementById("spoken").textContent = this.#part(".report .gw-headline").textContent;
  }

  #show(selector) {
    for (const part of this.#part(".reply").children) part.hidden = !part.matches(selector);
  }

  #part(selector) {
    return this.#root.querySelector(selector);
  }
}
