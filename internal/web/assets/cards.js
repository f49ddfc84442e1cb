// A card whose request has closed stays in the inbox, and says how that ended.

const closedCardsKept = 5;
const dismissed = new Set();
// The ids of the cards on which this tab has sent a decision, and of those whose answer has not been shown yet.
const decidedHere = new Set();
const beingDecided = new Set();

// cardsToKeep returns the ids of the requests to show even if they have closed.
function cardsToKeep(list) {
  const closed = [...list.querySelectorAll(".card.closed")];
  const isInUse = (card) => card.matches(":hover") || card.contains(document.activeElement);
  const tooOld = closed.slice(0, -closedCardsKept).filter((card) => !isInUse(card));
  return [...list.querySelectorAll(".card")].filter((card) => !tooOld.includes(card)).map((card) => card.dataset.request);
}

// A card that is decided elsewhere while a person is at it keeps its size and its controls, which then do nothing.
// So the keys and clicks that they were about to give cannot reach another card.
function carryCardOver(earlier, card) {
  for (const input of card.querySelectorAll("input")) {
    input.value = earlier.querySelector(`[id="${input.id}"]`)?.value ?? "";
  }
  if (!card.matches(".closed")) {
    return;
  }
  const isInUse = earlier.matches(":hover") || earlier.contains(document.activeElement);
  card.classList.toggle("folded", earlier.matches(".folded") || decidedHere.has(card.id) || !isInUse);
  for (const control of card.querySelectorAll(".controls button, .controls input")) {
    control.ariaDisabled = "true";
  }
}

async function decide(card, send) {
  if (card.matches(".closed") || beingDecided.has(card.id)) {
    return;
  }
  beingDecided.add(card.id);
  decidedHere.add(card.id);
  try {
    if (await send()) {
      await refresh();
    } else {
      decidedHere.delete(card.id);
      refresh();
    }
  } finally {
    beingDecided.delete(card.id);
  }
  if (document.getElementById(card.id)?.matches(".folded")) {
    document.getElementById(card.id).scrollIntoView({ block: "nearest" });
  }
}

function dismiss(card) {
  const list = card.parentElement;
  const tops = topsOf(list);
  dismissed.add(card.id);
  card.remove();
  main.focus({ preventScroll: true });
  settleWhatHasMoved(list, tops);
}
