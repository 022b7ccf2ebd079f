// Carries what is typed while replies load into the next page's box, where no key is a vote.
"use strict";

const TYPED_AHEAD = "typed ahead";
const box = document.getElementById("message") ?? document.getElementById("next-message");

if (box) {
  box.closest("[hidden]")?.removeAttribute("hidden");
  const typedAhead = hasReturned ? null : sessionStorage.getItem(TYPED_AHEAD);
  sessionStorage.removeItem(TYPED_AHEAD);
  if (typedAhead) box.value = [box.value, typedAhead].filter(Boolean).join("\n");
  box.focus();
  box.addEventListener("keydown", (event) => event.key === "Escape" && box.form.focus());
}

// console.js has run first, and cancels a second press.
document.addEventListener("submit", (event) => {
  if (event.target !== box?.form || event.defaultPrevented) return;
  addEventListener("pagehide", () => sessionStorage.setItem(TYPED_AHEAD, box.value), { once: true });
  if (!box.name) return;
  // The box is emptied for the next message once the browser has read the form.
  const message = (box.dataset.unanswered = box.value);
  setTimeout(() => (box.value = box.value.slice(message.length)));
  window.navigation?.addEventListener("navigateerror", () => (box.value ||= message), { once: true });
});
