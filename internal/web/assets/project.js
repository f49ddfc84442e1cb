// The choice of project is part of every address, so that Back, a reload and a bookmark keep it.

const projectChoice = document.querySelector("#project");
// It is the project that the bar was last filled for, or null.
let projectShown = null;

const chosenProject = () => new URL(location).searchParams.get("project") ?? "";

function withProject(address) {
  const full = new URL(address, location);
  if (chosenProject() && !full.searchParams.has("project")) {
    full.searchParams.set("project", chosenProject());
  }
  return full.pathname + full.search;
}

function showProject() {
  for (const link of document.querySelectorAll("header a")) {
    link.setAttribute("href", withProject(link.pathname));
  }
  if (projectShown !== chosenProject() || location.pathname === "/health") {
    projectShown = chosenProject();
    showGuarding();
  }
  listProjects();
}

function showGuarding() {
  const project = chosenProject();
  ask(withProject("/guarding"))
    .then((response) => response.text())
    .then((html) => project === chosenProject() && document.querySelector("#guarding").replaceChildren(parse(html)))
    .catch(showFailure);
}

function listProjects() {
  fill(projectChoice, withProject("/projects"));
}

function chooseProject() {
  const address = new URL(location);
  const isList = ["/", "/timeline", "/report", "/agents", "/health"].includes(address.pathname);
  const next = isList ? address : new URL("/timeline", location);
  next.searchParams.delete("before");
  next.searchParams.set("project", projectChoice.value);
  untickAll();
  go(next.href);
  projectChoice.focus();
}
