// Forms and links go through the script, which adds the key.

let toastTimer;

function toast(html) {
  const place = document.querySelector("#toast");
  place.replaceChildren(parse(html));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => place.replaceChildren(), 8000);
}

// postInPlace shows the answer as a toast, and reports whether it was a success.
async function postInPlace(form, fields) {
  const response = await ask(form.action, { method: "POST", body: fields });
  toast(await response.text());
  return response.ok;
}

async function post(form, fields) {
  const card = form.closest(".card");
  if (card) {
    return decide(card, () => postInPlace(form, fields));
  }
  form.inert = true;
  try {
    if ("stay" in form.dataset) {
      await postInPlace(form, fields);
      await refresh();
    } else if (await follow(ask(form.action, { method: "POST", body: fields }))) {
      untick(fields.getAll("step"));
    }
  } finally {
    form.inert = false;
  }
}

// follow shows an undo step by step, and reports whether it was made. If the person moves on meanwhile, they are told how it ended.
async function follow(answer) {
  const stillHere = beginLoading();
  const response = await answer;
  let html = "";
  scrollTo(0, 0);
  await readText(response, (text) => {
    html += text;
    if (!stillHere.aborted) {
      main.ariaBusy = "false";
      main.replaceChildren(parse(html));
    }
  });
  if (stillHere.aborted) {
    toast([...parse(html).querySelectorAll("[role=alert], #ended")].map((banner) => banner.outerHTML).join(""));
  } else {
    putEndingFirst();
  }
  return response.ok;
}

function putEndingFirst() {
  const ending = main.querySelector("#ending");
  if (ending) {
    main.querySelector("h1").after(ending);
  }
  main.focus({ preventScroll: true });
}

async function download(address, name) {
  const response = await ask(withProject(address));
  if (!response.ok) {
    toast(await response.text());
    return;
  }
  const file = document.createElement("a");
  file.href = URL.createObjectURL(await response.blob());
  file.download = name;
  file.click();
}

const filledFields = (form, submitter) => new URLSearchParams([...new FormData(form, submitter)].filter(([, value]) => value !== ""));

function onSubmit(event) {
  event.preventDefault();
  const { target: form, submitter } = event;
  const fields = filledFields(form, submitter);
  if (form.id === "unlock") {
    wasKeyGiven = true;
    useKey(encodeURIComponent(fields.get("address").trim().split("key=").pop()));
  } else if (submitter?.dataset.download) {
    download(`${submitter.formAction}?${fields}`, submitter.dataset.download).catch(showFailure);
  } else if ((submitter?.formMethod || form.method) === "get") {
    go(`${form.action}?${fields}`);
  } else if (!form.closest(".settling")) {
    post(form, fields).catch(showFailure);
  }
}

function onClick(event) {
  const link = event.target.closest("a[href]");
  if (event.target.closest("[data-dismiss]")) {
    dismiss(event.target.closest(".card"));
  } else if (event.target.closest("[data-untick]")) {
    untickAll();
  } else if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    followLink(link.getAttribute("href"));
  }
}

function followLink(address) {
  if (address.startsWith("#")) {
    const place = document.querySelector(address);
    place.scrollIntoView();
    place.focus({ preventScroll: true });
  } else {
    go(address);
  }
}

// A tick on a change that may be the person's own makes another preview, for only what was shown can be agreed to.
async function previewWith(box) {
  const { form, value } = box;
  form.inert = true;
  history.replaceState({ scrolled: scrollY }, "", `${form.action}?${filledFields(form)}`);
  await load();
  [...main.querySelectorAll("[name=include]")].find((other) => other.value === value)?.focus();
}

function onChange({ target }) {
  if (target === projectChoice) {
    chooseProject();
  } else if (target.matches(".step > input")) {
    tick(target);
  } else if (target.name === "include") {
    previewWith(target);
  }
}
