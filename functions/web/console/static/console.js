// Every page works without this. It adds the live page, the keys, and a sign that a slow form is under way.
"use strict";

const MOST_LOG_LINES = 5000;
const pause = (seconds) => new Promise((resume) => setTimeout(resume, seconds * 1000));

// Whoever uses the keyboard stays on the same control.
function replaceRegion(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement.textContent : null;
  region.replaceChildren(...fresh.childNodes);
  const same = [...region.querySelectorAll("a, button, summary")].find((control) => control.textContent === focused);
  same?.focus({ preventScroll: true });
}

async function follow(log) {
  const notice = document.getElementById("connection");
  // As the server sent each, so that a region is left alone, with its focus and open details, until it changes.
  const sent = new Map([...document.querySelectorAll("[data-region]")].map((part) => [part.id, part.innerHTML]));
  let seconds = Number(log.dataset.poll);
  while (seconds > 0) {
    await pause(seconds);
    while (document.hidden) await pause(0.5);
    const after = log.lastElementChild?.dataset.number ?? 0;
    try {
      const response = await fetch(`${log.dataset.live}&after=${after}`);
      if (response.redirected) return location.reload(); // signed out
      if (!response.ok) throw new Error(response.statusText);
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of fresh.querySelectorAll("[data-region]")) {
        if (sent.get(part.id) === part.innerHTML) continue;
        sent.set(part.id, part.innerHTML);
        replaceRegion(document.getElementById(part.id), part);
      }
      const news = fresh.getElementById("log");
      const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
      log.append(...news.children);
      while (log.childElementCount > MOST_LOG_LINES) log.firstElementChild.remove();
      if (atEnd) log.scrollTop = log.scrollHeight;
      seconds = Number(news.dataset.poll);
      notice.textContent = "";
    } catch {
      seconds = Math.max(seconds, Math.min(seconds * 2, 30));
      notice.textContent = "No answer from the server. Trying again.";
    }
  }
}

const log = document.getElementById("log");
if (log) log.scrollTop = log.scrollHeight;
if (log?.dataset.live) follow(log);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.repeat) return;
  if (event.target.matches("[data-send]") && event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    event.target.form.querySelector("button").click();
  } else if (!event.target.matches("input, textarea, select") && /^[a-z]$/i.test(event.key)) {
    document.querySelector(`[aria-keyshortcuts="${event.key.toLowerCase()}"]`)?.click();
  }
});

// Disabling the button would drop its value from the form, so a second press is ignored instead.
document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (form.ariaBusy) return event.preventDefault();
  if (!button?.dataset.busy) return;
  const label = button.textContent;
  [form.ariaBusy, button.textContent] = ["true", button.dataset.busy];
  const restore = () => ([form.ariaBusy, button.textContent] = [null, label]);
  addEventListener("pageshow", restore, { once: true });
  window.navigation?.addEventListener("navigateerror", restore, { once: true }); // the wait was stopped
});
