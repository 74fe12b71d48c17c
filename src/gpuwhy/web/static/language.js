// The reader's language, and the sentences that the build put in the page.

export const data = JSON.parse(document.getElementById("data").textContent);

const wanted = [new URLSearchParams(location.search).get("lang") ?? "", ...navigator.languages];
export let language = wanted.map((tag) => tag.toLowerCase().split("-")[0]).find((one) => Object.hasOwn(data.texts, one)) ?? "en";

export function say(key, values = {}) {
  return data.texts[language][key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

// The element remembers its sentence, so that it follows a change of language.
export function label(element, key) {
  element.dataset.text = key;
  const pieces = say(key).split("`");
  if (element.textContent === pieces.join("")) return;
  element.replaceChildren(...pieces.map((text, index) => (index % 2 ? Object.assign(document.createElement("code"), { textContent: text }) : text)));
}

export function translate(chosen = language) {
  language = chosen;
  document.documentElement.lang = data.tags[language];
  document.title = say("title");
  document.getElementById("catalogue").href = `rules/${language}/index.html`;
  document.querySelector(".brand").href = `index.html?lang=${language}`;
  for (const one of document.querySelectorAll("[data-text]")) label(one, one.dataset.text);
  for (const one of document.querySelectorAll("[data-placeholder]")) one.placeholder = say(one.dataset.placeholder);
  for (const one of document.querySelectorAll("[data-such-as]")) one.placeholder = say("such-as", { example: one.dataset.suchAs });
  for (const one of document.querySelectorAll("[data-language]")) {
    one.setAttribute("aria-current", one.dataset.language === language);
  }
}
