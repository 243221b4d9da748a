import math
import random
import time
from collections import Counter
from pathlib import Path
from statistics import fmean

import messor
import pytest
from calling import finished
from hypothesis import given, settings
from hypothesis import strategies as st

POOL = [messor.Model("small", 0.15, 0.6), messor.Model("medium", 3, 15), messor.Model("large", 15, 75)]
TOPICS = {
    "easy": ["greeting", "weather", "holiday", "recipe"],
    "hard": ["tensor", "manifold", "kernel", "lattice"],
}


def prompt(chance, kind):
    return f"Question {chance.randrange(10**6)} about the {' and '.join(chance.sample(TOPICS[kind], 2))}"


def teach(router, count, succeeds, task_types=False):
    chance = random.Random(0)
    for _ in range(count):
        text = prompt(chance, kind := chance.choice(list(TOPICS)))
        for model in router.models:
            router.observe(
                text, model.name, succeeds(model.name, kind, chance), 100, 100, kind if task_types else None
            )


def small_fails_hard(model, kind, chance):
    return model != "small" or kind == "easy"


def shares(router, kind, task_type=None):
    chance = random.Random(1)
    return Counter(router.choose(prompt(chance, kind), task_type).model for _ in range(100))


def test_cold_choices_follow_the_effort_that_a_prompt_shows():
    router = messor.Router(POOL)
    hard = "Prove that this concurrent algorithm has no deadlock, and derive its complexity. "
    assert router.choose("Translate 'thanks' to French").model == "small"
    assert router.choose(hard).model != "small"
    assert router.choose(hard + "Some context. " * 15_000).model != "small"
    assert "likely to succeed" in router.choose(hard).reason


@pytest.mark.parametrize("task_types", [False, True])
def test_it_learns_which_prompts_need_a_dearer_model(task_types):
    router = messor.Router(POOL)
    teach(router, 200, small_fails_hard, task_types)
    assert shares(router, "easy", "easy" if task_types else None)["small"] >= 95
    assert shares(router, "hard", "hard" if task_types else None)["medium"] >= 95


def test_what_was_learned_reaches_other_processes_and_restarts(python):
    router = messor.Router(POOL)
    assert router.choose("Hello").model == "small"
    script = """
import messor
router = messor.Router([messor.Model("small", 0.15, 0.6), messor.Model("medium", 3, 15)])
for number in range(60):
    router.observe(f"Hello {number}", "small", 0), router.observe(f"Hello {number}", "medium", 1)
"""
    finished(python(script))
    assert router.choose("Hello").model != "small"
    assert messor.Router(POOL).health() == router.health()
    assert messor.Router(POOL, name="other").choose("Hello").model == "small"


@pytest.mark.parametrize("quality", [0.8, 0.9, 0.98])
def test_the_dial_is_calibrated_on_unseen_prompts(quality):
    chance, router = random.Random(2), messor.Router(POOL, quality)
    odds = {
        f"type {level}": {"small": 0.9 - 0.06 * level, "medium": 0.9 - 0.015 * level, "large": 0.9}
        for level in range(10)
    }
    for number in range(3000):
        task = chance.choice(list(odds))
        for model, chance_of_success in odds[task].items():
            router.observe(f"Task {number}", model, chance.random() < chance_of_success, 100, 100, task)
    kept = (
        sum(
            odds[task][router.choose(f"Task {number}", task).model]
            for task in odds
            for number in range(-30, 0)
        )
        / 270
    )
    assert quality - 0.015 < kept < quality + 0.05


