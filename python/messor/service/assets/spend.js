// The views of the ledger: all spend, and one run.

import { bar, costChart } from "./charts.js";
import { badge, card, code, el, heading, note, table } from "./dom.js";
import { count, counted, dollars, moment, percent } from "./format.js";

const RANGES = [["1", "Today"], ["7", "7 days"], ["30", "30 days"], ["all", "All"]];
const GROUPS = [["run", "Run"], ["model", "Model"], ["tool", "Tool"], ["key", "Key"]];
const DAY_MS = 86_400_000, FEWEST_DAYS = 7, MOST_DAYS = 730;
const STATUS_TONES = { cached: "good", failed: "bad", refused: "bad", abandoned: "warn" };

const daysOf = (options) => options.get("days") ?? "30";

export const spend = {
  url: (options) => (daysOf(options) === "all" ? "/messor/spend" : `/messor/spend?days=${encodeURIComponent(daysOf(options))}`),
  draw(data, options) {
    const by = GROUPS.some(([name]) => name === options.get("by")) ? options.get("by") : "run";
    const top = heading("Spend", choices("Period", options, "days", daysOf(options), RANGES));
    if (!data.days.length) return [top, gettingStarted()];
    return [
      top,
      tiles(data.total),
      card("By day (UTC)", costChart("Spend by day", everyDay(data.days, Number(daysOf(options))))),
      card("Where it went", choices("Group by", options, "by", by, GROUPS), groupTable(by, data[by])),
      card("What breaks the prompt cache", wasteTable(data.waste)),
    ];
  },
};

export const run = {
  tab: "spend",
  url: (options) => `/messor/calls?${new URLSearchParams({ run: options.get("name") ?? "" })}`,
  draw({ total, count: all, calls }, options) {
    const top = heading(options.get("name") ? ["Run ", options.get("name")] : "Calls outside any run");
    if (!all) return [top, card("No calls", note("The ledger has no call of this run."))];
    const first = all - calls.length + 1;
    const points = calls.map((call, index) => ({ ...call, name: `Call ${first + index}`, tick: first + index }));
    const columns = {
      ">#": (call) => call.tick,
      "Time (UTC)": (call) => el("time", {}, moment(call.at).slice(5)),
      Model: (call) => [call.model, call.tool && el("small", {}, "for ", call.tool)],
      Status: (call) => badge(call.status, STATUS_TONES[call.status]),
      ">Input": ({ usage }) => count(usage.input),
      ">Read": ({ usage }) => count(usage.cache_read),
      ">Written": ({ usage }) => count(usage.cache_write + usage.cache_write_long),
      ">Output": ({ usage }) => count(usage.output),
      ">Paid": (call) => [call.estimated && "~", dollars(call.cost_usd)],
      ">Without": (call) => dollars(call.baseline_usd),
      ">ms": (call) => count(Math.round(call.latency_seconds * 1000)),
      "What Messor did": (call) => [
        call.notes,
        call.waste_cause && el("small", { class: "warn" }, `${call.waste_cause} (about ${dollars(call.waste_usd)})`),
      ],
    };
    return [
      top,
      tiles(total),
      card("By call", costChart("Cost by call", points)),
      card("Calls", table("Calls", columns, points), first > 1 && note(`The latest ${calls.length} of ${count(all)}.`)),
    ];
  },
};

function choices(label, options, name, current, values) {
  const links = values.map(([value, text]) => {
    const href = `#spend?${new URLSearchParams({ ...Object.fromEntries(options), [name]: value })}`;
    return el("a", { href, "aria-current": value === current, "data-id": `${name} ${value}` }, text);
  });
  return el("nav", { class: "choices", "aria-label": label }, links);
}

function gettingStarted() {
  const how = ["Point a client's base URL at ", code(location.origin), ", or wrap it with ", code("messor.wrap()"), "."];
  return card("No calls in this period", note(how));
}

