import { el, svg } from "./dom.js";
import { dollars } from "./format.js";

const WIDTH = 1140, HEIGHT = 200, LEFT = 64, TOP = 10, BOTTOM = 24;
const MOST_LABELS = 10, WIDEST_BAR = 44;

/** The lowest round step that covers `most` in four. */
function stepFor(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  return unit * [1, 2, 2.5, 5, 10].find((factor) => factor * unit * 4 >= most);
}

/** A column for each point's `cost_usd`, in front of its `baseline_usd`. The arrow keys read them out. */
export function costChart(label, points) {
  const most = points.reduce((most, point) => Math.max(most, point.cost_usd ?? 0, point.baseline_usd ?? 0), 0);
  const step = stepFor(most || 1), steps = Math.ceil((most || 1) / step);
  const floor = HEIGHT - BOTTOM, y = (usd) => floor - ((floor - TOP) * (usd ?? 0)) / (step * steps);
  const pitch = (WIDTH - LEFT) / points.length, width = Math.min(pitch * 0.72, WIDEST_BAR);
  const readout = el("output", { "aria-live": "polite" });
  let current = points.length;

  const columns = points.map((point, index) => {
    const middle = LEFT + pitch * (index + 0.5);
    const column = (kind, usd, width) =>
      svg("rect", { class: kind, x: middle - width / 2, y: y(usd), width, height: floor - y(usd), rx: 2 });
    const isLabelled = index % Math.ceil(points.length / MOST_LABELS) === 0;
    return svg(
      "g",
      { pointerenter: () => read(index) },
      svg("rect", { class: "slot", x: middle - pitch / 2, y: TOP, width: pitch, height: floor - TOP }),
      column("baseline", point.baseline_usd, width),
      column("paid", point.cost_usd, width),
      // Where Messor lost money the baseline is hidden, so a line marks it.
      point.cost_usd > point.baseline_usd &&
        svg("path", { class: "overrun", d: `M${middle - width / 2} ${y(point.baseline_usd)}h${width}` }),
      isLabelled && svg("text", { x: middle, y: HEIGHT - 6, "text-anchor": "middle" }, point.tick),
    );
  });

  function read(index) {
    current = Math.max(0, Math.min(index, points.length - 1));
    const { name, cost_usd, baseline_usd } = points[current];
    columns.forEach((column, place) => column.classList.toggle("current", place === current));
    readout.textContent = `${name}: paid ${dollars(cost_usd)}, ${dollars(baseline_usd)} without Messor`;
  }

  function keydown(event) {
    const target = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: points.length }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    read(target);
  }

  const grid = Array.from({ length: steps + 1 }, (_, line) => [
    svg("path", { class: "grid", d: `M${LEFT} ${y(line * step)}H${WIDTH}` }),
    svg("text", { x: LEFT - 8, y: y(line * step) + 4, "text-anchor": "end" }, dollars(line * step)),
  ]);
  const legend = [el("span", { class: "key paid" }, "Paid"), el("span", { class: "key baseline" }, "Without Messor")];
  return el(
    "figure",
    {},
    el("figcaption", {}, legend, readout),
    el(
      "div",
      { class: "scroll", role: "group", tabindex: 0, "aria-label": `${label}. Use the arrow keys.`, "data-id": "chart", keydown },
      svg("svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": true }, grid, columns),
    ),
  );
}

/** A bar beside a figure. `parts` maps a class to its share of the width, back to front. */
export function bar(parts) {
  const width = (share) => `${100 * Math.max(0, Math.min(share || 0, 1))}%`;
  const rects = Object.entries(parts).map(([kind, share]) => svg("rect", { class: kind, width: width(share), height: 8, rx: 2 }));
  return svg("svg", { class: "bar", "aria-hidden": true }, rects);
}
