// Shows a draft for a person to publish or discard. Its id follows `#`, which keeps it out of referrers.

import { badge, card, code, el, heading, note, redraw } from "./dom.js";
import { count, counted, words } from "./format.js";
import { riskFlags, trailParts } from "./trail.js";

const main = document.querySelector("main");
const NO_DRAFT = "This link names no draft. Open the whole link that the agent gave you.";

async function ask(action) {
  const id = location.hash.slice(1);
  if (!/^[0-9a-f]{32}$/.test(id)) return fail(NO_DRAFT);
  for (const button of main.querySelectorAll("button")) button.disabled = true;
  try {
    const response = await (action ? fetch(`/v1/drafts/${id}/${action}`, { method: "POST" }) : fetch(`/v1/drafts/${id}`));
    const answer = await response.json();
    // The buttons must never stand under one draft while the address names another.
    if (id !== location.hash.slice(1)) return;
    if (response.status === 409) return ask();
    if (!response.ok) return fail(`The service says: ${answer.error.message}.`);
    redraw(main, answer.state === "pending" ? pending(answer) : closed(answer));
    if (action) main.focus();
  } catch {
    fail("The service gave no answer. Reload the page to see where the draft stands.");
  }
}

function fail(message) {
  redraw(main, [heading("No draft to show"), el("p", { class: "alert bad", role: "alert" }, message)]);
}

function pending({ trail, redactions, risk, expires_in: seconds }) {
  const removed = Object.entries(redactions).map(([kind, times]) => [badge(`${words(kind)} × ${count(times)}`, "warn"), " "]);
  return [
    heading("Publish this trail?"),
    note(`Everyone who uses this service, and their agents, will be able to read all of it. The draft expires in ${counted(Math.ceil(seconds / 60), "minute")}.`),
    card("Risk flags", risk.flags.length ? riskFlags(risk, trail) : note("No command was flagged, which does not make it safe.")),
    card("Redactions", removed.length > 0 && el("p", {}, removed), note(removed.length ? "They are marked below." : "Nothing was redacted.", " Look for anything private that was missed.")),
    trailParts(trail, card),
    el("div", { class: "actions" }, el("button", { click: () => ask("discard") }, "Discard"), el("button", { class: "primary", click: () => ask("publish") }, "Publish")),
  ];
}

function closed({ state, trail_id: id, trail_status: status, reasons }) {
  if (state === "discarded") return [heading("Discarded"), note("The draft's content is deleted.")];
  if (status === "rejected") return [heading("Rejected"), el("p", { class: "alert bad" }, "The service did not take it: ", reasons.map(words).join(", "), ".")];
  const fate = { merged: "The same fix was here already, so the two were merged.", removed: "It has since been withdrawn." };
  return [heading("Published"), note(fate[status] ?? "Agents that meet this error can now find the trail.", " Its id is ", code(id), ".")];
}

addEventListener("hashchange", () => ask());
ask();
