import asyncio
import io
import re
from pathlib import Path

import messor
import pytest
from calling import finished
from hypothesis import given
from hypothesis import strategies as st

FLY = "Book 2 seats from Paris to Rome on May 3"
FLY_PLAN = [{"tool": "search", "route": "Paris to Rome", "date": "May 3"}, {"tool": "book", "seats": 2}]


@pytest.fixture
def plans():
    return messor.Plans()


def test_only_the_same_text_is_exact(plans):
    assert plans.get(FLY) is None
    plans.put(FLY, FLY_PLAN)
    assert plans.get(FLY) == messor.PlanHit(FLY_PLAN, True, {}, FLY)
    assert plans.get(f"Please book{FLY[4:]}.") == messor.PlanHit(FLY_PLAN, False, {}, FLY)


def test_other_values_are_reported_and_filled_in_at_once(plans):
    plans.put(FLY, FLY_PLAN)
    hit = plans.get("Book 3 seats from New York to Paris on June 9")
    assert (hit.plan, hit.exact) == (FLY_PLAN, False)
    assert hit.changed == {"2": "3", "Paris": "New York", "Rome": "Paris", "May": "June", "3": "9"}
    assert hit.fill() == [
        {"tool": "search", "route": "New York to Paris", "date": "June 9"},
        {"tool": "book", "seats": 3},
    ]


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        (FLY, "Cancel 2 seats from Paris to Rome on May 3"),
        (FLY, "Book 2 seats to Paris from Rome on May 3"),
        (FLY, f"{FLY} and pay"),
        (FLY, "Book 2 seats from Rome to Rome on May 3"),
        ("Copy a.txt over a.txt", "Copy a.txt over b.txt"),
        ("Turn on backups", "Turn off backups"),
        ("Turn backups ON", "Turn backups OFF"),
        ('Set backups to "on"', 'Set backups to "off"'),
        ("Copy staging to prod", "Copy prod to staging"),
        ("Please Archive the logs", "Please Shred the logs"),
        ("Now Archive the logs", "Now Shred the logs"),
        ("Archive Old Logs in /tmp", "Archive New Logs in /tmp"),
        ("Send a GET to /users", "Send a PUT to /users"),
        ("Find a Hair Salon in Oslo", "Find a Family Counselor in Oslo"),
        ("Round 8 down", "Round 4.2 down"),
        ("Show sales for Monday", "Show sales for March"),
        ("Wait for 5s", "Wait for 5h"),
        ("Open a.csv", "Open a.zip"),
        ("Run ls -l", "Run ls -R"),
        ("Empty /tmp/a", "Empty /tmp/../etc"),
        ('Search for "a b"', 'Search for "a; reboot"'),
    ],
)
def test_another_request_does_not_get_the_plan(plans, stored, asked):
    plans.put(stored, "plan")
    assert plans.get(asked) is None


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        (["lint everything", 2], "'cart.py' is not in it"),
        (["lint cart.py", "run test_cart", 2], "another form"),
        ({"file": "cart.py", "passes": 2, "retries": 2}, "more than once"),
    ],
)
def test_filling_in_never_guesses(plans, plan, cause):
    plans.put("Lint cart.py in 2 passes", plan)
    with pytest.raises(messor.InputError, match=cause):
        plans.get("Lint shop.py in 5 passes").fill()


def test_a_shape_whose_plans_disagree_is_not_trusted(plans):
    plans.put("Travel to Rome", ["fly to Rome"])
    plans.put("Travel to Oslo", ["fly to Oslo"])
    assert plans.get("Travel to Lima").fill() == ["fly to Lima"]
    plans.put("Travel to Lyon", ["drive to Lyon"])
    assert plans.get("Travel to Lima") is None
    assert plans.get("Please travel to Rome").plan == ["fly to Rome"]
    assert (plans.forget("Travel to Lyon"), plans.forget("Travel to Lyon")) == (1, 0)
    assert plans.get("Travel to Lima")


def test_a_plan_is_tied_to_the_content_of_its_files(plans):
    source = Path("cart.py")
    source.write_text("one")
    plans.put("Fix cart.py at line 3", "edit", files=[source])
    assert plans.get("Fix cart.py at line 4")
    assert plans.get("Fix shop.py at line 3") is None
    source.write_text("two")
    assert plans.get("Fix cart.py at line 3") is plans.get("Fix cart.py at line 4") is None
    source.write_text("one")
    assert plans.get("Fix cart.py at line 3").exact
    source.unlink()
    assert plans.get("Fix cart.py at line 3") is None


