// Each view names the URL of its figures, and draws them.

import { bar } from "./charts.js";
import { badge, card, code, el, heading, note, table } from "./dom.js";
import { count, counted, dollars, moment, percent } from "./format.js";
import { run, spend } from "./spend.js";
import { riskBadge, riskFlags, trailParts } from "./trail.js";

const NEARLY_SPENT = 0.8, MAX_ERROR_CHARS = 2000;

const folded = (id, summary, ...content) => el("details", { class: "card" }, el("summary", { "data-id": id }, summary), content);

const budgets = {
  url: () => "/messor/budgets",
  draw(all) {
    if (!all.length) return [heading("Budgets"), card("No standing budgets", note("Try ", code("messor budget set daily --usd 5 --per day"), "."))];
    const units = (budget) => ["usd", "tokens"].filter((unit) => budget[`limit_${unit}`] != null);
    const amount = (part) => (budget) =>
      units(budget).map((unit) => el("div", {}, unit === "usd" ? dollars(budget[`${part}_usd`]) : counted(budget[`${part}_tokens`], "token")));
    const share = (budget, part) =>
      Math.max(...units(budget).map((unit) => (budget[`limit_${unit}`] ? budget[`${part}_${unit}`] / budget[`limit_${unit}`] : 1)));
    const columns = {
      Budget: (budget) => budget.name,
      Covers: ({ covers }) => Object.entries(covers).filter(([, name]) => name).map((pair) => pair.join(" ")).join(", ") || "every call",
      Per: (budget) => budget.period ?? "total",
      Use(budget) {
        const used = share(budget, "spent"), kind = used >= 1 ? "spent" : used >= NEARLY_SPENT ? "wasted" : "paid";
        return bar({ track: 1, baseline: used + share(budget, "held"), [kind]: used });
      },
      ">Used": (budget) => percent(share(budget, "spent")),
      ">Spent": amount("spent"),
      ">Held": amount("held"),
      ">Limit": amount("limit"),
    };
    return [heading("Budgets"), card("Standing budgets", table("Budgets", columns, all))];
  },
};

function modelState({ overall, availability }) {
  if (availability?.rests_until > Date.now() / 1000) return badge("resting", "bad");
  if (overall.passed_over) return badge("passed over", "warn");
  return overall.samples ? badge("in use", "good") : badge("no outcomes");
}

function pool({ name, error, quality, tiers, models }) {
  if (error) return card(["Pool ", name], el("p", { class: "alert bad" }, error));
  const parts = (model) => Object.entries({ ...model.kinds, ...model.tasks }).filter(([task]) => task).sort();
  const rows = models.flatMap((model) => [model, ...parts(model).map(([task, overall]) => ({ task, overall }))]);
  const health = {
    Model: (row) => row.name ?? el("small", { class: "nested" }, row.task),
    Tier: (row) => row.tier,
    State: modelState,
    Health: ({ overall }) => bar({ track: 1, paid: overall.samples && overall.average }),
    ">Success": ({ overall }) => percent(overall.samples ? overall.average : null),
    ">Outcomes": ({ overall }) => count(overall.samples),
    ">Answers": ({ availability }) => availability?.calls > 0 && percent(1 - availability.failure_rate),
    ">Latency": ({ availability }) => availability?.latency != null && `${availability.latency.toFixed(2)} s`,
  };
  const total = tiers.reduce((sum, tier) => sum + tier.slots, 0);
  const slots = {
    Tier: (tier) => tier.name,
    Share: (tier) => bar({ track: 1, paid: tier.slots / total }),
    ">Slots": (tier) => count(tier.slots),
    ">Recent cheap successes": (tier) => percent(tier.pheromone),
  };
  return card(
    ["Pool ", name],
    note(`Keeps ${percent(quality)} of its best model's quality. Success and answers are moving averages.`),
    table(`Models of ${name}`, health, rows),
    el("h3", {}, "Worker slots"),
    table(`Slots of ${name}`, slots, tiers),
  );
}

const models = {
  url: () => "/messor/pools",
  draw: (pools) => [
    heading("Models"),
    pools.length ? pools.map(pool) : card("No pools", note("Make a ", code("messor.Router"), ", or list models under ", code("[pools.auto]"), " in messor.toml.")),
  ],
};

function listedTrail({ trail_id: id, trail, risk, strength, outcomes }) {
  const record = `strength ${strength.toFixed(2)} · worked ${count(outcomes.worked)} · failed ${count(outcomes.failed)}`;
  return folded(
    id,
    [el("b", {}, trail.problem.error_message ?? trail.problem.summary), " ", risk.flags.length > 0 && riskBadge(risk), el("small", {}, trail.solution.steps[0]), el("small", {}, record)],
    riskFlags(risk, trail),
    trailParts(trail, (title, content) => [el("h3", {}, title), content]),
    note("Its id is ", code(id), "."),
  );
}

const trails = {
  url: (options) => `/messor/trails?${options}`,
  draw({ count: all, items }, options) {
    const error = options.get("error") ?? "";
    const field = el("input", { type: "search", value: error, maxlength: MAX_ERROR_CHARS, placeholder: "Paste an error", "aria-label": "Error", "data-id": "error" });
    function submit(event) {
      event.preventDefault();
      location.hash = `trails?${new URLSearchParams({ error: field.value })}`;
    }
    return [
      heading("Trails", el("form", { role: "search", submit }, field, el("button", { "data-id": "search" }, "Search"))),
      note(error ? `${counted(items.length, "trail")} for this error.` : `${counted(all, "trail")} published here, the most lately active first.`),
      items.map(listedTrail),
    ];
  },
};

function savedBenchmark({ title, at, headline, sections, notes }) {
  const cell = (value) => (typeof value === "number" ? count(value) : value);
  const figures = Object.entries(headline).map(([name, value]) => `${name}: ${value}`).join(" · ");
  return folded(
    `benchmark ${at}`,
    [el("b", {}, title), el("small", {}, moment(at * 1000), " UTC · ", figures)],
    sections.map(({ caption, headings, rows }) => [
      el("h3", {}, caption),
      table(caption, headings.map((heading, index) => [heading, (row) => cell(row[index])]), rows),
    ]),
    notes.map((text) => note(text)),
  );
}

const benchmarks = {
  url: () => "/messor/benchmarks",
  draw: (runs) => [heading("Benchmarks"), runs.length ? runs.map(savedBenchmark) : card("No saved runs", note("Try ", code("messor bench"), "."))],
};

export const views = new Map(Object.entries({ spend, run, budgets, models, trails, benchmarks }));
