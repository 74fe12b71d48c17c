// Ranks the catalogue's pages for what is typed or pasted, and keeps that text in the address.

import MiniSearch from "./minisearch.js";

const MOST_RESULTS = 10;
// Of the best page's score.
const LEAST_SHARE = 0.08;
// In characters. A whole log may be pasted, and its error is at the end.
const LONGEST_QUERY = 1000;
const [FULL_QUOTE, QUOTE_BOOST] = [25, 4];
const [box, outcome, results, browse] = ["search", "outcome", "results", "browse"].map((id) => document.getElementById(id));
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}ー]+/gu;
const NAME = /[a-z0-9]+(?:[_.][a-z0-9]+)*/g;
const FILLERS = new Set("a an and are do does doesn don for how i in is isn it my of on s t the to when why with".split(" "));
// Japanese writes its particles and endings in hiragana.
const ENDING = /^\p{sc=Hiragana}/u;

const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();
const pairsOf = (parts, glue) => parts.slice(1).map((last, at) => parts[at] + glue + last);

// A name counts whole and by its parts, and neighbours count as a pair, so that the order of words matters.
// Japanese, Korean and Chinese are cut into overlapping pairs of characters.
function tokenize(text) {
  const names = plain(text).match(NAME) ?? [];
  const words = names.flatMap((name) => name.split(/[_.]/));
  const runs = plain(text).match(UNSPACED) ?? [];
  return [
    ...words.filter((word) => !FILLERS.has(word)),
    ...names.filter((name) => /[_.]/.test(name)),
    ...pairsOf(words, "+"),
    ...runs.flatMap((run) => (run.length > 1 ? pairsOf([...run], "") : run)).filter((pair) => !ENDING.test(pair)),
  ];
}

const pages = await (await fetch("search.json")).json();
const byId = new Map(pages.map((page) => [page.id, page]));
const titleOf = (page) => page.message ?? page.summary;
const index = new MiniSearch({ fields: ["title", "meaning", "phrases", "words"], tokenize });
index.addAll(
  pages
    .filter((page) => page.weight)
    .map((page) => ({ ...page, title: `${titleOf(page)} ${page.synonyms ?? ""}`, meaning: page.message && page.summary })),
);

// From 0 to 1: how far the query holds the page's error word for word, or is itself a piece of its title.
// A pasted line has paths, times and numbers besides the error, and those match other pages by chance.
function quoted(page, query) {
  const title = plain(titleOf(page)).replace(/^[\w.]+(error|warning): /, "");
  const lengths = [title, ...(page.phrases ?? [])].filter((text) => query.includes(text)).map((text) => text.length);
  const held = Math.min(Math.max(0, ...lengths) / FULL_QUOTE, 1);
  return Math.max(held, title.includes(query) ? Math.sqrt(query.length / title.length) : 0);
}

function ranked(typed) {
  const query = plain(typed).slice(-LONGEST_QUERY);
  const named = byId.get(query) ?? byId.get(`${query}/general`);
  if (named) return [named];
  const hits = index.search(query, {
    tokenize: (text) => [...new Set(tokenize(text))],
    boost: { title: 3, meaning: 1.2 },
    boostTerm: (term) => (term.includes("+") ? 0.5 : 1),
    prefix: (term) => term.length > 2 && !term.includes("+"),
    fuzzy: (term) => /^[a-z_]{5,}$/.test(term) && 0.25,
  });
  const scored = hits.map(({ id, score }) => {
    const page = byId.get(id);
    return { page, score: score * page.weight * (1 + QUOTE_BOOST * quoted(page, query)) };
  });
  scored.sort((one, other) => other.score - one.score);
  return scored.filter((one) => one.score >= scored[0].score * LEAST_SHARE).slice(0, MOST_RESULTS).map((one) => one.page);
}

function item({ id, message, summary }) {
  const make = (name, properties) => Object.assign(document.createElement(name), properties);
  const [row, link] = [make("li"), make("a", { href: `${id}.html` })];
  if (message) link.append(make("samp", { textContent: message }));
  link.append(make("span", { textContent: summary }));
  row.append(link);
  return row;
}

function show() {
  const typed = box.value.trim();
  const found = typed ? ranked(typed) : [];
  results.replaceChildren(...found.map(item));
  results.hidden = !found.length;
  browse.hidden = found.length > 0;
  outcome.textContent = typed ? outcome.dataset[found.length ? "found" : "nothing"] : "";
  // After the #, because that part of an address is never sent to the server.
  const fragment = typed ? `#${new URLSearchParams({ q: box.value })}` : "";
  history.replaceState(null, "", location.pathname + fragment);
  for (const other of document.querySelectorAll("[data-language]")) other.href = other.href.split("#")[0] + fragment;
}

function restore() {
  box.value = new URLSearchParams(location.hash.slice(1)).get("q") ?? "";
  show();
}

box.oninput = show;
window.onhashchange = restore;
box.hidden = false;
restore();