def test_the_dial_is_not_fooled_by_task_types_on_which_a_weak_model_was_lucky():
    odds, tasks, kept = {"small": 0.8, "large": 0.9}, [f"type {number}" for number in range(60)], []
    reasons = set()
    for seed in range(5):
        chance, router = random.Random(seed), messor.Router([POOL[0], POOL[2]], name=f"seed {seed}")
        for number, task in enumerate(tasks * 10):
            for model, chance_of_success in odds.items():
                router.observe(f"Task {number}", model, chance.random() < chance_of_success, 100, 100, task)
        choices = [router.choose(f"New task {number}", task) for number, task in enumerate(tasks * 10)]
        kept.append(fmean(odds[choice.model] for choice in choices) / odds["large"])
        reasons.update(choice.reason for choice in choices)
    # Judged on the rows that it was fitted to, it would keep 93%.
    assert 0.965 < fmean(kept) < 1
    assert any("gets a share of prompts" in reason for reason in reasons)


def test_refits_in_the_background_give_the_same_choices_at_any_pace():
    def stream(name, pause):
        router, chance = messor.Router(POOL, name=name), random.Random(5)
        for _ in range(400):
            choice = router.choose(text := prompt(chance, kind := chance.choice(list(TOPICS))))
            router.observe(text, choice.model, small_fails_hard(choice.model, kind, chance), 100, 100)
            time.sleep(pause)
            yield choice.forecasts

    assert list(stream("hurried", 0)) == list(stream("slow", 0.001))


def test_a_child_that_is_forked_during_a_refit_goes_on_learning(python):
    script = """
import os, random, signal, messor
chance = random.Random(0)
router = messor.Router([messor.Model("small", 0.15, 0.6), messor.Model("medium", 3, 15)])
def serve(count):
    for number in range(count):
        text = chance.randbytes(60).hex(' ')
        router.observe(text, model := router.choose(text).model, model == "medium")
serve(300)
for _ in range(20):
    if os.fork() == 0:
        signal.alarm(60), serve(100), os._exit(0)
    assert os.wait()[1] == 0
    serve(1)
"""
    finished(python(script))


@pytest.mark.parametrize(("good", "least_share"), [("small", 0.5), ("large", 0.85)])
def test_seeing_only_its_own_outcomes_it_mostly_finds_the_cheapest_good_model(good, least_share):
    late = []
    for seed in range(8):
        router, chance = messor.Router(POOL, name=f"seed {seed}"), random.Random(seed)
        for number in range(1000):
            model = router.choose(text := prompt(chance, "easy")).model
            router.observe(
                text, model, chance.random() < (0.95 if good in ("small", model) else 0.3), 100, 100
            )
            late += [model] * (number >= 800)
    assert late.count(good) > least_share * len(late)


def test_traffic_leaves_a_model_that_turns_bad_and_returns_when_it_recovers():
    router, chance = messor.Router(POOL), random.Random(4)
    teach(router, 300, lambda model, kind, chance: chance.random() < 0.9)

    def stream(count, small_works):
        for _ in range(count):
            choice = router.choose(text := prompt(chance, "easy"))
            router.observe(
                text,
                choice.model,
                chance.random() < 0.9 and (small_works or choice.model != "small"),
                100,
                100,
            )
            yield choice

    assert [choice.model for choice in stream(50, True)].count("small") > 40
    bad = list(stream(300, False))
    assert all("a probe" in choice.reason for choice in bad[20:] if choice.model == "small")
    assert [choice.model for choice in bad].count("small") <= 20
    assert [choice.model for choice in stream(150, True)][-50:].count("small") > 40


def test_the_best_model_gets_its_traffic_back_promptly_however_long_the_history():
    router, chance = messor.Router([POOL[0], POOL[2]]), random.Random(6)
    teach(router, 4200, lambda model, kind, chance: chance.random() < (0.95 if model == "large" else 0.7))

    def serve(large_works):
        model = router.choose(text := prompt(chance, "easy")).model
        router.observe(text, model, large_works if model == "large" else chance.random() < 0.7, 100, 100)
        return model

    assert [serve(False) for _ in range(400)].count("large") < 30
    assert any(serve(True) and not router.health()["large"]["overall"]["passed_over"] for _ in range(300))
    assert [serve(True) for _ in range(100)].count("large") > 50