function tiles(total) {
  const tile = (title, figure, remark, tone = "") =>
    el("div", { class: "card" }, el("dt", {}, title), el("dd", { class: `figure ${tone}` }, figure), el("dd", { class: "note" }, remark));
  const { cost_usd: cost, saved_usd: saved, runs_solved: solved, runs_judged: judged } = total;
  const mishaps = ["failed", "refused", "estimated"].filter((kind) => total[kind]).map((kind) => `, ${count(total[kind])} ${kind}`);
  const each = solved && cost != null ? `${dollars(cost / solved)} for each one solved` : "of the runs with an outcome";
  return [
    el(
      "dl",
      { class: "tiles" },
      tile("Paid", dollars(cost), `${dollars(total.baseline_usd)} without Messor`),
      saved < 0
        ? tile("Lost", dollars(-saved), `${percent(-saved, total.baseline_usd)} more than without Messor`, "bad")
        : tile("Saved", dollars(saved), `${percent(saved, total.baseline_usd)} of the bill`, "good"),
      tile("Calls", count(total.calls), [counted(total.cache_hits, "cache hit"), mishaps]),
      tile("Prompt cache", percent(total.cache_read_tokens, total.input_tokens), `of ${count(total.input_tokens)} input tokens`),
      tile("Solved", judged ? `${count(solved)} of ${count(judged)}` : "–", judged ? each : "no run has an outcome"),
    ),
    total.unpriced > 0 && el("p", { class: "alert warn" }, `${counted(total.unpriced, "call")} unpriced, and in no sum: set a price in messor.toml.`),
  ];
}

/** Days without calls get a column too, so that the axis is time. */
function everyDay(days, span) {
  const known = new Map(days.map((day) => [day.name, day]));
  const last = Math.max(Date.parse(days.at(-1).name), Date.now());
  const recorded = Math.floor((last - Date.parse(days[0].name)) / DAY_MS) + 1;
  const length = Math.min(Math.max(recorded, Math.min(span || FEWEST_DAYS, FEWEST_DAYS)), MOST_DAYS);
  return Array.from({ length }, (_, index) => {
    const name = moment(last - (length - 1 - index) * DAY_MS).slice(0, 10);
    return { name, tick: name.slice(5), cost_usd: 0, baseline_usd: 0, ...known.get(name) };
  });
}

function groupTable(by, { count: all, groups }) {
  const most = Math.max(...groups.flatMap((group) => [group.cost_usd, group.baseline_usd]));
  const link = ({ name }) => el("a", { href: `#run?${new URLSearchParams({ name })}`, "data-id": `run ${name}` }, name || "(none)");
  const outcome = (group) => group.runs_judged > 0 && (group.runs_solved ? badge("solved", "good") : badge("failed", "bad"));
  const columns = {
    [GROUPS.find(([name]) => name === by)[1]]: (group) => (by === "run" ? [link(group), " ", outcome(group)] : group.name || "(none)"),
    Cost: (group) => bar({ baseline: group.baseline_usd / most, paid: group.cost_usd / most }),
    ">Calls": (group) => count(group.calls),
    ">Hits": (group) => count(group.cache_hits),
    ">Input": (group) => count(group.input_tokens),
    ">Cached": (group) => percent(group.cache_read_tokens, group.input_tokens),
    ">Output": (group) => count(group.output_tokens),
    ">Paid": (group) => dollars(group.cost_usd),
    ">Saved": (group) => el("span", { class: group.saved_usd < 0 ? "bad" : "" }, dollars(group.saved_usd)),
  };
  return [table(`Spend by ${by}`, columns, groups), all > groups.length && note(`The dearest ${groups.length} of ${count(all)}.`)];
}

function wasteTable({ groups }) {
  if (!groups.length) return note("No waste was found in this period.");
  const columns = {
    Cause: (cause) => cause.name,
    Share: (cause) => bar({ wasted: cause.waste_usd / groups[0].waste_usd }),
    ">Calls": (cause) => count(cause.calls),
    ">Cost, about": (cause) => dollars(cause.waste_usd),
  };
  return table("Causes of waste", columns, groups);
}
