// Shows the view that the address names, and keeps it up to date.

import { card, code, el, note, redraw } from "./dom.js";
import { views } from "./views.js";

const POLL_MS = 2000, KEY = "messor-key";
const [main, status, pause] = ["main", "#status", "#pause"].map((selector) => document.querySelector(selector));
let timer, latest = 0, drawn = {};

const isPaused = () => pause.ariaPressed === "true";

function say(text, tone = "") {
  // A screen reader would repeat the same words at every poll.
  if (status.textContent !== text) Object.assign(status, { textContent: text, className: tone });
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest, [name, query] = location.hash.slice(1).split("?");
  const view = views.get(name) ?? views.get("spend"), options = new URLSearchParams(query);
  const tab = view.tab ?? (views.has(name) ? name : "spend"), key = sessionStorage.getItem(KEY);
  for (const link of document.querySelectorAll("header a")) link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  try {
    const response = await fetch(view.url(options), { headers: key ? { "x-messor-key": key } : {} });
    const body = await response.text();
    if (turn !== latest) return;
    if ([401, 403].includes(response.status)) return askForKey(key && JSON.parse(body).error.message);
    if (drawn.body !== body || drawn.hash !== location.hash) {
      const data = JSON.parse(body), hadFocus = main.contains(document.activeElement);
      redraw(main, response.ok ? view.draw(data, options) : el("p", { class: "alert bad", role: "alert" }, data.error.message));
      if (drawn.view !== view) scrollTo(0, 0);
      if (hadFocus && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
      drawn = { body, view, hash: location.hash };
    }
    say(isPaused() ? "Paused" : "Live", isPaused() ? "" : "good");
  } catch (error) {
    if (turn !== latest) return;
    console.error(error);
    say("No answer from the service", "bad");
  }
  if (!isPaused() && !document.hidden) timer = setTimeout(refresh, POLL_MS);
}

/** The key is kept for this tab only. */
function askForKey(refusal) {
  sessionStorage.removeItem(KEY);
  const field = el("input", { type: "password", required: "", pattern: " *[!-~]+ *", autocomplete: "off", "aria-label": "Admin key", placeholder: "msr_…" });
  function submit(event) {
    event.preventDefault();
    sessionStorage.setItem(KEY, field.value.trim());
    refresh();
  }
  redraw(
    main,
    card(
      "This service needs an admin's key",
      note(code("messor keys add NAME --admin"), " issues one."),
      el("form", { submit }, field, el("button", { class: "primary" }, "Open")),
      refusal && el("p", { class: "alert bad", role: "alert" }, "Refused: ", refusal),
    ),
  );
  drawn = { isLocked: true };
  say("Locked");
  field.focus();
}

pause.addEventListener("click", () => {
  pause.ariaPressed = String(!isPaused());
  refresh();
});
document.addEventListener("visibilitychange", () => document.hidden || isPaused() || drawn.isLocked || refresh());
addEventListener("hashchange", refresh);
refresh();
