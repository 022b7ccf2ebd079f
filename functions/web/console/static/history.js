// Keeps a page through Back and a reload. The server holds no plan or conversation, so the tab does.
"use strict";

const hasReturned = performance.getEntriesByType("navigation")[0].type !== "navigate";
// The token changes at each sign-in, so that nobody is shown what was kept for the last user.
const signIn = document.querySelector(".who [name=csrf]")?.value;
const kept = hasReturned && signIn && history.state?.signIn === signIn ? history.state : null;
const entry = kept?.entry ?? `typed ${Math.random()}`;
const main = () => document.getElementById("main");

function showPage(html) {
  main().replaceWith(new DOMParser().parseFromString(html, "text/html").getElementById("main"));
  main().querySelector("[autofocus]")?.focus();
}

// Replacing the entry also turns a POST into a GET, so that coming back never sends a form again.
function keepPage(whole) {
  history.replaceState({ signIn, entry, html: whole ? main().outerHTML : null }, "", main().dataset.address);
}

function typedFields() {
  if (!main().dataset.keep) return [];
  return [...main().querySelectorAll("textarea, select, input:not([type=hidden], [type=password], [type=file])")];
}

// A message that is still waiting for its reply counts as typed.
const typedIn = (field) => (field.type === "checkbox" ? field.checked : field.value || field.dataset.unanswered || "");

function restoreTyped() {
  const typed = JSON.parse(sessionStorage.getItem(entry)) ?? {};
  for (const field of typedFields()) {
    const value = typed[field.name || field.id];
    if (value === undefined || value === typedIn(field)) continue;
    field[field.type === "checkbox" ? "checked" : "value"] = value;
    field.closest("details")?.setAttribute("open", "");
  }
}

addEventListener("pagehide", () => {
  const typed = typedFields().map((field) => [field.name || field.id, typedIn(field)]);
  if (typed.length) sessionStorage.setItem(entry, JSON.stringify(Object.fromEntries(typed)));
});

if (document.getElementById("sign-in")) sessionStorage.clear();
if (kept?.html) showPage(kept.html);
else keepPage(main().dataset.keep === "page");
if (kept) restoreTyped();