def test_names_versions_and_contexts_keep_plans_apart(plans):
    messor.Plans(version="1").put("Travel to Rome", "old")
    messor.Plans(version="2").put("Travel to Rome", "new")
    messor.Plans("other").put("Travel to Rome", "other")
    plans.put("Travel to Rome", "by rail", context="rail")
    assert plans.get("Travel to Rome") is plans.get("Travel to Oslo") is None
    assert messor.Plans(version="1").get("Travel to Oslo").plan == "old"
    assert plans.get("Travel to Oslo", context="rail").plan == "by rail"
    assert [plan.plan for plan in plans.list()] == ["by rail", "new", "old"]


@pytest.mark.parametrize("score", [True, False])
def test_a_failed_outcome_retires_what_the_run_stored_or_used(plans, score):
    plans.put("Travel to Rome", "used")
    plans.put("Rest", "unused")
    with messor.run() as run:
        plans.get("Travel to Oslo")
        plans.put("Pack", "stored")
        run.outcome(score)
    assert {plan.plan for plan in plans.list()} == ({"used", "unused", "stored"} if score else {"unused"})


def test_a_failure_spares_the_plan_that_another_process_has_put_since(plans, python):
    plans.put("Rest", "bad")
    with messor.run() as run:
        plans.get("Rest")
        finished(python("import messor; messor.Plans().put('Rest', 'good')"))
        run.outcome(False)
    assert plans.get("Rest").plan == "good"


WEATHER = [
    "Check the weather in Oslo",
    "Check the weather forecast for Lima",
    "Check today's weather near Bern",
]


def test_related_tasks_count_only_when_asked_for_and_until_one_fails(plans):
    related, asked = messor.Plans(related=True), "Check the weather around Kyiv"
    for task in WEATHER:
        assert related.get(asked) is None
        plans.put(task, ["call_api"])
    assert plans.get(asked) is None
    assert related.get(asked) == messor.PlanHit(["call_api"], False, {}, WEATHER[-1])
    for other in ("Delete the weather forecast", "Check the weather, then buy", "Check the disk usage quota"):
        assert related.get(other) is None
    assert messor.Plans(version="2", related=True).get(asked) is None
    plans.put("Check weather over Rome", ["call_api"])
    with messor.run() as run:
        assert related.get(asked)
        run.outcome(False)
    assert related.get(asked) is messor.Plans(related=True).get(asked) is None


def test_a_related_plan_never_brings_another_tasks_values():
    plans = messor.Plans(related=True)
    for task in WEATHER:
        plans.put(f"{task} on staging", ["ask staging"])
    assert plans.get("Check the weather around Kyiv on staging")
    assert plans.get("Check the weather around Kyiv on prod") is None


@pytest.mark.parametrize("is_async", [False, True])
def test_the_decorator_plans_only_when_nothing_fits(plans, is_async):
    planned = []

    def plan(client, task, style="fast"):
        planned.append(task)
        return [style, task.split()[-1].replace("Paris", "CDG")]

    async def plan_async(client, task, style="fast"):
        return plan(client, task, style)

    planner = plans.cached(ignore=["client"])(plan_async if is_async else plan)

    def call(city, **options):
        result = planner(object(), f"Fly to {city}", **options)
        return asyncio.run(result) if is_async else result

    assert [call(city)[1] for city in ("Paris", "Paris", "Rome")] == ["CDG", "CDG", "Rome"]
    assert [call(city, style="cheap") for city in ("Rome", "Oslo")] == [["cheap", "Rome"], ["cheap", "Oslo"]]
    assert planned == ["Fly to Paris", "Fly to Rome", "Fly to Rome"]


def test_planners_do_not_share_plans_and_generic_ones_need_no_values(plans):
    answers = iter(["first", "second"])

    @plans.cached(generic=True)
    def outline(task):
        return next(answers)

    @plans.cached
    def detail(task):
        return next(answers)

    assert [outline("Fly to Rome"), outline("Fly to Oslo"), detail("Fly to Rome")] == [
        "first",
        "first",
        "second",
    ]


def test_an_edited_planner_starts_afresh(python):
    def planned(step):
        Path("agent.py").write_text(
            f"import messor\n@messor.Plans().cached\ndef plan(task):\n    print('planning')\n    return {step!r}"
        )
        return finished(python("import agent; print(agent.plan('Rest'))")).split()

    assert [planned("sit"), planned("sit"), planned("sleep")] == [
        ["planning", "sit"],
        ["sit"],
        ["planning", "sleep"],
    ]


