// Fetches the page again and again, and changes only what differs. So typing, selections, zoom and
// rotation are kept, and the server has one way to draw a page.
"use strict";

const PAUSE = 2000;
const DEADLINE = 15000;

function sameKind(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return false;
  if (old.nodeName !== "FIGURE") return true;
  // Another chart in the same place must not inherit this one's zoom.
  const name = (card) => card.querySelector("[data-figure]")?.getAttribute("aria-label");
  return name(old) === name(fresh);
}

function update(old, fresh) {
  if (!sameKind(old, fresh)) {
    figures.release(old);
    old.replaceWith(fresh);
  } else if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (old.dataset.figure) {
    old.dataset.figure = fresh.dataset.figure;
    figures.draw(old);
  } else {
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const olds = [...old.childNodes];
    const freshes = [...fresh.childNodes];
    freshes.forEach((child, index) => (olds[index] ? update(olds[index], child) : old.append(child)));
    for (const child of olds.slice(freshes.length)) {
      figures.release(child);
      child.remove();
    }
  }
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(DEADLINE) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // An unknown unit has come, and its page needs more scripts.
  if (page.scripts.length > document.scripts.length) return location.reload();
  const live = document.getElementById("live");
  // Redrawing would end a drag.
  if (live.querySelector(".figure:active")) return;
  update(live, page.getElementById("live"));
  figures.watch(live);
  document.title = page.title;
}

async function keepLive() {
  const began = performance.now();
  const failed = await refresh().then(() => false, () => true);
  document.getElementById("offline").hidden = !failed;
  // A page that is slow to make is asked for less often, to spare the worker.
  setTimeout(keepLive, Math.min(DEADLINE, Math.max(PAUSE, 5 * (performance.now() - began))));
}

setTimeout(keepLive, PAUSE);
