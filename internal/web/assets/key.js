// The key belongs to this tab, and other tabs of the same address can ask for it.

const main = document.querySelector("main");
const otherTabs = new BroadcastChannel("chronoguard");
// It is set once a key has been given by hand or in the address, so that a wrong one gets a message.
let wasKeyGiven = false;

const ownKey = () => sessionStorage.getItem("access") ?? "";
const isLocked = () => main.querySelector("#unlock") !== null;

function keepKey(key) {
  if (key !== ownKey()) {
    sessionStorage.clear(); // what was ticked may be of another store
    sessionStorage.setItem("access", key);
  }
}

function takeKeyFromAddress() {
  const address = new URL(location);
  if (address.searchParams.has("key")) {
    wasKeyGiven = true;
    keepKey(encodeURIComponent(address.searchParams.get("key")));
    address.searchParams.delete("key");
    history.replaceState(null, "", address);
  }
}

function useKey(key) {
  keepKey(key);
  load();
}

class Locked extends Error {}

async function ask(address, options = {}) {
  const response = await fetch(address, { ...options, headers: { Authorization: `Bearer ${ownKey()}` } });
  if (response.status === 403) {
    throw new Locked();
  }
  wasKeyGiven = false;
  return response;
}

function showFailure(error) {
  main.ariaBusy = "false";
  if (error instanceof Locked) {
    showLock();
  } else if (error.name !== "AbortError") {
    document.querySelector("#offline").hidden = false;
  }
}

function showLock() {
  if (!isLocked()) {
    main.replaceChildren(document.querySelector("#locked").content.cloneNode(true));
  }
  main.querySelector("#wrong-key").hidden = !wasKeyGiven;
  projectShown = null;
  otherTabs.postMessage({ wantsKey: true });
}