def test_an_agreement_cascade_probes_a_model_that_is_passed_over():
    router, chance = messor.Router(POOL, cascade="agreement"), random.Random(4)
    teach(router, 100, lambda *_: 1)
    for _ in range(12):
        router.observe(prompt(chance, "easy"), "small", 0)
    assert router.health()["small"]["overall"]["passed_over"]
    for _ in range(300):
        router.observe(text := prompt(chance, "easy"), router.cascade(text, lambda model: "4").model, 1)
    assert not router.health()["small"]["overall"]["passed_over"]


def test_old_calls_are_dropped_from_the_store_and_older_outcomes_are_not():
    router = messor.Router(POOL)
    router.observe("Hello", "small", 1)
    for number in range(60_000):
        router.learner.note_call("small", number, 0.5)
    health = messor.Router(POOL).health()["small"]
    assert health["overall"]["samples"] == 1 and health["availability"]["calls"] < 60_000


def test_the_moving_average_and_its_marks(cli):
    router = messor.Router(POOL)
    for _ in range(6):
        router.observe("Sort", "small", 1, task_type="code")
    assert round(router.health()["small"]["tasks"]["code"]["average"], 3) == 0.941
    assert "★ few samples" in cli("models", "list")
    router.observe("Sort", "small", 0, task_type="code")
    assert "0.659" in cli("models", "list")
    router.observe("Sort", "small", 0, task_type="code")
    assert "↓" in cli("models", "list")
    assert [event["score"] for event in cli("models", "log", "--count", 3, "--json")] == [1, 0, 0]
    assert "scored 0.00" in cli("models", "log")


def test_a_model_that_lacks_something_or_does_badly_on_a_kind_is_promoted():
    pool = [
        messor.Model("small", 0.15, 0.6, context_tokens=1000, promote_to="large"),
        messor.Model("medium", 3, 15, images=True),
        POOL[2],
    ]
    router = messor.Router(pool)
    teach(router, 100, lambda *_: 1)
    assert "promoted, since small has too small a context" in router.choose("word " * 2000).reason
    assert (router.choose("word " * 2000).model, router.choose("Look", images=True).model) == (
        "large",
        "medium",
    )
    assert "too small a context" in router.choose("語" * 1500).reason
    for number in range(12):
        router.observe(f"Use tool {number}", "small", 0, tools=True)
        [router.observe(f"Chat {number} {turn}", "small", 1) for turn in range(4)]
    assert router.choose("Use a tool", tools=True).model != "small"
    assert router.health()["small"]["kinds"]["tools"]["average"] < 0.1
    assert router.choose("Chat").model == "small"
    with pytest.raises(messor.InputError, match="no model of pool"):
        messor.Router(POOL).choose("Look", images=True)


@settings(max_examples=15)
@given(st.integers(4, 40), st.lists(st.floats(0, 1), min_size=4, max_size=4), st.integers(0, 10**6))
def test_slots_keep_their_total_starve_no_tier_and_move_slowly(total, odds, seed):
    pool = [messor.Model("free", local=True), *POOL]
    router, chance = messor.Router(pool, slots=total, name=f"{total} {odds} {seed}"), random.Random(seed)
    before = router.slots()
    for _ in range(150):
        index = chance.randrange(4)
        router.observe("Work", pool[index].name, chance.random() < odds[index], 100, 100)
        slots = router.slots()
        assert (sum(slots.values()), min(slots.values()) >= 1) == (total, True)
        assert sum(abs(slots[tier] - before[tier]) for tier in slots) <= max(2, total / 4)
        before = slots


def test_cheap_successes_draw_slots(cli):
    router = messor.Router(POOL)
    teach(router, 100, lambda *_: 1)
    slots = cli("route", "slots", "--json")["slots"]
    assert slots["cheap"] > slots["standard"] > slots["premium"] >= 1
    assert "pheromone" in cli("route", "slots")