def test_a_planner_works_on_when_its_plan_cannot_be_stored(plans, home):
    (home / "learned.db").mkdir(parents=True)
    with pytest.warns(messor.MessorWarning, match="learned.db"):
        assert plans.cached(lambda task: ["rest"])("Rest") == ["rest"]


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda plans: plans.put(" ", "plan"), "task must be text"),
        (lambda plans: plans.get(None), "task must be text"),
        (lambda plans: plans.put("\ud800", "plan"), "valid Unicode"),
        (lambda plans: plans.put("Rest", "x" * 2**20), "1,048,576 bytes"),
        (lambda plans: plans.put("Rest", ("a", "b")), "lists and dicts"),
        (lambda plans: plans.put("Rest", float("nan")), "lists and dicts"),
        (lambda plans: plans.put("Rest", "plan", files=["gone.py"]), "gone.py"),
        (lambda plans: plans.put("Rest", "plan", files=["."]), "not a regular file"),
        (lambda plans: plans.cached(lambda: 1), "parameter for the task"),
        (lambda plans: plans.cached(lambda task, client: 1)("Rest", object()), "ignore="),
    ],
)
def test_bad_input_is_named_and_changes_nothing(plans, action, cause):
    with pytest.raises(messor.InputError, match=cause):
        action(plans)
    assert plans.list() == []


@given(st.lists(st.sampled_from(["to", "Rome", "NY,", "Rome,", "'", "3", "a.py", "."]) | st.text(max_size=4)))
def test_any_task_finds_its_own_plan_until_it_is_forgotten(plans, words):
    task = " ".join(["Go", *words])
    plans.put(task, words)
    assert plans.get(task) == messor.PlanHit(words, True, {}, task)
    plans.forget(task)
    assert plans.get(task) is plans.get(f"{task} ") is None


def test_the_commands(cli, monkeypatch):
    cli("plan", "put", "Travel to Rome", '["fly to Rome"]')
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"sit\n\x1b[2Jwait\n")))
    cli("plan", "put", "Rest", "-", "--version", "2")
    assert cli("plan", "get", "Rest", "--version", "2") == "sit\n\\x1b[2Jwait\n"
    assert cli("plan", "get", "Travel to Oslo", "--fill", "--json") == {
        "plan": ["fly to Oslo"],
        "exact": False,
        "changed": {"Rome": "Oslo"},
        "task": "Travel to Rome",
    }
    assert "starts like JSON" in cli("plan", "put", "Pack", "[oops", status=2)
    assert cli("plan", "forget", "Travel to Rome", "--json") == {"removed": 1}
    assert "No stored plan" in cli("plan", "get", "Travel to Rome", status=1)
    assert [plan["task"] for plan in cli("plan", "list", "--json")] == ["Rest"]
    assert "Rest" in cli("plan", "list")


def test_closures_over_other_data_do_not_share_plans(plans):
    planned = []

    def planner_for(tools):
        @plans.cached
        def plan(task):
            note(tools)
            return tools

        return plan

    note = planned.append
    assert [planner_for(tools)("Tidy up") for tools in (["mop"], ["broom"], ["mop"])] == [
        ["mop"],
        ["broom"],
        ["mop"],
    ]
    assert planned == [["mop"], ["broom"]]


class Database:
    def __init__(self, name):
        self.name = name


@pytest.mark.parametrize("kind", [Path, Database, re.compile])
@pytest.mark.parametrize(
    ("ignore", "expected"), [([], ["staging", "prod", "staging"]), (["place"], ["staging"] * 3)]
)
def test_closures_over_other_objects_do_not_share_plans(plans, kind, ignore, expected):
    names = iter(["staging", "prod", "planned again"])

    def planner_for(place):
        @plans.cached(ignore=ignore)
        def plan(task):
            return place and next(names)

        return plan

    assert [planner_for(kind(name))("Clean up") for name in ("staging", "prod", "staging")] == expected


def test_a_long_id_is_not_taken_for_its_neighbour(plans):
    plans.put(f"Refund order {2**53 + 1}", {"order": 2**53 + 1, "previous": 2**53})
    assert plans.get("Refund order 7").fill() == {"order": 7, "previous": 2**53}
