// Builds pages from nodes. No string is ever parsed as markup, so names and trails stay text.

// Controls and invisible characters could make a command read as something that it is not.
const UNSEEN = /[^\P{Cc}\n\t]|[\p{Cf}\p{Default_Ignorable_Code_Point}\u2028\u2029]/gu;

const shown = (text) => String(text).replace(UNSEEN, (char) => `\\u{${char.codePointAt(0).toString(16)}}`);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  const present = children.flat(Infinity).filter((child) => child != null && child !== false);
  node.append(...present.map((child) => (child instanceof Node ? child : shown(child))));
  return node;
}

/** A function among the attributes listens to the event of that name. */
export const el = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const note = (...text) => el("p", { class: "note" }, text);
export const code = (text) => el("code", {}, text);
export const badge = (text, tone = "") => el("span", { class: `badge ${tone}` }, text);
export const card = (title, ...content) => el("section", { class: "card" }, el("h2", {}, title), content);

export const heading = (title, ...controls) => el("div", { class: "heading" }, el("h1", {}, title), controls);

/** Columns map a title to what gives a row's cell. A title that starts with `>` is aligned to the right. */
export function table(label, columns, rows) {
  const entries = Array.isArray(columns) ? columns : Object.entries(columns);
  const align = (title) => (title.startsWith(">") ? { class: "number" } : {});
  const titles = entries.map(([title]) => el("th", { scope: "col", ...align(title) }, title.replace(/^>/, "")));
  const lines = rows.map((row) => el("tr", {}, entries.map(([title, cell]) => el("td", align(title), cell(row)))));
  return el(
    "div",
    { class: "scroll", role: "region", tabindex: 0, "aria-label": label, "data-id": `table ${label}` },
    el("table", {}, el("thead", {}, el("tr", {}, titles)), el("tbody", {}, lines)),
  );
}

/** Replaces a node's content. Elements with a `data-id` keep their focus, scroll, open state and typing. */
export function redraw(root, content) {
  const marked = () => [...root.querySelectorAll("[data-id]")];
  const stateOf = ({ scrollTop, scrollLeft, value, parentNode }) => ({ scrollTop, scrollLeft, value, open: parentNode.open });
  const before = new Map(marked().map((node) => [node.dataset.id, stateOf(node)]));
  const focused = document.activeElement?.dataset.id;
  root.replaceChildren();
  filled(root, {}, [content]);
  for (const node of marked().filter((node) => before.has(node.dataset.id))) {
    const { scrollTop, scrollLeft, value, open } = before.get(node.dataset.id);
    if (node.matches("summary")) node.parentNode.open = open;
    if (node.matches("input")) node.value = value;
    node.scrollTo(scrollLeft, scrollTop);
    if (node.dataset.id === focused) node.focus({ preventScroll: true });
  }
}