def test_a_choice_is_explained_from_settings_or_names(cli):
    assert "pools.auto" in cli("route", "Hello", status=2)
    assert cli("route", "Hello", "--models", "gpt-4o-mini, gpt-4o", "--json")["model"] == "gpt-4o-mini"
    assert "pools.auto" in cli("route", "Hello", status=2)
    Path("messor.toml").write_text(
        '[pools.auto]\nmodels = ["claude-haiku-4-5", "claude-opus-4-6"]\nquality = 0.9'
    )
    assert "keeps 90%" in cli("route", "Hello")


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        (lambda router: messor.Router([]), "empty"),
        (lambda router: messor.Router(["model-z"]), "model-z"),
        (lambda router: messor.Router([*POOL, POOL[0]]), "'small' is in the pool twice"),
        (lambda router: messor.Router(POOL, quality=98), "quality"),
        (lambda router: messor.Router(POOL, slots=2), "slots"),
        (lambda router: messor.Router(POOL, cascade="votes"), "votes"),
        (lambda router: messor.Router(POOL, check="exact"), "exact"),
        (lambda router: messor.Router(POOL, check=lambda draft: 7).cascade("Hi", str), "check went wrong"),
        (lambda router: router.log(-1), "count"),
        (lambda router: messor.Model(""), "name"),
        (lambda router: messor.Model("small", base_url="localhost"), "base_url"),
        (lambda router: messor.Model("small", -1), "input_usd"),
        (lambda router: router.observe("Hi", "huge", 1), "huge"),
        (lambda router: router.observe("Hi", "small", 1.5), "1.5"),
        (lambda router: router.observe("Hi", "small", math.nan), "nan"),
        (lambda router: router.observe("Hi", "small", 1, input_tokens=-4), "input_tokens"),
    ],
)
def test_bad_input_is_refused_by_name_and_teaches_nothing(wrong, named):
    router = messor.Router(POOL)
    with pytest.raises(messor.InputError, match=named):
        wrong(router)
    assert router.log() == []


@given(st.text(st.characters(), max_size=1500))
def test_any_prompt_gets_finite_forecasts(text):
    assert all(
        0 < forecast.chance < 1 and 0 <= forecast.cost_usd < 1
        for forecast in messor.Router(POOL).choose(text).forecasts
    )


@pytest.mark.parametrize(("prose_works", "asked"), [(True, 1), (False, 2)])
def test_prose_cannot_be_compared_so_the_forecast_judges_it(prose_works, asked):
    pool = [messor.Model("small", 0.1, 0.4), messor.Model("twin", 0.1, 0.5), POOL[2]]
    router, models = messor.Router(pool, quality=1, cascade="agreement"), []
    for number in range(400):
        fails = number % (5 if prose_works else 2) == 0
        for model in pool:
            is_right = model.name == "large" or not fails
            router.observe("Name a river", model.name, is_right, answer="Nile" if is_right else model.name)
    draft = router.cascade("Name a river", lambda model: models.append(model) or "Rivers are long. " * 20)
    assert (len(models), draft.model) == (asked, "small" if prose_works else "large")


def test_a_cascade_in_a_runtime_of_ones_own():
    answers = {"small": "Hm, about 5", "medium": "So the answer is 4.", "large": "4"}
    asked = []
    router = messor.Router(POOL, check=lambda draft: "4" in draft.text)
    draft = router.cascade("2 + 2?", lambda model: asked.append(model) or answers[model])
    assert (draft.model, asked) == ("medium", ["small", "medium"])
    for _ in range(100):
        asked.clear()
        router.cascade(
            "2 + 2?",
            lambda model: (
                asked.append(model)
                or {"small": "4", "medium": "5", "large": "4"}[model][: 0 if model == "small" else 1]
            ),
        )
    assert "medium" not in asked
