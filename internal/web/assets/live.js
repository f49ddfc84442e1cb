// A live list is loaded again whenever the pulse tells of a change.

let refreshing = Promise.resolve();
let isRefreshQueued = false;

function refresh() {
  if (!isRefreshQueued) {
    isRefreshQueued = true;
    refreshing = refreshing.then(refreshNow).catch(showFailure);
  }
  return refreshing;
}

async function refreshNow() {
  isRefreshQueued = false;
  const list = main.querySelector("[data-live]");
  if (!list) {
    return;
  }
  const address = new URL(location);
  cardsToKeep(list).forEach((id) => address.searchParams.append("shown", id));
  const response = await ask(address, { signal: loading.signal });
  const fresh = parse(await response.text()).getElementById(list.id);
  if (fresh && list.isConnected) {
    update(list, [...fresh.children].filter((item) => !dismissed.has(item.id)));
    showTicks();
    loadParts();
  }
}

// update touches only the items that have changed. Typed text, focus and open steps stay.
function update(list, items) {
  const shown = new Map([...list.children].map((item) => [item.id, item]));
  const tops = topsOf(list);
  const focused = document.activeElement;
  const focusedItem = focused.closest("[data-live] > *");
  const wanted = items.map((item) => successorOf(shown.get(item.id), item));

  [...shown.values()].filter((item) => !wanted.includes(item)).forEach((item) => item.remove());
  wanted.forEach((item, place) => {
    if (list.children[place] !== item) {
      list.insertBefore(item, list.children[place] ?? null);
    }
  });

  if (focusedItem && document.activeElement !== focused) {
    focusFirstOf(document.getElementById(focused.id), document.getElementById(focusedItem.id), main);
  }
  settleWhatHasMoved(list, tops);
}

// successorOf returns the item to show: the earlier one if nothing has changed, or else the new one in the earlier one's state.
function successorOf(earlier, item) {
  if (!earlier) {
    return item;
  }
  if (sources.get(earlier) === sources.get(item)) {
    return earlier;
  }
  if (earlier.querySelector("details[open]")) {
    item.querySelector("details").open = true;
  }
  if (item.matches(".card")) {
    carryCardOver(earlier, item);
  }
  return item;
}

// Focus stays within its item, or else leaves the list. It never passes to another item's button.
function focusFirstOf(...candidates) {
  for (const candidate of candidates) {
    candidate?.focus({ preventScroll: true });
    if (document.activeElement === candidate) {
      return;
    }
  }
}

const topsOf = (list) => new Map([...list.children].map((item) => [item, item.offsetTop]));

function settleWhatHasMoved(list, tops) {
  [...list.children].filter((item) => tops.get(item) !== item.offsetTop).forEach(ignoreClicksBriefly);
}

// A click that was meant for one card must not decide the one that has just taken its place.
const settling = new WeakMap();

function ignoreClicksBriefly(item) {
  item.classList.add("settling");
  clearTimeout(settling.get(item));
  settling.set(item, setTimeout(() => item.classList.remove("settling"), 700));
}
