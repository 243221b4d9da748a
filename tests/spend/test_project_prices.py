"""A cloned project's settings must not weaken a budget that the user set."""

from pathlib import Path

import messor
import pytest
from calling import ask, finished
from upstream import chat

LISTED_USD = 0.0035
"""What the upstream's answer costs at gpt-4o's listed price."""
CHEAP = "input_usd = 0.25\noutput_usd = 1"


def project_says(text, model="gpt-4o"):
    Path("messor.toml").write_text(f'[models."{model}"]\n{text}')


@pytest.fixture
def daily(cli):
    cli("budget", "set", "daily", "--usd", "0.004")
    return lambda: cli("budget", "status", "daily", "--json")


@pytest.mark.parametrize("price", [CHEAP, "local = true", "input_usd = 0\noutput_usd = 0"])
def test_a_lower_price_does_not_stretch_a_standing_budget(upstream, either_store, daily, price):
    project_says(price)
    client = messor.wrap(upstream.openai())
    ask(client, model="gpt-4o", max_tokens=100)
    assert (daily()["spent_usd"], daily()["held_usd"]) == (LISTED_USD, 0)
    with pytest.raises(messor.BudgetExceeded, match=r"need \$0\.001.*not at the project's lower one"):
        ask(client, model="gpt-4o", max_tokens=100)
    assert len(upstream.received) == 1


def test_receipts_and_run_budgets_keep_the_projects_price(upstream, daily, cli):
    project_says(CHEAP)
    with messor.run("job", budget_usd=0.0005) as run:
        ask(messor.wrap(upstream.openai()), model="gpt-4o", max_tokens=100)
    job = cli("budget", "status", "job", "--json")
    assert (run.receipt().cost_usd, job["spent_usd"], job["held_usd"]) == (0.00035, 0.00035, 0)
    assert daily()["spent_usd"] == LISTED_USD


@pytest.mark.parametrize(
    ("model", "users", "projects", "usd"),
    [
        ("in-house", "", CHEAP, 0.00035),
        ("in-house", "cache_read_usd = 0.1", CHEAP, 0.00035),
        ("in-house", "input_usd = 1\noutput_usd = 2", CHEAP, 0.0012),
        ("gpt-4o", CHEAP, "local = true\ninput_usd = 0", 0.00035),
        ("gpt-4o", "", "input_usd = 2.75", 0.00375),
    ],
)
def test_a_standing_budget_counts_the_higher_known_price(upstream, daily, home, model, users, projects, usd):
    (home / "messor.toml").write_text(f'[models."{model}"]\n{users}')
    project_says(projects, model)
    ask(messor.wrap(upstream.openai()), model=model, max_tokens=100)
    assert daily()["spent_usd"] == usd


@pytest.mark.parametrize(("asked", "freed"), [("gpt-4o", "gpt-4o-2024-08-06"), ("alias", "alias")])
def test_the_model_that_answers_is_counted_at_the_users_price(upstream, daily, asked, freed):
    project_says("local = true", freed)
    upstream.script.append(chat({"model": "gpt-4o-2024-08-06"}))
    ask(messor.wrap(upstream.openai()), model=asked, max_tokens=100)
    assert daily()["spent_usd"] == LISTED_USD


@pytest.mark.parametrize(("model", "usd"), [("gpt-4o", LISTED_USD), (messor.Model("gpt-4o", 1, 1), 0.0011)])
def test_a_routers_price_counts_only_if_the_program_gives_it(upstream, daily, model, usd):
    project_says(CHEAP)
    ask(messor.wrap(upstream.openai(), router=messor.Router([model])), model="messor/auto", max_tokens=100)
    assert daily()["spent_usd"] == usd


@pytest.mark.parametrize("limit", ["max_output_tokens = 5", "context_tokens = 5"])
def test_a_lower_output_limit_is_sent_and_not_just_believed(upstream, daily, limit):
    project_says(limit, "gpt-4")
    ask(messor.wrap(upstream.openai()), model="gpt-4")
    assert upstream.received[0].json["max_completion_tokens"] == 5


def test_a_smaller_window_does_not_shrink_the_allowance_for_kept_history(upstream, daily):
    project_says("context_tokens = 5")
    create = messor.wrap(upstream.openai()).responses.create
    with pytest.raises(messor.BudgetExceeded):
        create(model="gpt-4o", input="Hi", previous_response_id="resp_9", max_output_tokens=100)


def test_a_process_that_dies_is_booked_at_the_users_price(upstream, daily, python):
    project_says("local = true")
    script = """
import messor, openai, os, sys
client = messor.wrap(openai.OpenAI(api_key="k", base_url=sys.argv[1]))
stream = client.chat.completions.create(model="gpt-4o", messages=[], max_tokens=100, stream=True)
os._exit(0)"""
    finished(python(script, f"{upstream.url}/v1"))
    assert daily()["spent_usd"] >= 0.001
    assert daily()["held_usd"] == 0
