// What this browser tab remembers, so that Back and reload lose nothing. Other tabs cannot read it.

import { data } from "./language.js";

// Another site may share the host, and another build may keep things in another form.
const PREFIX = `gpuwhy ${data.build} `;
const LARGEST_FILES = 1_000_000;

// Storage may be full or forbidden. The page then works without it, and never recalls an older value.
function storing(action) {
  try {
    return action(sessionStorage);
  } catch {
    return undefined;
  }
}

export function keep(name, value) {
  storing((store) => {
    store.removeItem(PREFIX + name);
    if (value !== undefined) store.setItem(PREFIX + name, JSON.stringify(value));
  });
}

export function recall(name) {
  return storing((store) => JSON.parse(store.getItem(PREFIX + name))) ?? undefined;
}

export function forgetAll() {
  storing((store) => Object.keys(store).forEach((key) => key.startsWith("gpuwhy ") && store.removeItem(key)));
}

// Back can bring this page from the browser's memory after a later copy of it was cleared.
let left = [];
addEventListener("pagehide", () => (left = storing(Object.keys) ?? []));
addEventListener("pageshow", () => left.some((key) => sessionStorage.getItem(key) === null) && location.reload());

// Undefined where they are too large to keep.
export async function packed(files) {
  if (files.reduce((sum, file) => sum + file.size, 0) > LARGEST_FILES) return undefined;
  const one = async (file) => [file.name, btoa(Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""))];
  return Promise.all(files.map(one)).catch(() => undefined);
}

export function unpacked(files) {
  return files?.map(([name, text]) => new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))], name));
}
