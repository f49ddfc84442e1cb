// The server renders every view. These functions fetch one and put it in place.

let loading = new AbortController();
// It is set while the view is not that of the address.
let isOutOfPlace = false;
// What the server last sent for each item of a live list. An item that is the same again is left as it is.
const sources = new WeakMap();

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  for (const link of template.content.querySelectorAll("a[href^='/']")) {
    link.setAttribute("href", withProject(link.getAttribute("href")));
  }
  for (const item of template.content.querySelectorAll("[data-live] > *")) {
    sources.set(item, item.outerHTML);
  }
  return template.content;
}

function beginLoading() {
  loading.abort();
  loading = new AbortController();
  main.ariaBusy = "true";
  return loading.signal;
}

async function load() {
  const signal = beginLoading();
  const stateAtStart = lastBeat.state;
  try {
    const response = await ask(location.href, { signal });
    main.replaceChildren(parse(await response.text()));
    main.ariaBusy = "false";
    isOutOfPlace = !response.ok;
    showPlace();
    showTicks();
    showProject();
    loadParts();
    scrollTo(0, history.state?.scrolled ?? scrollY);
    if (lastBeat.state !== stateAtStart) {
      refresh();
    }
  } catch (error) {
    isOutOfPlace = error.name !== "AbortError";
    showFailure(error);
  }
}

function go(address) {
  history.replaceState({ scrolled: scrollY }, "");
  history.pushState(null, "", withProject(address));
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
  load();
}

function fill(element, address) {
  ask(address)
    .then((response) => response.text())
    .then((html) => {
      if (html !== sources.get(element) && !element.contains(document.activeElement)) {
        sources.set(element, html);
        element.replaceChildren(parse(html));
      }
    })
    .catch(showFailure);
}

function loadParts() {
  for (const part of main.querySelectorAll("[data-load]")) {
    fill(part, part.dataset.load);
  }
}

function loadOpenedStep({ target }) {
  const body = target.querySelector("[data-load-on-open]");
  if (body && target.open) {
    fill(body, body.dataset.loadOnOpen);
  }
}

function showPlace() {
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.pathname === location.pathname ? "page" : null;
  }
  const waiting = lastBeat.waiting.length;
  const count = document.querySelector("#count");
  count.textContent = waiting;
  count.hidden = waiting === 0;
  const heading = main.querySelector("h1")?.textContent;
  document.title = (waiting ? `(${waiting}) ` : "") + (heading ? `${heading} · ` : "") + "chronoguard";
}
