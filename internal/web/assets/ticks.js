// Ticked steps belong to the tab, so they outlast paging, filters, Back and a reload.

const ticked = () => new Set(JSON.parse(sessionStorage.getItem("ticked") ?? "[]"));

function keepTicks(ids) {
  sessionStorage.setItem("ticked", JSON.stringify([...ids]));
  showTicks();
}

function tick(box) {
  const ids = ticked();
  if (box.checked) {
    ids.add(box.value);
  } else {
    ids.delete(box.value);
  }
  keepTicks(ids);
}

const untickAll = () => keepTicks([]);
const untick = (ids) => keepTicks([...ticked()].filter((id) => !ids.includes(id)));

function showTicks() {
  const bar = main.querySelector(".chosen");
  if (!bar) {
    return;
  }
  const ids = [...ticked()];
  for (const box of main.querySelectorAll(".step > input")) {
    box.checked = ids.includes(box.value);
  }
  const link = bar.querySelector("a");
  link.textContent = `Preview the undo of ${ids.length} ticked ${ids.length === 1 ? "step" : "steps"}`;
  link.setAttribute("href", withProject(`/undo?${new URLSearchParams(ids.map((id) => ["step", id]))}`));
  bar.hidden = ids.length === 0;
}
