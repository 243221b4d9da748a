// One trail in full. It is drawn from whatever fields it has, so that nothing is approved unseen.

import { badge, code, el } from "./dom.js";
import { words } from "./format.js";

const FIRST = ["error_message", "summary", "root_cause", "steps", "command", "file_path", "name", "problem", "solution"];
const VERBATIM = new Set(["error_message", "raw_logs", "command", "diff", "evidence"]);
const REDACTION = /(<redacted:[a-z_]+>)/;
const RISK_TONES = { medium: "warn", high: "bad" };

const isEmpty = (value) => value == null || (Array.isArray(value) && !value.length);
const rank = ([name]) => (FIRST.includes(name) ? FIRST.indexOf(name) : FIRST.length);
const marked = (text) => text.split(REDACTION).map((part, index) => (index % 2 ? el("mark", {}, part) : part));

export function fields(value, name) {
  if (Array.isArray(value)) return el("ol", {}, value.map((item) => el("li", {}, fields(item, name))));
  if (typeof value !== "object") return el(VERBATIM.has(name) ? "pre" : "span", {}, marked(String(value)));
  const entries = Object.entries(value).filter(([, inner]) => !isEmpty(inner)).sort((a, b) => rank(a) - rank(b));
  return el("dl", { class: "fields" }, entries.map(([key, inner]) => [el("dt", {}, words(key)), el("dd", {}, fields(inner, key))]));
}

/** `section` gets each part's title and content. */
export function trailParts({ problem, solution, ...rest }, section) {
  return [section("Problem", fields(problem)), section("Solution", fields(solution)), section("Context", fields(rest))];
}

export const riskBadge = ({ level }) => badge(`${level} risk`, RISK_TONES[level]);

export function riskFlags({ flags }, { solution }) {
  // The service counts the check's command after those of the fix.
  const commands = [...solution.shell_commands_executed, solution.verification_method].map((entry) => entry.command);
  return flags.map((flag) =>
    el("div", { class: `alert ${RISK_TONES[flag.level] ?? ""}` }, riskBadge(flag), " ", code(flag.flag), " ", flag.detail, el("pre", {}, commands[flag.command_index])),
  );
}
