// This runs last, once every function and value is there.

document.addEventListener("submit", onSubmit);
document.addEventListener("click", onClick);
document.addEventListener("change", onChange);
document.addEventListener("toggle", loadOpenedStep, true);
addEventListener("popstate", load);
// A person who comes back from a terminal may have run `install` there.
addEventListener("focus", () => document.querySelector(".is-unguarded") && showGuarding());

history.scrollRestoration = "manual";
takeKeyFromAddress();
offerNotifications();
load();
otherTabs.postMessage({ isNew: true });
navigator.locks.request("pulse", listen);
