// The pulse. One tab listens for all, because a browser allows an address only six connections.

let lastBeat = { waiting: [], state: "" };

function onBeat(beat) {
  document.querySelector("#offline").hidden = !beat.isOffline;
  const fault = document.querySelector("#store-fault");
  fault.hidden = !beat.fault;
  fault.querySelector("span").textContent = beat.fault ?? "";
  lastBeat = beat;
  showPlace();
  if (beat.state && isOutOfPlace) {
    load();
  } else if (beat.state) {
    refresh();
    listProjects();
  }
}

function spread(beat) {
  const hasNew = beat.waiting.some((id) => !lastBeat.waiting.includes(id));
  if (hasNew && !document.hasFocus() && window.Notification?.permission === "granted") {
    new Notification("chronoguard", { body: "A call is waiting for your approval.", tag: "held" }).onclick = () => {
      focus();
      go("/");
    };
  }
  otherTabs.postMessage({ beat });
  onBeat(beat);
}

async function listen() {
  for (;;) {
    try {
      const response = await ask("/pulse");
      let unread = "";
      await readText(response, (text) => {
        const lines = (unread + text).split("\n");
        unread = lines.pop();
        lines.forEach((line) => spread(JSON.parse(line)));
      });
    } catch (error) {
      if (error instanceof Locked) {
        showFailure(error);
      }
      spread({ waiting: [], state: "", isOffline: !isLocked() });
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

async function readText(response, onText) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    onText(part.value);
  }
}

otherTabs.onmessage = ({ data }) => {
  if (data.beat) {
    onBeat(data.beat);
  } else if (data.wantsKey && ownKey() && !isLocked()) {
    otherTabs.postMessage({ key: ownKey(), lastBeat });
  } else if (data.key && data.key !== ownKey() && isLocked()) {
    useKey(data.key);
    onBeat(data.lastBeat);
  } else if (data.isNew && lastBeat.state) {
    otherTabs.postMessage({ beat: lastBeat });
  }
};

function offerNotifications() {
  const button = document.querySelector("#notify");
  button.hidden = window.Notification?.permission !== "default";
  button.onclick = () => Notification.requestPermission().then(offerNotifications);
}
